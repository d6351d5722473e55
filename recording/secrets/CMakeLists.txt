sprof_folder(LIBRARIES re2)
