sprof_folder(USES recording sampler/accounting sampler/cpython sampler/protocol sampler/stacks)
