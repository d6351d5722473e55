sprof_folder(USES recording sampler/accounting sampler/process sampler/procfs sampler/protocol sampler/stacks)
