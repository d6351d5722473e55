add_library(sprof-gpu MODULE
  activity.cpp
  buffer_pool.cpp
  callbacks.cpp
  cubins.cpp
  cupti_api.cpp
  devices.cpp
  gap_watch.cpp
  hand_over.cpp
  injection.cpp
  kernel_names.cpp
  launch_sampler.cpp
  outbox.cpp
  pc_context.cpp
  pc_sampling.cpp
  record_reader.cpp
  settings.cpp
  worker.cpp
)
target_link_libraries(sprof-gpu PRIVATE sprof_in_job_flags dep::cupti_headers ${CMAKE_DL_LIBS})
target_link_options(sprof-gpu PRIVATE
  -pthread -static-libgcc -Wl,-z,now,-z,defs,-z,nodelete,--as-needed,--exclude-libs,ALL)
set_target_properties(sprof-gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sprof)
install(TARGETS sprof-gpu DESTINATION lib/sprof)
