# Makes the current folder's sources a target, named as sprof_report_model is for report/model.
#
# USES lists the folders whose headers it includes, apart from base. tests/e2e/test_layers.py holds
# the code to these lists, and the lists to one direction. LIBRARIES are those of dependencies.cmake.
# It is a static library, unless PROGRAM or MODULE names another kind, or OBJECTS asks that all of it
# be linked in. IN_JOB is for code that needs libc alone.
function(sprof_folder)
  cmake_parse_arguments(ARG "IN_JOB;OBJECTS" "PROGRAM;MODULE" "USES;LIBRARIES" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE / _ target sprof_${folder})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  if(ARG_PROGRAM)
    set(target ${ARG_PROGRAM})
    add_executable(${target} ${sources})
  elseif(ARG_MODULE)
    set(target ${ARG_MODULE})
    add_library(${target} MODULE ${sources})
  elseif(ARG_OBJECTS)
    add_library(${target} OBJECT ${sources})
  elseif(sources)
    add_library(${target} STATIC ${sources})
  else()
    add_library(${target} INTERFACE)
    return()
  endif()

  list(TRANSFORM ARG_USES REPLACE / _)
  list(TRANSFORM ARG_USES PREPEND sprof_)
  list(TRANSFORM ARG_LIBRARIES PREPEND dep::)
  if(ARG_IN_JOB)
    target_link_libraries(${target} PUBLIC ${ARG_USES} dep::xxhash PRIVATE sprof_in_job_flags)
  else()
    target_link_libraries(${target} PUBLIC ${ARG_USES})
    if(NOT folder STREQUAL base)
      target_link_libraries(${target} PUBLIC sprof_base)
      if(dep::json IN_LIST ARG_LIBRARIES)
        target_precompile_headers(${target} PRIVATE ${common_headers} <nlohmann/json.hpp>)
      else()
        target_precompile_headers(${target} REUSE_FROM sprof_base)
      endif()
    endif()
  endif()
  target_link_libraries(${target} PRIVATE ${ARG_LIBRARIES})
endfunction()

# Such code needs nothing from the C++ runtime, and exports only its wrappers.
add_library(sprof_in_job_flags INTERFACE)
target_compile_options(sprof_in_job_flags INTERFACE
  -fPIC -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden
  -fvisibility-inlines-hidden -fasynchronous-unwind-tables -U_GLIBCXX_ASSERTIONS)
