add_subdirectory(programs)
add_subdirectory(unit)
