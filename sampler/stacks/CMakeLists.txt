sprof_folder(
  USES recording sampler/cpython sampler/cpython/inspect sampler/procfs sampler/protocol
    sampler/stacks/names symbolizer)
add_subdirectory(names)
