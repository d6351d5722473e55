sprof_folder(USES recording report/facts report/model report/naming LIBRARIES re2)
