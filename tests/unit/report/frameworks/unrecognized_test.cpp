#include "report/analysis/quality.h"
#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

// The start of each warning on a job that spends its time below one line of the user's.
std::string warnings_for(const std::string& stack, uint64_t ms = 1000, uint64_t healthy_ms = 0) {
  Job job;
  job.main().start_thread().runs(ms, "train@train.py:1" + stack + ";[worker thread]");
  job.main().runs(ms, "train@train.py:1" + stack);
  job.main().runs(healthy_ms, "train@train.py:2" + kForward + kMatmul + ";at::native::mm");
  const report::Profile profile = report::load_profile(job.paths(), {});
  std::string text;
  for (const std::string& warning :
       list_warnings(report::Selection(profile, {}, report::Metric::kCpu)))
    text += warning.substr(0, warning.find(" w"));
  return text;
}

std::string missing(const std::string& part) { return "this PyTorch's " + part; }

const std::string kLinear = ";Linear.forward@torch/nn/modules/linear.py" + kMatmul;

TEST_CASE("a part of PyTorch that was renamed is reported", "[frameworks]") {
  CHECK(warnings_for(";Module.__call__@torch/nn/_base.py;Module._call_impl@torch/nn/_base.py") ==
        missing("forward code"));
  CHECK(warnings_for(";Tensor.backward@torch/tensor.py;"
                     "torch::autograd::Engine::evaluate_function") == missing("backward code"));
  CHECK(warnings_for(";Adam.step@torch/_optim/adam.py;_single_tensor_adam@torch/_optim/adam.py") ==
        missing("optimizer code"));
  CHECK(warnings_for(";_BaseDataLoaderIter.__next__@torch/data/loader.py;"
                     "_SingleProcessDataLoaderIter._next_data@torch/data/loader.py") ==
        missing("data loading code"));
  CHECK(warnings_for(";at::operators::mm::call;at::native::mm") == missing("operators"));
}

TEST_CASE("a job that merely does without a part is not", "[frameworks]") {
  CHECK(warnings_for(kForward + kLinear).empty());
  CHECK(warnings_for(kImport + ";<module>@torch/__init__.py;at::native::init").empty());
  CHECK(warnings_for(";at::_ops::mm::call;at::native::mm").empty());
  CHECK(warnings_for(kLinear).empty());
  CHECK(warnings_for(";decorate_context@torch/utils/_contextlib.py" + kLinear).empty());
  CHECK(warnings_for(";OpOverload.__call__@torch/_ops.py;at::native::mm").empty());
  CHECK(warnings_for(";Module.__call__@flax/module.py;Module._call_impl@flax/module.py").empty());
}

TEST_CASE("nor is one in which a few stacks lack their callers", "[frameworks]") {
  CHECK(warnings_for(";at::native::mm", 50).empty());
  CHECK(warnings_for(";at::native::mm", 200, 1000).empty());
}

}  // namespace
}  // namespace sprof::test
