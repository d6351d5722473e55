sprof_folder(
  USES recording report/analysis report/filters report/frameworks report/model report/naming)
add_subdirectory(overview)
