sprof_folder(USES sampler/cpython symbolizer)
