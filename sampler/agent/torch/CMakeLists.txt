sprof_folder(IN_JOB OBJECTS USES sampler/agent/core sampler/cpython sampler/protocol)
