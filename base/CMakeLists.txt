sprof_folder(LIBRARIES utf8proc)
target_link_libraries(sprof_base PUBLIC dep::fmt dep::robin_map dep::xxhash)
if(SPROF_FUZZ)
  # Most of a small file's time goes to these.
  target_precompile_headers(sprof_base PRIVATE <algorithm> <deque> <functional> <map> <memory>
    <optional> <set> <span> <string> <unordered_map> <variant> <vector> <fmt/core.h>
    <tsl/robin_map.h>)
endif()
