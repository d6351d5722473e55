target_sources(sprof_report PRIVATE
  gzip_writer.cpp
  pprof.cpp
)
target_link_libraries(sprof_report PRIVATE dep::protozero dep::zlib)
