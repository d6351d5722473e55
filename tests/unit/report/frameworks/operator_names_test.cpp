#include "report/naming/naming.h"
#include "tests/unit/support.h"

namespace sprof::report {
namespace {

std::string shown(const std::string& name, const std::string& file) {
  recording::Function recorded;
  recorded.kind = FunctionKind::kPython;
  recorded.name = name;
  recorded.file = file;
  return describe_function(recorded, {}).name;
}

TEST_CASE("each wrapper in which Inductor launches a graph is the compiled graph", "[compiled]") {
  const std::string generated = "/cache/ab/cab" + std::string(49, 'x') + ".py";

  for (const char* name : {"call", "Runner.call", "partition_0", "partition_12"})
    CHECK(shown(name, generated) == "[compiled graph]");
  for (const char* name : {"partition_", "partition_rows", "true_graph_0", "<module>"})
    CHECK(shown(name, generated) == name);
  CHECK(shown("partition_0", "/home/me/train.py") == "partition_0");
}

}  // namespace
}  // namespace sprof::report
