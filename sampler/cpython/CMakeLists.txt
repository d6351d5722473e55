sprof_folder(IN_JOB USES sampler/protocol)
add_subdirectory(inspect)
