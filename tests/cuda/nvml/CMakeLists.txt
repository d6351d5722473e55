# The stand-in NVML. It has a folder of its own, so that only the tests that ask for it find it.
if(TARGET dep::nvml_header)
  add_library(standin_nvml SHARED nvml.cpp)
  target_link_libraries(standin_nvml PRIVATE dep::nvml_header dep::json)
  target_compile_options(standin_nvml PRIVATE -O0)
  set_target_properties(standin_nvml PROPERTIES
    OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${out}/nvml)
endif()
