add_library(sprof_recording STATIC
  chunks.cpp
  inputs.cpp
  metadata_codec.cpp
  program_name.cpp
  reader.cpp
  secrets/clues.cpp
  secrets/masker.cpp
  secrets/named.cpp
  secrets/shaped.cpp
  segment_file.cpp
  stack_tables.cpp
  writer.cpp
)
target_link_libraries(sprof_recording PUBLIC sprof_base PRIVATE dep::protozero dep::re2 dep::zstd)
