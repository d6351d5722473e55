sprof_folder(USES recording sampler/protocol)
