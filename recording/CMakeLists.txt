sprof_folder(USES recording/secrets LIBRARIES protozero zstd)
add_subdirectory(secrets)
