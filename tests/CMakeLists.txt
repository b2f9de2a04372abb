# Not part of `all`: build the targets `tests` and `benchmarks`. They need OpenCV and oneDNN, which
# are named and not searched for, so that the product can be configured without them.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
set(NPUD_PYTHON python3 CACHE STRING "A Python with the packages that deploy/setup.sh lists")
find_package(GTest REQUIRED)
include(GoogleTest)

add_custom_command(OUTPUT models/mobilenet_v2.onnx DEPENDS models.py ../deploy/models/network.py
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/deploy/models
    ${NPUD_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/models.py models)
add_custom_target(test_models DEPENDS models/mobilenet_v2.onnx)

set(api ${PROJECT_SOURCE_DIR}/proto/npud/v1)
add_custom_command(OUTPUT python/npu_pb2.py DEPENDS ${api}/npu.proto
  COMMAND ${CMAKE_COMMAND} -E make_directory python
  COMMAND ${NPUD_PYTHON} -m grpc_tools.protoc -I${api} --python_out=python --pyi_out=python
    --grpc_python_out=python npu.proto)
add_custom_target(tests DEPENDS python/npu_pb2.py)
add_custom_target(benchmarks)

add_library(test_support STATIC support/process.cpp support/program.cpp support/reference.cpp
  support/relay.cpp)
target_link_libraries(test_support PUBLIC npud_full_messages npud_onnx npud_setup ascendcl tynpu xmedia_cl
  spdlog::spdlog)

add_library(test_frames STATIC support/frames.cpp)
target_include_directories(test_frames SYSTEM PUBLIC /usr/include/opencv4)
target_link_libraries(test_frames PUBLIC test_support opencv_imgproc opencv_core)

function(npud_test_program name group)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  npud_program(${name} bin)
  add_dependencies(${name} npuctl npud npud-worker npud_remote test_models)
  add_dependencies(${group} ${name})
endfunction()

npud_add_protos(bench_echo ROOT ${CMAKE_CURRENT_SOURCE_DIR}/bench PROTOS echo.proto)
npud_add_services(bench_echo_service bench_echo ROOT ${CMAKE_CURRENT_SOURCE_DIR}/bench PROTOS echo.proto)
add_library(bench_grpc STATIC bench/grpc.cpp)
target_link_libraries(bench_grpc PUBLIC bench_echo_service npud_grpc_services test_support)
npud_test_program(bench_overhead benchmarks bench/overhead.cpp)
add_library(bench_crowd STATIC bench/crowd.cpp)
target_link_libraries(bench_crowd PUBLIC test_support)
npud_test_program(bench_sharing benchmarks bench/sharing.cpp)
npud_test_program(bench_gpu benchmarks bench/gpu.cpp bench/gpu_checks.cpp)
npud_test_program(bench_image benchmarks bench/image.cpp)
npud_test_program(bench_limits benchmarks bench/limits.cpp)
npud_test_program(bench_matmul benchmarks bench/matmul.cpp)
npud_test_program(bench_profile benchmarks bench/profile.cpp)
npud_test_program(bench_start benchmarks bench/start.cpp)
npud_test_program(bench_wide benchmarks bench/wide.cpp)
target_link_libraries(bench_wide PRIVATE bench_grpc)
add_executable(first_result bench/first_result.c)
target_link_libraries(first_result PRIVATE tynpu)
add_executable(first_result_alone bench/first_result_alone.cpp)
target_link_libraries(first_result_alone PRIVATE onnxruntime_headers ${NPUD_ENGINE})
add_dependencies(bench_start first_result first_result_alone)
npud_test_program(bench_remote benchmarks bench/remote.cpp)
target_link_libraries(bench_image PRIVATE test_frames opencv_dnn)
target_link_libraries(bench_gpu PRIVATE bench_crowd)
target_link_libraries(bench_sharing PRIVATE bench_crowd)
target_link_libraries(bench_matmul PRIVATE dnnl)
target_link_libraries(bench_overhead PRIVATE bench_grpc)
target_link_libraries(bench_remote PRIVATE bench_grpc)
if(NOT NPUD_SANITIZE)
  add_dependencies(tests benchmarks)  # so that they keep compiling
endif()

npud_test_program(patient_program tests client/core/patient_program.cpp)
npud_test_program(npud_tests tests
  client/core/restart_test.cpp client/remote/remote_test.cpp client/tynpu/bad_input_test.cpp
  client/tynpu/diagnostics_test.cpp client/tynpu/forward_test.cpp client/tynpu/image_test.cpp
  client/tynpu/lifecycle_test.cpp client/tynpu/matmul_test.cpp client/xmedia/xmedia_test.cpp
  proto/proto_test.cpp runtime/devices/workers_test.cpp runtime/kernels/kernels_test.cpp
  runtime/memory/pool_test.cpp runtime/worker/sandbox_test.cpp
  runtime/models/models_test.cpp runtime/scheduler/policy_model_test.cpp
  runtime/scheduler/policy_test.cpp runtime/scheduler/scheduler_test.cpp
  runtime/scheduler/sharing_test.cpp runtime/tasks/merge_test.cpp
  runtime/worker/vendor/vendor_device_test.cpp server/faults_test.cpp server/config/config_test.cpp
  server/local/local_frontend_test.cpp)
# Made from our archives as docs/devices.md makes one from the vendor's.
add_library(stand_in_vendor MODULE $<TARGET_OBJECTS:mpi_code>)
target_link_libraries(stand_in_vendor PRIVATE
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,hcp_npu_static>" protobuf::libprotobuf-lite)
set_target_properties(stand_in_vendor PROPERTIES LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_library(sandbox_probe MODULE runtime/worker/sandbox_probe.cpp)
set_target_properties(sandbox_probe PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(npud_tests patient_program sandbox_probe stand_in_vendor)
target_compile_options(npud_tests PRIVATE -O1)  # which halves the time to compile them
target_link_libraries(npud_tests PRIVATE test_frames PkgConfig::HIGHWAY GTest::gmock GTest::gtest_main)
gtest_discover_tests(npud_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
# The client suites again, over the network. SharingTest needs shared memory throughout, to hold
# and let go of the device; RemoteTest stands in for it.
gtest_discover_tests(npud_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST TEST_PREFIX remote.
  TEST_FILTER "BadInput*:Cv*:Diagnostics*:Forward*:Image*Test*:Lifecycle*:ManyCores*:MatMulTest*:RestartTest*:Xmedia*"
  PROPERTIES TIMEOUT 120 ENVIRONMENT NPUD_TEST_REMOTE=1)

# The client core has its own build of the messages, so its unit tests are a program of their own.
add_executable(client_core_tests client/core/task_test.cpp)
target_compile_options(client_core_tests PRIVATE -O1)
target_link_libraries(client_core_tests PRIVATE npud_client GTest::gmock GTest::gtest_main)
npud_program(client_core_tests bin)
add_dependencies(tests client_core_tests)
gtest_discover_tests(client_core_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)

npud_test_program(chaos tests chaos.cpp)
add_test(NAME chaos COMMAND chaos 20 1)

npud_test_program(fuzz tests fuzz/targets.cpp fuzz/world.cpp)
target_link_libraries(fuzz PRIVATE npud_devices npud_requests)
if(NPUD_SANITIZE MATCHES fuzzer)
  # -fsanitize=fuzzer would put the C++ runtime before ASan's, which must come first.
  target_link_libraries(fuzz PRIVATE ${clang}/lib/linux/libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a)
else()
  target_sources(fuzz PRIVATE fuzz/replay.cpp)
endif()
foreach(target handshake image inference metadata ring views worker)
  file(GLOB corpus CONFIGURE_DEPENDS fuzz/corpus/${target}/*)
  add_test(NAME fuzz.${target} COMMAND fuzz ${corpus})
  set_tests_properties(fuzz.${target} PROPERTIES TIMEOUT 120 ENVIRONMENT NPUD_FUZZ_TARGET=${target})
endforeach()

# The quick part of `deploy/dev sanitize`: the pool and the scheduler, where threads meet most.
function(npud_sanitized name sanitizers)
  set(sources host/machine memory/allocation_journal memory/pool scheduler/job_stats
    scheduler/job_watchdog scheduler/policy scheduler/scheduler scheduler/streams)
  list(TRANSFORM sources REPLACE ".+" "../runtime/\\0.cpp")
  add_executable(${name} ${sources} runtime/memory/pool_test.cpp runtime/scheduler/scheduler_test.cpp)
  target_compile_options(${name} PRIVATE -O1 -fsanitize=${sanitizers} -fno-sanitize-recover=all -Wno-error)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizers})
  target_link_libraries(${name} PRIVATE npud_core spdlog::spdlog GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  # These runtimes are older than some kernels' wide randomisation of addresses.
  add_test(NAME ${name} COMMAND setarch -R $<TARGET_FILE:${name}>)
  add_dependencies(tests ${name})
endfunction()
if(NOT NPUD_SANITIZE)
  npud_sanitized(quick_asan address,undefined)
  npud_sanitized(quick_tsan thread)
endif()

# test_installed.py links this against the installed tree. It is here for the compiler's and
# clang-tidy's checks.
add_library(vendor_program OBJECT client/tynpu/vendor_program.c)
target_include_directories(vendor_program PRIVATE ../proto/tynpu/include/types)
target_link_libraries(vendor_program PRIVATE tynpu_headers)
add_dependencies(tests vendor_program)
