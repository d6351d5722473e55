sprof_folder(USES recording report/frameworks report/model symbolizer LIBRARIES re2)
