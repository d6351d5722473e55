sprof_folder(USES recording sampler/cpython sampler/cpython/inspect sampler/procfs symbolizer)
