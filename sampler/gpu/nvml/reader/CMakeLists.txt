# It needs libc alone, so a packaged sprof's own libraries never meet NVIDIA's.
sprof_folder(IN_JOB PROGRAM nvml-reader USES sampler/gpu/nvml LIBRARIES nvml_header)
target_link_options(nvml-reader PRIVATE -static-libgcc)
set_target_properties(nvml-reader PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sprof)
install(TARGETS nvml-reader DESTINATION lib/sprof)
