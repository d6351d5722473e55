#include <filesystem>
#include <fstream>

#include "report/frameworks/aten_names.h"
#include "report/naming/naming.h"
#include "tests/unit/report/job.h"

namespace sprof::report {
namespace {

const std::string kKey = "cab" + std::string(49, 'x');

std::string shown(FunctionKind kind, const std::string& name, const std::string& file) {
  return describe_function({kind, name, file}, {}).name;
}

TEST_CASE("an operator is named as PyTorch's own list has it", "[operators]") {
  CHECK(operator_name("add__Tensor") == "aten::add_");
  CHECK(operator_name("max_dim") == "aten::max");
  CHECK(operator_name("sparse_dim") == "aten::sparse_dim");
  CHECK(operator_name("numpy_T") == "aten::numpy_T");
  CHECK(operator_name("scatter_reduce") == "aten::scatter");
  CHECK(operator_name("scatter_reduce_two") == "aten::scatter_reduce");
}

TEST_CASE("an operator that the list lacks keeps its name, less any overload", "[operators]") {
  const AtenNames names("add Tensor\nmax - dim\nsum -\n");

  CHECK(names.operator_of("add_relu") == "aten::add_relu");
  CHECK(names.operator_of("add_relu_Scalar_out") == "aten::add_relu");
  CHECK(names.operator_of("gelu_backward_grad_input") == "aten::gelu_backward");
  CHECK(names.operator_of("dense_dim") == "aten::dense_dim");
  CHECK(names.operator_of("sum_dim") == "aten::sum");
  CHECK(names.operator_of("sum_dim_IntList") == "aten::sum");
}

TEST_CASE("symbols are named as operators and autograd nodes", "[operators]") {
  const auto native = [](const char* name) {
    return shown(FunctionKind::kNative, name, "/lib/libtorch_cpu.so");
  };
  CHECK(native("_ZN2at4_ops10add_Tensor4callERKNS_6TensorES4_RKN3c106ScalarE") == "aten::add");
  CHECK(native("at::_ops::mm_out::redispatch") == "aten::mm");
  CHECK(native("torch::autograd::generated::MmBackward0::apply") == "MmBackward0");
  CHECK(native("at::native::mm") == "at::native::mm");
}

TEST_CASE("each wrapper in which Inductor launches a graph is the compiled graph", "[compiled]") {
  const std::string generated = "/cache/ab/" + kKey + ".py";

  for (const char* name : {"call", "Runner.call", "partition_0", "partition_12"})
    CHECK(shown(FunctionKind::kPython, name, generated) == "[compiled graph]");
  for (const char* name : {"partition_", "partition_rows", "true_graph_0", "<module>"})
    CHECK(shown(FunctionKind::kPython, name, generated) == name);
  CHECK(shown(FunctionKind::kPython, "partition_0", "/home/me/train.py") == "partition_0");
  CHECK(shown(FunctionKind::kPython, "call", "/cache/zz/" + kKey + ".py") == "call");
}

TEST_CASE("a fused loop is named by the line that calls it, while that is there", "[compiled]") {
  std::string cache = std::filesystem::temp_directory_path() / "sprof-XXXXXX";
  REQUIRE(::mkdtemp(cache.data()) != nullptr);
  std::filesystem::create_directory(cache + "/ab");
  const std::string stem = cache + "/ab/" + kKey;
  std::ofstream(stem + ".py") << "def call(args):\n    cpp_fused_add_relu_0(args[0])\n";
  test::Job job;
  job.main().runs(10, "call@" + stem + ".py:2;kernel@" + stem + ".so");
  const auto leaf_name = [&] {
    const Profile profile = load_profile(job.paths(), {});
    return profile.function_of(profile.stacks[profile.entries.at(0).stack].frame).name;
  };

  CHECK(leaf_name() == "inductor::cpp_fused_add_relu_0");
  std::filesystem::remove_all(cache);
  CHECK(leaf_name() == "inductor::kernel_cabxxxx");
}

}  // namespace
}  // namespace sprof::report
