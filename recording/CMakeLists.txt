add_library(sprof_recording STATIC
  chunks.cpp
  metadata_codec.cpp
  reader.cpp
  segment_file.cpp
  stack_tables.cpp
  writer.cpp
)
target_link_libraries(sprof_recording PUBLIC sprof_base PRIVATE dep::protozero dep::zstd)
