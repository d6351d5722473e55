include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

target_sources(sprof_report PRIVATE
  cells.cpp
  document.cpp
  lanes.cpp
  modules.cpp
  overview.cpp
  page.cpp
  sources.cpp
  stacks.cpp
)
sprof_embed(sprof_report page_files.h
  kPageMarkup web/page.html
  kPageStyle web/page.css
  kHelpersScript web/helpers.js
  kDataScript web/data.js
  kSelectionScript web/selection.js
  kFlameTreeScript web/flame_tree.js
  kFlameGraphScript web/flame_graph.js
  kTimelineScript web/timeline.js
  kTableRowsScript web/table_rows.js
  kTablesScript web/tables.js
  kSourceScript web/source.js
  kOverviewScript web/overview.js
  kControlsScript web/controls.js
  kMainScript web/main.js
)
