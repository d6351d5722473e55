cmake_minimum_required(VERSION 3.22)
project(sprof VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  message(FATAL_ERROR "sprof runs only on Linux on x86-64")
endif()

# scripts/package makes its wheel from the tree that its tarball holds.
if(SPROF_INSTALLED_TREE)
  install(DIRECTORY ${SPROF_INSTALLED_TREE}/ DESTINATION . USE_SOURCE_PERMISSIONS)
  return()
endif()

option(SPROF_TESTS "Build the tests" ON)
option(SPROF_WERROR "Treat warnings as errors" OFF)
option(SPROF_FUZZ "Build the unit tests and the fuzzers with ASan and UBSan; needs Clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${SPROF_WERROR}>:-Werror>)
# GCC 12 sees overlaps that are not there in std::string.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
include_directories(${PROJECT_SOURCE_DIR})
# Libraries from outside the loader's path, such as conda's, are still found after installing.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Before glibc 2.34 these were not in libc itself.
add_link_options(-Wl,--as-needed)
link_libraries(pthread rt ${CMAKE_DL_LIBS})
# Old headers lack the number of a call that the running kernel may well have.
include(CheckSymbolExists)
check_symbol_exists(SYS_pidfd_open sys/syscall.h HAVE_PIDFD_OPEN)
if(NOT HAVE_PIDFD_OPEN)
  add_compile_definitions(SYS_pidfd_open=434)
endif()

if(SPROF_FUZZ)
  include(cmake/sanitizers.cmake)
endif()
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)

add_subdirectory(base)
add_subdirectory(recording)
add_subdirectory(symbolizer)
add_subdirectory(sampler)
add_subdirectory(report)
add_subdirectory(cli)
if(TARGET dep::cupti_headers)
  add_subdirectory(gpu)
  add_dependencies(sprof sprof-gpu)
endif()
install(FILES LICENSE DESTINATION share/doc/sprof-profiler)

if(SPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/yama)
endif()
