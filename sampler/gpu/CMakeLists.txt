sprof_folder(
  USES recording sampler/accounting sampler/gpu/nvml sampler/process sampler/procfs
    sampler/protocol sampler/stacks symbolizer
  LIBRARIES re2)
add_subdirectory(nvml)
