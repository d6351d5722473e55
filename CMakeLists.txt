cmake_minimum_required(VERSION 3.22)
project(sprof VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  message(FATAL_ERROR "sprof runs only on Linux on x86-64")
endif()

option(SPROF_TESTS "Build the tests" ON)
option(SPROF_WERROR "Treat warnings as errors" OFF)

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
# Before glibc 2.34 these were not in libc itself.
add_link_options(-Wl,--as-needed)
link_libraries(pthread rt ${CMAKE_DL_LIBS})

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

if(SPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
