#include <memory>

#include "report/naming/naming.h"
#include "report/views/row_tree.h"
#include "report/views/views.h"

namespace sprof::report {

Table call_tree(const Selection& selection) {
  const auto tree = std::make_shared<RowTree>();
  selection.for_each([&](std::span<const uint32_t> stack, const Entry& entry) {
    tree->add(stack, entry.weights);
  });
  tree->finish();
  Table table{"tree", "CALL TREE", {"depth"}, selection.total()};
  table.is_tree = true;
  table.make_rows = [tree, &profile = selection.profile(),
                     metric = selection.metric()](const VisitRow& visit) {
    std::vector<std::pair<std::string, std::string>> labels(profile.frames.size());
    Row row{.name = {}, .values = {0U}};
    tree->walk(metric,
               [&](uint32_t frame, uint32_t depth, const Weights& self, const Weights& total) {
                 if (labels[frame].first.empty())
                   labels[frame] = {frame_label(profile, frame), brief_label(profile, frame)};
                 std::tie(row.name, row.label) = labels[frame];
                 row.self = self;
                 row.total = total;
                 row.values[0] = row.indent = depth;
                 row.is_users = profile.function_of(frame).is_users;
                 visit(row);
               });
  };
  return table;
}

}  // namespace sprof::report
