sprof_folder(
  USES recording report/filters report/frameworks report/loading report/model report/naming)
add_subdirectory(findings)
