#include "report/views/table.h"

#include <algorithm>
#include <tuple>

namespace sprof::report {

void sort_rows(std::vector<Row>& rows, Metric metric) {
  std::ranges::sort(rows, [metric](const Row& a, const Row& b) {
    const auto weight = [metric](const Row& row) {
      return std::pair(row.self.of(metric), row.total.of(metric));
    };
    if (weight(a) != weight(b)) return weight(a) > weight(b);
    return std::tie(a.name, a.values) < std::tie(b.name, b.values);
  });
}

}  // namespace sprof::report
