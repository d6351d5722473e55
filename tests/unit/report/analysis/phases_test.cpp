#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

report::StackFact fact_of(const std::string& below_users_line) {
  Job job;
  job.main().runs(10, "train@train.py:1" + below_users_line);
  const report::Profile profile = report::load_profile(job.paths(), {});
  return report::StackFacts(profile).of(profile.entries.at(0).stack);
}

std::string phase_of(const std::string& stack) {
  return std::string(name_of(fact_of(stack).phase));
}

std::string activity_of(const std::string& stack) {
  return std::string(name_of(fact_of(stack).activity));
}

const std::string kAllReduce = ";all_reduce@torch/distributed/distributed_c10d.py";

TEST_CASE("each phase is told by the code that it passes through", "[phases]") {
  CHECK(phase_of(kMatmul) == "other");
  CHECK(phase_of(kImport) == "import");
  CHECK(phase_of(kCompile) == "compiling");
  CHECK(phase_of(kNextBatch) == "data loading");
  CHECK(phase_of(kForward + kMatmul) == "forward");
  CHECK(phase_of(kBackward + kMatmul) == "backward");
  CHECK(phase_of(kOptimizer) == "optimizer");
  CHECK(phase_of(kAllReduce) == "communication");
  CHECK(phase_of(";save@torch/serialization.py") == "checkpointing");
  CHECK(phase_of(";Py_FinalizeEx@python") == "shutdown");
  CHECK(phase_of(";Module.to@torch/nn/modules/module.py") == "other");
  CHECK(phase_of(";Tensor.__repr__@torch/_tensor.py") == "other");
}

TEST_CASE("the innermost phase wins, unless it only serves an outer one", "[phases]") {
  CHECK(phase_of(kBackward + kAllReduce) == "communication");
  CHECK(phase_of(kForward + kCompile) == "compiling");
  CHECK(phase_of(kNextBatch + kForward) == "data loading");
  CHECK(phase_of(kBackward + kForward) == "backward");
  CHECK(phase_of(kCompile + kImport) == "compiling");
  CHECK(phase_of(kImport + kOptimizer) == "import");
  CHECK(phase_of(";init_process_group@torch/distributed/distributed_c10d.py") == "other");
}

TEST_CASE("the user's code under an import or an optimizer has phases of its own", "[phases]") {
  CHECK(phase_of(kImport + ";<module>@job.py" + kForward) == "forward");
  CHECK(phase_of(kOptimizer + ";closure@train.py") == "other");
  CHECK(phase_of(kOptimizer + ";Lion.step@train.py") == "optimizer");
}

TEST_CASE("what the CPU is doing is told by the frames nearest the leaf", "[phases]") {
  CHECK(activity_of("") == "Python");
  CHECK(activity_of(";malloc@libc.so.6") == "Python");
  CHECK(activity_of(";deflate@libz.so") == "other native code");
  CHECK(activity_of(";at::_ops::mm::call") == "dispatch");
  CHECK(activity_of(kMatmul + ";c10::SmallVector::grow") == "arithmetic");
  CHECK(activity_of(kMatmul + ";malloc@libc.so.6") == "allocation");
  CHECK(activity_of(";at::_ops::view::call;at::native::view") == "dispatch");
  CHECK(activity_of(";torch::autograd::generated::MmBackward0::apply") == "autograd bookkeeping");
  CHECK(activity_of(";torch::autograd::THPVariable_add") == "dispatch");
  CHECK(activity_of(";dnnl_primitive_create;mkl_blas_sgemm") == "oneDNN set-up");
  CHECK(activity_of(";cudaLaunchKernel@libcudart.so") == "GPU launches and driver");
  CHECK(activity_of(";cudaMemcpyAsync@libcudart.so") == "waiting for the GPU");
  CHECK(activity_of(";at::native::copy_device_to_device;cudaMemcpyAsync@libcudart.so") ==
        "GPU launches and driver");
}

TEST_CASE("the table of phases divides the steady state of the thread that leads", "[phases]") {
  Job job;
  job.main().start_thread().runs(3000, "log@train.py:50");
  job.main().runs(1000, "train@train.py:1" + kImport).steps(20, [](Job::Thread& main) {
    main.runs(30, kUsefulWork).runs(60, "train@train.py:21" + kBackward + kMatmul);
    main.runs(10, "train@train.py:22" + kOptimizer + kMatmul);
  });
  std::string shares;
  for (const report::Row& row : job.overview().phases.rows)
    shares += row.name + ' ' + std::to_string(row.self.wall_ns / kNsPerMs) + ';';

  CHECK(shares == "backward 1200;forward 600;optimizer 200;import 0;");
}

}  // namespace
}  // namespace sprof::test
