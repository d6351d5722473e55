sprof_folder(
  USES recording sampler/gpu sampler/launch sampler/procfs sampler/protocol
    sampler/sources/agent sampler/sources/outside sampler/sources/perf)
