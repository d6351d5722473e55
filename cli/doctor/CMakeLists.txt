sprof_folder(
  USES report/loading report/output sampler/cpython sampler/gpu sampler/procfs sampler/protocol
    sampler/sources/outside sampler/sources/perf symbolizer)
