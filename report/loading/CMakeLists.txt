sprof_folder(USES recording report/frameworks report/model report/naming symbolizer)
