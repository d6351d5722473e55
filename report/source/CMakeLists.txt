target_sources(sprof_report PRIVATE
  annotation.cpp
  excerpt.cpp
  listing.cpp
)
