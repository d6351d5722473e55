sprof_folder(LIBRARIES utf8proc)
target_link_libraries(sprof_base PUBLIC dep::fmt dep::robin_map dep::xxhash)
# Most of a small file's time goes to these. The other folders reuse them.
set(common_headers <algorithm> <cmath> <deque> <functional> <map> <memory> <optional> <ostream>
  <set> <span> <string> <unordered_map> <variant> <vector> <fmt/format.h> <tsl/robin_map.h>)
target_precompile_headers(sprof_base PRIVATE ${common_headers})
set(common_headers ${common_headers} PARENT_SCOPE)
