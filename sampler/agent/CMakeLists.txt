add_library(sprof-agent MODULE
  blas_callers.cpp
  calls_x86_64.cpp
  capture.cpp
  channel.cpp
  cpu_timer.cpp
  descriptor_guard.cpp
  directed_signal.cpp
  exec.cpp
  exit.cpp
  gpu_link.cpp
  invitations.cpp
  late_wrappers_x86_64.cpp
  lifecycle.cpp
  memory_lock.cpp
  module_watch.cpp
  new_threads.cpp
  openmp.cpp
  own_memory.cpp
  parallel_region.cpp
  perf_event.cpp
  plain_libc.cpp
  pthreadpool.cpp
  python_thread_name.cpp
  redirect.cpp
  regions.cpp
  relay_watch.cpp
  signal_handler.cpp
  signal_legacy.cpp
  signal_mask.cpp
  signal_stack.cpp
  signal_wait.cpp
  slots.cpp
  task_pool.cpp
  thread_list.cpp
  thread_sampler.cpp
  threads.cpp
  transfer_calls.cpp
  unseen_signal.cpp
  waiting_calls.cpp
  work_share.cpp
)
target_link_libraries(sprof-agent PRIVATE sprof_python_walk sprof_in_job_flags)
# Symbols are bound at load time, as binding one is not safe in a signal handler.
target_link_options(sprof-agent PRIVATE
  -static-libgcc -Wl,-z,now,-z,defs,-z,nodelete,--as-needed,--exclude-libs,ALL
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
# See plain_libc.h.
foreach(name bcmp clock_getres clock_gettime memchr memcmp memcpy memmove memset strlen)
  target_link_options(sprof-agent PRIVATE -Wl,--wrap=${name})
endforeach()
set_target_properties(sprof-agent PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sprof)
install(TARGETS sprof-agent DESTINATION lib/sprof)
include(preload.cmake)

# The Python package that calls the agent goes beside it.
file(GLOB package_files CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/python/sprof/*.py ${PROJECT_SOURCE_DIR}/python/sprof/py.typed)
file(COPY ${package_files} DESTINATION ${PROJECT_BINARY_DIR}/lib/sprof/python/sprof)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${package_files})
install(FILES ${package_files} DESTINATION lib/sprof/python/sprof)
