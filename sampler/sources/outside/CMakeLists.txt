sprof_folder(
  USES recording sampler/accounting sampler/cpython sampler/cpython/inspect sampler/process
    sampler/procfs sampler/protocol sampler/sources/perf sampler/stacks)
