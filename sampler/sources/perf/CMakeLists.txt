sprof_folder(USES sampler/process sampler/procfs sampler/protocol symbolizer LIBRARIES pfm)
