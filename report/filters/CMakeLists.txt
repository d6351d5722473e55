sprof_folder(USES recording report/model report/naming LIBRARIES re2)
