sprof_folder(
  IN_JOB OBJECTS
  USES sampler/agent/core sampler/agent/interpose sampler/agent/torch sampler/protocol)
