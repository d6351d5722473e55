include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

target_sources(sprof_report PRIVATE
  chrome.cpp
  frame_class.cpp
  gzip_writer.cpp
  pprof.cpp
  quoting.cpp
  sample_log.cpp
  speedscope.cpp
  svg.cpp
  timed_profile.cpp
)
target_link_libraries(sprof_report PRIVATE dep::protozero dep::zlib)
sprof_embed(sprof_report svg_files.h kSvgScript svg.js)
