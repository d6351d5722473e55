sprof_folder(USES recording report/frameworks report/naming)
