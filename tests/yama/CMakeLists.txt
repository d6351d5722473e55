add_library(yama MODULE yama.c)
set_target_properties(yama PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
