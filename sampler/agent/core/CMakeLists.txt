sprof_folder(IN_JOB OBJECTS USES sampler/protocol)
