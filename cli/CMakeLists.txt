add_executable(sprof
  background_recorder.cpp
  diff.cpp
  doctor.cpp
  doctor/child.cpp
  doctor/gpu_checks.cpp
  doctor/perf_checks.cpp
  doctor/recording_checks.cpp
  doctor/remedies.cpp
  doctor/tracing_checks.cpp
  dump.cpp
  export.cpp
  help.cpp
  help/closest_word.cpp
  help/completion.cpp
  help/manual_page.cpp
  info.cpp
  list.cpp
  main.cpp
  numbers.cpp
  progress.cpp
  record.cpp
  report.cpp
  report_file.cpp
  screen.cpp
  source.cpp
  terminal.cpp
  top.cpp
  views.cpp
)
target_link_libraries(sprof PRIVATE sprof_report sprof_sampler dep::cli11 dep::json)
target_compile_definitions(sprof PRIVATE SPROF_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to optimise, and nothing here is hot.
target_compile_options(sprof PRIVATE -O1)
set_target_properties(sprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(sprof sprof-agent)
install(TARGETS sprof DESTINATION bin)

# The page is not named sprof.1, which is glibc's.
set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET sprof POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E make_directory
    ${share}/man/man1 ${share}/bash-completion/completions ${share}/zsh/site-functions
  COMMAND sprof manual > ${share}/man/man1/sprof-profiler.1
  COMMAND sprof completion bash > ${share}/bash-completion/completions/sprof
  COMMAND sprof completion zsh > ${share}/zsh/site-functions/_sprof)
install(DIRECTORY ${share}/ DESTINATION share)
