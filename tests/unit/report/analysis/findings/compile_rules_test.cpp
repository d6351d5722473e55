#include "base/text.h"
#include "tests/unit/report/job.h"

namespace sprof::test {
namespace {

using Thread = Job::Thread;

const std::string kWrapper = ";compile_wrapper@torch/_dynamo/eval_frame.py";
const std::string kCall = "train@train.py:20" + kWrapper;
const std::string kModel = ";model@model.py:3";
const std::string kDispatch = ";at::_ops::add_Tensor::call";

Thread& compiles(Thread& thread, const std::string& site) {
  return thread
      .runs(180,
            site + kCompile + ";transform_code_object@torch/_dynamo/bytecode_transformation.py")
      .runs(20, site + kCompile + ";CheckFunctionManager.__init__@torch/_dynamo/guards.py");
}

Thread& computes(Thread& thread) { return thread.runs(100, kCall + kModel + kMatmul); }

std::string evidence_of(Job& job) { return job.overview().findings.at(0).evidence; }

TEST_CASE("recompile: the count, the steps and the cost, and nothing is paid once", "[compile]") {
  Job job;
  int step = 0;
  job.main().steps(20, [&](Thread& main) {
    if (step++ % 5 == 0) {
      compiles(main, kCall);
      main.runs(50, "train@train.py:21" + kBackward + ";compile_fx@torch/_inductor/compile_fx.py");
    }
    computes(main);
  });

  CHECK(findings_of(job) == "recompile costs 750 ms at train.py:20");
  CHECK(evidence_of(job) ==
        "This call was recompiled 3 times, in steps 6, 11, 16, which took 750 ms.");
}

TEST_CASE("recompile: calls that follow at once are counted singly, without steps", "[compile]") {
  Job job;
  job.main().repeats(8, [](Thread& main) { compiles(main, kCall); }).repeats(20, computes);

  CHECK(evidence_of(job).starts_with("This call was recompiled 7 times, which"));
}

TEST_CASE("recompile: a call with several graphs counts once", "[compile]") {
  const auto with = [](int compiling_steps) {
    Job job;
    int step = 0;
    job.main().steps(20, [&](Thread& main) {
      if (step++ < compiling_steps) {
        compiles(main, kCall);
        compiles(main, kCall + kModel);
        compiles(main, kCall + kModel);
      }
      computes(main);
    });
    return evidence_of(job);
  };
  CHECK(contains(with(1), "paid once"));
  CHECK(with(2).starts_with("This call was recompiled 1 time, in step 2, which took 600 ms"));
}

TEST_CASE("recompile: the first compile of another function is none", "[compile]") {
  const auto with = [](const std::string& site, const std::string& function) {
    Job job;
    int step = 0;
    job.main().steps(20, [&](Thread& main) {
      if (step == 0) compiles(main, kCall);
      if (step == 10) compiles(main, site);
      step++ < 10 ? computes(main) : main.runs(100, site + function + kMatmul);
    });
    return contains(findings_of(job), "recompile");
  };
  CHECK(with(kCall, kModel));
  CHECK_FALSE(with(kCall, ";other@model.py:9"));
  CHECK_FALSE(with("train@train.py:30" + kWrapper, ";other@model.py:9"));
}

TEST_CASE("recompile: a line may go through several lambdas in its first step", "[compile]") {
  Job job;
  bool is_first = true;
  job.main().steps(20, [&](Thread& main) {
    main.repeats(2, [&](Thread& /*same*/) {
      if (is_first) compiles(main, kCall);
      main.runs(40, kCall + ";<lambda>@model.py:3" + kMatmul).runs(10, "train@train.py:21");
    });
    is_first = false;
  });

  CHECK(findings_of(job) == "one-time-init costs 400 ms at train.py:20");
}

TEST_CASE("recompile: a warm-up on another line was the first compile", "[compile]") {
  Job job;
  compiles(job.main(), "train@train.py:5" + kWrapper);
  int step = 0;
  job.main().steps(20, [&](Thread& main) {
    if (step++ == 10) compiles(main, kCall);
    computes(main);
  });

  CHECK(findings_of(job) == "recompile costs 200 ms at train.py:20");
}

TEST_CASE("graph-break: the line that breaks, and not those that call it", "[compile]") {
  const auto with = [](const std::string& file, const std::string& work) {
    Job job;
    job.main().steps(20, [&](Thread& main) {
      main.runs(30, kCall + kModel + ";Block.forward@" + file +
                        ":12;Block.torch_dynamo_resume_in_forward_at_12@" + file + ":13" + work);
      main.runs(70, kCall + kModel + ";torch_dynamo_resume_in_model_at_3@model.py:4" + work);
    });
    return findings_of(job);
  };
  CHECK(with("model.py", kDispatch) == "graph-break costs 2000 ms at model.py:12");
  CHECK(with("zoo/block.py", kDispatch) == "graph-break costs 2000 ms at model.py:3");
  CHECK(with("model.py", kMatmul).empty());
}

TEST_CASE("torch.compile is advised only to a job that lacks it", "[compile]") {
  const auto advises_it = [](const std::string& call) {
    Job job;
    job.main().steps(20, [&](Thread& main) { main.runs(100, call + kForward + kDispatch); });
    const report::Finding finding = job.overview().findings.at(0);
    REQUIRE(finding.id == "overhead-bound");
    return contains(finding.advice, "torch.compile");
  };
  CHECK_FALSE(advises_it(kCall));
  CHECK(advises_it("train@train.py:20;DisableContext.__call__._fn@torch/_dynamo/eval_frame.py"));
}

}  // namespace
}  // namespace sprof::test
