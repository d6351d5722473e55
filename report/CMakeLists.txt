add_library(sprof_report STATIC
  callers_view.cpp
  code_views.cpp
  data_formats.cpp
  dump.cpp
  folded_format.cpp
  info.cpp
  loader.cpp
  naming.cpp
  plumbing.cpp
  profile_builder.cpp
  profile_tables.cpp
  quality.cpp
  resource_view.cpp
  safe_text.cpp
  selection.cpp
  source_text.cpp
  table.cpp
  task_views.cpp
  text_format.cpp
  tree_view.cpp
  gpu/host_calls.cpp
  gpu/join.cpp
  gpu/model.cpp
  gpu/names.cpp
  gpu/views.cpp
)
target_link_libraries(sprof_report PUBLIC sprof_recording PRIVATE sprof_symbolizer dep::json)

add_subdirectory(exports)
add_subdirectory(html)
add_subdirectory(source)
