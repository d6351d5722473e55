sprof_folder(USES recording report/model)
