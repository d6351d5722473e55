add_library(sprof_base STATIC files.cpp output_target.cpp ring_reader.cpp units.cpp)
target_link_libraries(sprof_base PUBLIC dep::fmt dep::robin_map dep::xxhash)
