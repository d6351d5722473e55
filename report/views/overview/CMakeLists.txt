sprof_folder(
  USES report/analysis report/analysis/findings report/facts report/filters
    report/views
  LIBRARIES re2)
