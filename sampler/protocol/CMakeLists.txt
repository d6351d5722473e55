sprof_folder()
