# It needs libc alone, so a packaged sprof's own libraries never meet NVIDIA's.
add_executable(nvml-reader device.cpp main.cpp)
target_link_libraries(nvml-reader PRIVATE sprof_in_job_flags dep::nvml_header)
target_link_options(nvml-reader PRIVATE -static-libgcc)
set_target_properties(nvml-reader PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sprof)
install(TARGETS nvml-reader DESTINATION lib/sprof)
