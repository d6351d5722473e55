add_executable(sprof
  background_recorder.cpp
  diff.cpp
  dump.cpp
  export.cpp
  info.cpp
  list.cpp
  main.cpp
  progress.cpp
  record.cpp
  report.cpp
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
