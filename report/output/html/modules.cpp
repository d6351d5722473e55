#include "report/output/html/modules.h"

#include "base/safe_text.h"
#include "report/views/pytorch_views.h"

namespace sprof::report::html {

Json tag_modules(std::vector<Side>& sides) {
  Json rows = Json::array({{{"name", ""}, {"parent", 0}, {"depth", -1}}});
  std::map<std::pair<uint32_t, std::string>, uint32_t> numbers;
  // Lines may have moved between two runs, so there a module goes by its class alone.
  const bool compares = sides.size() > 1;
  for (Side& side : sides) {
    const ModulePlaces places = place_in_modules(*side.selection);
    std::vector<uint32_t> row_of(places.nodes.size());
    for (size_t node = 1; node < row_of.size(); ++node) {
      const Row& row = places.nodes[node].row;
      const uint32_t parent = row_of[places.nodes[node].parent];
      const auto [entry, added] =
          numbers.try_emplace({parent, compares ? row.name : row.name + row.identity}, rows.size());
      row_of[node] = entry->second;
      if (!added) continue;
      // Other remarks hold times, which a range would make untrue.
      rows.push_back({{"name", printable(row.name)},
                      {"remark", compares || row.identity.empty() ? "" : printable(row.remark)},
                      {"parent", parent},
                      {"depth", rows[parent]["depth"].get<int>() + 1}});
    }
    for (size_t stack = 0; stack < side.tags.size(); ++stack) {
      side.tags[stack].module = row_of[places.node_of[stack]];
    }
  }
  // Besides the root, there is always a row for what is outside any module.
  return rows.size() > 2 ? rows : Json::array();
}

}  // namespace sprof::report::html
