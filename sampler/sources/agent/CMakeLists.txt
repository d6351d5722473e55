sprof_folder(
  USES recording sampler/cpython sampler/gpu sampler/procfs sampler/protocol
    sampler/sources/outside sampler/stacks)
