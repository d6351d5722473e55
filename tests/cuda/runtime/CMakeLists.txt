# The CUDA runtime and libraries that PyTorch calls, on top of the stand-in driver. See README.md.
# They have the interface of CUDA 13, as PyPI's PyTorch needs.
if(cupti_version LESS 130000)
  return()
endif()

target_sources(standin_driver PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/driver_waits.cpp)
target_sources(standin_cupti PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/cupti_for_kineto.cpp)

# Each is preloaded beside NVIDIA's library, and so must not take its name. Like that, it is stripped.
function(standin_library name)
  add_library(standin_${name} SHARED ${ARGN})
  set_target_properties(standin_${name} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX .so.standin VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(standin_${name} PRIVATE -g0)
  target_link_options(standin_${name} PRIVATE -s)
  target_link_libraries(standin_${name} PRIVATE standin_driver)
endfunction()

standin_library(cudart devices.cpp kernels.cpp memory.cpp streams.cpp)
standin_library(cublas cublas.cpp)
target_link_libraries(standin_cublas PRIVATE standin_cudart)
standin_library(cudnn cudnn_graph.cpp cudnn_ops.cpp cudnn_rnn.cpp)
target_link_libraries(standin_cudnn PRIVATE standin_cudart)
