sprof_folder(USES recording)
if(TARGET dep::nvml_header)
  add_subdirectory(reader)
endif()
