sprof_folder(IN_JOB MODULE sprof-gpu USES sampler/protocol LIBRARIES cupti_headers)
target_link_options(sprof-gpu PRIVATE
  -pthread -static-libgcc -Wl,-z,now,-z,defs,-z,nodelete,--as-needed,--exclude-libs,ALL)
set_target_properties(sprof-gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sprof)
install(TARGETS sprof-gpu DESTINATION lib/sprof)
