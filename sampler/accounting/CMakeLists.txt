sprof_folder(USES recording sampler/cpython)
