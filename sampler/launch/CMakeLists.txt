sprof_folder(USES recording sampler/procfs sampler/protocol)
