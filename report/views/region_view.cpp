#include <fmt/core.h>

#include <map>

#include "base/units.h"
#include "report/views/row_tree.h"
#include "report/views/views.h"

namespace sprof::report {

Table by_region(const Selection& selection) {
  const Profile& profile = selection.profile();
  // A region's key is the place of its path here.
  std::vector<std::string> paths;
  std::map<std::string, uint32_t> keys;
  std::vector<std::vector<uint32_t>> key_paths;
  for (const std::string& path : profile.regions) {
    std::vector<uint32_t>& key_path = key_paths.emplace_back();
    for (size_t end = 0; end <= path.size(); ++end) {
      if (end != path.size() && path[end] != '/') continue;
      const auto [key, added] = keys.try_emplace(path.substr(0, end), paths.size());
      if (added) paths.push_back(key->first);
      key_path.push_back(key->second);
    }
  }
  RowTree tree;
  selection.for_each_entry(
      [&](const Entry& entry) { tree.add(key_paths[entry.region], entry.weights); });
  tree.finish();
  std::map<std::string_view, uint64_t> entries;
  for (const ProgressCount& count : profile.progress) {
    if (count.region != 0 && selection.has_process(count.process))
      entries[profile.regions[count.region]] += count.count;
  }

  Table table{"by-region", "REGION", {"depth", "entries", "ms_per_entry"}, selection.total()};
  table.is_tree = table.indents_every_level = table.shows_all_rows = true;
  table.cell_headings = {"ENTRIES", "EACH"};
  table.rows = tree.rows(selection.metric(), [&](uint32_t key, uint32_t depth) {
    const std::string& path = paths[key];
    return Row{.name = path.empty() ? "[outside any region]" : path,
               .values = {depth, entries[path]},
               .label = path.substr(path.rfind('/') + 1)};
  });
  for (Row& row : table.rows) {
    const uint64_t count = std::get<uint64_t>(row.values[1]);
    const uint64_t ns = row.total.time_of(selection.metric());
    row.values.emplace_back(ratio(ns, count) / 1e6);
    if (count != 0) row.cells = {format_count(count), format_duration(ns / count)};
  }
  return table;
}

}  // namespace sprof::report
