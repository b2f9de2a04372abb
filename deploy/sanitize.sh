# shellcheck shell=bash
# The builds and runs under Clang's sanitizers, for deploy/dev.

readonly fuzz_targets=(handshake image inference metadata ring views worker)
readonly leak_options="suppressions=$PWD/tests/leaks.supp print_suppressions=0"

# Builds in build/$1, with the sanitizers $2, the targets that follow.
build_sanitized() {
  need_build_tools
  need_onnxruntime
  need_baselines
  need_python models tests
  need_packages clang-22 libclang-rt-22-dev llvm-22
  step "Building with -fsanitize=$2"
  CC=clang-22 CXX=clang++-22 CXXFLAGS=$(gcc_library_flag) cmake -G Ninja -B "build/$1" --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
    -DNPUD_SANITIZE="$2" -DONNXRUNTIME_ROOT="$ONNXRUNTIME_ROOT" -DNPUD_PYTHON="${venv:?}/bin/python" \
    -DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache
  ninja -C "build/$1" "${@:3}"
}

build_asan() { build_sanitized asan address,undefined,fuzzer-no-link "$@"; }

# Fails if any process under the command reports, even one whose status nobody looks at.
# Sanitizers hide the run path from dlopen(), so the command needs LD_LIBRARY_PATH.
with_reports() (
  local reports status=0
  reports=$(mktemp -d)
  chmod 777 "$reports"
  export NPUD_TEST_SANITIZED=1 UBSAN_OPTIONS="log_path=$reports/r print_stacktrace=1"
  export ASAN_OPTIONS="log_path=$reports/r allocator_may_return_null=1 handle_sigfpe=0 ${ASAN_OPTIONS:-}"
  export TSAN_OPTIONS="log_path=$reports/r die_after_fork=0 handle_sigfpe=0 ignore_noninstrumented_modules=1"
  export LSAN_OPTIONS=$leak_options
  setarch -R "$@" || status=$?
  find "$reports" -type f -exec cat {} + | grep . && status=1
  rm -r "$reports"
  return "$status"
)

sanitize_address() {
  build_asan all tests
  LD_LIBRARY_PATH=$PWD/build/asan/lib with_reports ctest --test-dir build/asan --output-on-failure
  cmake --install build/asan --prefix build/asan/stage >/dev/null
  # Python must load the runtime first, and leaks by design. test_installed.py links without one.
  ASAN_OPTIONS=detect_leaks=0 with_reports env NPUD_TEST_TREE=build/asan LD_LIBRARY_PATH="$PWD/build/asan/lib" \
    LD_PRELOAD="$(clang-22 -print-file-name="libclang_rt.asan-$(uname -m).so")" \
    "$venv/bin/pytest" -q -rs -p no:cacheprovider tests --ignore tests/deploy/test_installed.py
}

# gRPC and the engine are not instrumented, so their own threads and locks are out of sight.
sanitize_thread() {
  build_sanitized tsan thread npud_tests
  LD_LIBRARY_PATH=$PWD/build/tsan/lib with_reports ctest --test-dir build/tsan --output-on-failure \
    --tests-regex '^(CpuWorkers|Devices/Workers|Faults|Forward|Lifecycle|Limits|LocalFrontend|Merge|ModelStore|Restart|Scheduler|Sharing|Xmedia)'
}

# Runs each target for $1 seconds. What they find stays in build/fuzz/.
fuzz() {
  build_asan fuzz
  local target
  for target in "${fuzz_targets[@]}"; do mkdir -p "build/fuzz/$target"; done
  printf '%s\n' "${fuzz_targets[@]}" | xargs -P "$(nproc)" -I {} \
    env NPUD_FUZZ_TARGET={} LSAN_OPTIONS="$leak_options" \
    UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 setarch -R build/asan/bin/fuzz \
    -max_total_time="$1" -max_len=2048 -timeout=20 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
    -artifact_prefix=build/fuzz/{}- build/fuzz/{} tests/fuzz/corpus/{}
}
