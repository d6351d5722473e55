sprof_folder(
  USES recording report/analysis report/analysis/hangs report/filters
    report/frameworks report/naming report/views report/views/overview
  LIBRARIES json re2 zlib)
add_subdirectory(exports)
add_subdirectory(html)
