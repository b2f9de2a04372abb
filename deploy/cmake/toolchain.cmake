# The compilers and the language standards that npud needs.
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

set(oldest_GNU 16)
set(oldest_Clang 22)
if(CMAKE_CROSSCOMPILING AND NOT NPUD_DAEMON)
  # The local client libraries also build with Debian's cross compilers for Arm.
  set(oldest_GNU 12)
endif()
foreach(language C CXX)
  set(maker ${CMAKE_${language}_COMPILER_ID})
  set(version ${CMAKE_${language}_COMPILER_VERSION})
  if(NOT DEFINED oldest_${maker} OR version VERSION_LESS oldest_${maker})
    message(FATAL_ERROR "npud needs GCC ${oldest_GNU} or later, but ${CMAKE_${language}_COMPILER} is "
      "${maker} ${version}. Name a newer one in CC and CXX and configure a new build folder, or use "
      "deploy/dev, which can fetch it.")
  endif()
endforeach()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 takes "text" + std::string for an overlapping copy.
  add_compile_options(-Wno-restrict)
endif()
