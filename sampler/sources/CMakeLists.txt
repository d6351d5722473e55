add_subdirectory(agent)
add_subdirectory(outside)
add_subdirectory(perf)
