sprof_folder(USES recording)
