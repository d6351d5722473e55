# Code that runs inside the job needs nothing from the C++ runtime, and exports only its wrappers.
add_library(sprof_in_job_flags INTERFACE)
target_compile_options(sprof_in_job_flags INTERFACE
  -fPIC -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden
  -fvisibility-inlines-hidden -fasynchronous-unwind-tables -U_GLIBCXX_ASSERTIONS)
target_link_libraries(sprof_in_job_flags INTERFACE dep::xxhash)

# One Python walk serves the agent and the recorder.
add_library(sprof_python_walk STATIC
  python/backward_finder.cpp
  python/class_reader.cpp
  python/code_objects.cpp
  python/code_traits.cpp
  python/dynamic_symbols.cpp
  python/frame_chain.cpp
  python/interpreter.cpp
  python/layout.cpp
  python/object_reader.cpp
  python/stack_walker.cpp
  python/thread_name.cpp
  python/thread_states.cpp
  python/torch_code.cpp
)
target_link_libraries(sprof_python_walk PRIVATE sprof_in_job_flags)

add_subdirectory(agent)
if(TARGET dep::nvml_header)
  add_subdirectory(gpu/nvml)
endif()

add_library(sprof_sampler STATIC
  agent_environment.cpp
  agent_feed.cpp
  agent_listener.cpp
  attach.cpp
  blas_owners.cpp
  cpu_bound.cpp
  events.cpp
  frame_names.cpp
  jit_lines.cpp
  invitation.cpp
  job.cpp
  job_control.cpp
  job_process.cpp
  merge.cpp
  openmp_symbols.cpp
  output_file.cpp
  output_lock.cpp
  output_name.cpp
  parallel_frames.cpp
  parallel_guide.cpp
  payments.cpp
  perf_ring.cpp
  proc_files.cpp
  process_name.cpp
  process_record.cpp
  process_tree.cpp
  profile_sink.cpp
  program_image.cpp
  record_loop.cpp
  recorder.cpp
  region_reader.cpp
  ring_sampler.cpp
  sampling_plan.cpp
  session.cpp
  signal_relay.cpp
  signal_witness.cpp
  thread_pools.cpp
  tracer_process.cpp
  accounting/ledger.cpp
  accounting/pot.cpp
  accounting/short_lives.cpp
  accounting/thread_account.cpp
  accounting/tick_weights.cpp
  gpu/busy_timeline.cpp
  gpu/device_watch.cpp
  gpu/feed.cpp
  gpu/idle_sightings.cpp
  gpu/instruction_names.cpp
  gpu/launch_stacks.cpp
  gpu/neighbours.cpp
  gpu/nvml_link.cpp
  gpu/pc_totals.cpp
  gpu/problems.cpp
  gpu/session.cpp
  gpu/setup.cpp
  outside/awaits.cpp
  outside/call_remainder.cpp
  outside/call_repair_x86_64.cpp
  outside/permissions.cpp
  outside/remote_descriptor.cpp
  outside/resource_meter.cpp
  outside/stack_reader.cpp
  outside/thread_looker.cpp
  outside/thread_probe.cpp
  outside/thread_stop.cpp
  outside/thread_watcher.cpp
  outside/wait_reason.cpp
  python/await_chains.cpp
  python/code_table.cpp
  python/cython_module.cpp
  python/cython_sources.cpp
  python/cython_symbols.cpp
  python/jit_trace.cpp
  python/line_table.cpp
  python/method_tables.cpp
  python/module_roles.cpp
  python/numba_names.cpp
  python/pickled_code.cpp
  python/source_files.cpp
  python/source_scopes.cpp
  python/task_list.cpp
)
target_link_libraries(sprof_sampler
  PUBLIC sprof_recording sprof_symbolizer sprof_python_walk PRIVATE dep::pfm)
