#include "report/naming.h"
#include "report/views/row_tree.h"
#include "report/views/views.h"

namespace sprof::report {

Table call_tree(const Selection& selection) {
  const Profile& profile = selection.profile();
  RowTree tree;
  selection.for_each(
      [&](std::span<const uint32_t> stack, const Entry& entry) { tree.add(stack, entry.weights); });
  Table table{"tree", "CALL TREE", {"depth"}, selection.total()};
  table.is_tree = true;
  table.rows = tree.rows(selection.metric(), [&](uint64_t key, uint32_t depth) {
    const auto frame = static_cast<uint32_t>(key);
    return Row{.name = frame_label(profile, frame),
               .values = {depth},
               .label = brief_label(profile, frame),
               .is_users = profile.function_of(frame).is_users};
  });
  return table;
}

}  // namespace sprof::report
