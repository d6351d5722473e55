# The stand-in CUDA driver and CUPTI, and what else the GPU tests need. See README.md.
set(out ${PROJECT_BINARY_DIR}/tests/bin/cuda)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${out})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${out})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options(-O2 -fno-optimize-sibling-calls -fno-semantic-interposition)
link_libraries(dep::cupti_headers)

add_library(standin_driver SHARED
  driver_control.cpp driver_devices.cpp driver_memory.cpp driver_work.cpp machine.cpp truth.cpp)
target_link_libraries(standin_driver PRIVATE dep::json ${CMAKE_DL_LIBS})
set_target_properties(standin_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)

add_library(standin_cupti OBJECT
  cupti_activity.cpp cupti_callbacks.cpp cupti_pc_sampling.cpp sample_source.cpp)
set_target_properties(standin_cupti PROPERTIES POSITION_INDEPENDENT_CODE ON)
foreach(major 12 13)
  add_library(standin_cupti_${major} SHARED)
  target_link_libraries(standin_cupti_${major} PRIVATE standin_cupti standin_driver)
  set_target_properties(standin_cupti_${major} PROPERTIES OUTPUT_NAME cupti SUFFIX .so.${major})
endforeach()

add_library(launcher MODULE launcher.cpp)
target_link_libraries(launcher PRIVATE standin_driver)

add_library(plain_client MODULE plain_client.cpp)
target_link_libraries(plain_client PRIVATE standin_cupti_13 standin_driver ${CMAKE_DL_LIBS})

add_executable(cubin_lines cubin_lines.cpp)
target_link_libraries(cubin_lines PRIVATE sprof_symbolizer ${CMAKE_DL_LIBS})

configure_file(standin.py ${out}/standin.py COPYONLY)

add_subdirectory(nvml)
add_subdirectory(runtime)

find_library(REAL_CUPTI NAMES libcupti.so.13 libcupti.so.12
  HINTS ${CUPTI_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64)
if(REAL_CUPTI)
  file(WRITE ${out}/real_cupti.txt ${REAL_CUPTI})
endif()

find_program(NVCC nvcc HINTS ${CUDA_INCLUDE_DIR}/../bin)
if(NVCC)
  file(WRITE ${out}/nvcc.txt ${NVCC})
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu)
  add_custom_command(OUTPUT ${out}/kernels.cubin DEPENDS ${source}
    COMMAND ${NVCC} -cubin -arch=sm_90 -lineinfo ${source} -o ${out}/kernels.cubin)
  add_custom_target(test_cubins ALL DEPENDS ${out}/kernels.cubin)
endif()
