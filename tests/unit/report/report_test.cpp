#include <deque>
#include <sstream>

#include "base/safe_text.h"
#include "base/text.h"
#include "recording/writer.h"
#include "report/loading/loader.h"
#include "report/output/data.h"
#include "report/output/folded.h"
#include "report/output/text.h"
#include "report/views/views.h"
#include "tests/unit/support.h"

namespace sprof::report {
namespace {

constexpr uint64_t kPeriodNs = 1'000'000'000;

// The first letter gives the kind: User's Python, Package's Python, Interpreter, Method, Native.
recording::Function function_for(std::string_view word) {
  const std::string name(word.substr(2));
  switch (word[0]) {
    case 'U':
      return {FunctionKind::kPython, name, "/home/me/train.py"};
    case 'P':
      return {FunctionKind::kPython, name, "/env/lib/python3.12/site-packages/torch/nn.py"};
    case 'I':
      return {FunctionKind::kInterpreter, name, "/bin/python", "", 0x10};
    case 'M':
      return {FunctionKind::kMethod, name, "/bin/python"};
    default:
      return {FunctionKind::kNative, name, "/lib/libtorch.so"};
  }
}

// Each stack is "K:root|K:leaf", sampled that many times, a second apart.
Profile profile_of(const std::vector<std::pair<std::string, int>>& stacks,
                   const LoadOptions& options = {}) {
  const test::ScratchFile file;
  recording::Session session;
  session.period_ns = kPeriodNs;
  recording::Writer writer(file.open_to_append(), session);
  writer.describe(recording::Thread{1, 1, 42, "python", true});
  std::deque<recording::Symbol> symbols;
  uint64_t time_ns = 0;
  for (const auto& [text, count] : stacks) {
    std::vector<recording::StackFrame> frames;
    for (std::string_view rest = text; !rest.empty();) {
      frames.push_back({&symbols.emplace_back(function_for(take_until(rest, '|'))), 7});
    }
    for (int i = 0; i < count; ++i, time_ns += kPeriodNs) {
      writer.add({time_ns, 1, recording::SampleKind::kUserCpu, kPeriodNs}, frames);
    }
  }
  writer.finish({}, {});
  return load_profile({file.path()}, options);
}

std::string folded(const Profile& profile, const Filters& filters = {}) {
  std::ostringstream out;
  write_folded(out, Selection(profile, filters, Metric::kCpu), FoldedUnit::kSamples);
  std::string text = out.str();
  for (const std::string_view place : {" (/home/me/train.py:7)", " (torch/nn.py:7)"}) {
    for (size_t at = 0; (at = text.find(place)) != std::string::npos;) text.erase(at, place.size());
  }
  return text;
}

// Self and total seconds.
std::pair<uint64_t, uint64_t> seconds_of(const Table& table, const std::string& name) {
  const auto row = std::ranges::find(table.rows, name, &Row::name);
  REQUIRE(row != table.rows.end());
  return {row->self.cpu_ns / kPeriodNs, row->total.cpu_ns / kPeriodNs};
}

const std::vector<std::pair<std::string, int>> kTraining = {
    {"I:Py_RunMain|U:main|P:forward|I:|N:addmm|N:gemm", 5},
    {"I:Py_RunMain|U:main|U:save|I:cfunction_call|M:_pickle.dumps|I:", 2},
    {"N:worker|N:gemm", 3}};

TEST_CASE("a recursive function counts once per sample in its total", "[report]") {
  const Profile profile = profile_of({{"U:main|U:walk|U:walk|U:walk", 3}, {"U:main|U:load", 1}});
  const Table table = by_symbol(Selection(profile, {}, Metric::kCpu));

  CHECK(seconds_of(table, "walk") == std::pair<uint64_t, uint64_t>(3, 3));
  CHECK(seconds_of(table, "main") == std::pair<uint64_t, uint64_t>(0, 4));
}

TEST_CASE("every view's self column adds up to the total", "[report]") {
  const Profile profile = profile_of(kTraining);
  Filters python_only;
  python_only.python_only = true;
  for (const Filters& filters : {Filters{}, python_only}) {
    const Selection selection(profile, filters, Metric::kCpu);
    for (const auto view :
         {by_symbol, by_line, by_users_line, by_library, by_thread, by_process, call_tree}) {
      Weights sum;
      view(selection).for_each_row([&](const Row& row) { sum += row.self; });
      CHECK(sum.cpu_ns == 10 * kPeriodNs);
    }
  }
}

TEST_CASE("plumbing is hidden between frames, but not at the leaf", "[report]") {
  CHECK(folded(profile_of(kTraining)) ==
        "main;forward;addmm;gemm 5\nmain;save;_pickle.dumps;python+0x10 2\nworker;gemm 3\n");
  CHECK(folded(profile_of({{"U:f|I:_PyObject_MakeTpCall|I:gc_collect_main|N:free", 1},
                           {"U:f|I:PyObject_Vectorcall", 1},
                           {"U:f|M:list.sort|I:binarysort|U:key", 1}})) ==
        "f;PyObject_Vectorcall 1\nf;gc_collect_main;free 1\nf;list.sort;key 1\n");
}

TEST_CASE("filters choose stacks and frames", "[report]") {
  const Profile profile = profile_of(kTraining);
  Filters filters;

  SECTION("--focus sees frames that are hidden") {
    filters.focus = {"Py_RunMain"};
    filters.ignore = {"^addmm$"};
    CHECK(folded(profile, filters) == "main;save;_pickle.dumps;python+0x10 2\n");
  }
  SECTION("--hide gives a frame's time to its caller") {
    filters.hide = {"libtorch", "python+0x10"};
    CHECK(folded(profile, filters) == "[hidden] 3\nmain;forward 5\nmain;save;_pickle.dumps 2\n");
  }
  SECTION("--python-only keeps a row for the rest") {
    filters.python_only = true;
    CHECK(folded(profile, filters) == "[no Python frame] 3\nmain;forward 5\nmain;save 2\n");
  }
  SECTION("--all-frames") {
    filters.all_frames = true;
    CHECK(contains(folded(profile, filters), "Py_RunMain;main;save;cfunction_call;_pickle.dumps"));
  }
  SECTION("--from and --to") {
    CHECK(folded(profile_of(kTraining, {6 * kPeriodNs, 9 * kPeriodNs})) ==
          "main;save;_pickle.dumps;python+0x10 1\nworker;gemm 2\n");
  }
  SECTION("one that matches nothing is reported") {
    filters.focus = {"absent"};
    filters.threads = {"43"};
    CHECK(Selection(profile, filters, Metric::kCpu).warnings().size() == 2);
  }
}

TEST_CASE("callers lead past library code to the user's line", "[report]") {
  const Profile profile = profile_of(kTraining);
  const Table table = callers_of(Selection(profile, {}, Metric::kCpu), "gemm");

  CHECK(seconds_of(table, "main (/home/me/train.py:7)").first == 5);
  CHECK(seconds_of(table, "[outside your code]").first == 3);
  CHECK(table.rows[0].below ==
        std::vector<std::string>{"> forward (torch/nn.py:7)", "> addmm", "> gemm"});
}

TEST_CASE("awkward names stay harmless in every format", "[report]") {
  const Profile profile = profile_of({{"N:=a;b\n\x1b[2J\"\xff|N:rank 3", 1}});
  const Selection selection(profile, {}, Metric::kCpu);
  const Table table = by_symbol(selection);
  std::ostringstream csv;
  std::ostringstream json;
  std::ostringstream text;
  write_csv(csv, table, selection);
  write_json(json, {&table, 1}, selection);
  write_text_table(text, table, selection, {});

  CHECK(folded(profile) == "=a:b  [2J\"\uFFFD;rank=3 1\n");
  CHECK(contains(csv.str(), "\n\"'=a;b  [2J\"\"\uFFFD\","));
  CHECK(contains(json.str(), "=a;b\\n\\u001b[2J\\\"\uFFFD"));
  CHECK_FALSE(contains(text.str(), "\x1b"));
}

TEST_CASE("text fits any width, also with wide characters", "[report]") {
  std::string name = "U:";
  for (int i = 0; i < 60; ++i) name += "训x";
  const Profile profile = profile_of({{name + "|N:" + std::string(300, 'y'), 1}});
  const Selection selection(profile, {}, Metric::kCpu);
  for (size_t width = 50; width < 140; ++width) {
    std::ostringstream out;
    for (const auto view : {by_symbol, by_line, call_tree}) {
      write_text_table(out, view(selection), selection, {width});
    }
    const std::string text = out.str();
    for (std::string_view rest = text; !rest.empty();) {
      REQUIRE(display_width(take_until(rest, '\n')) <= width);
    }
  }
  CHECK(display_width("训x") == 3);
  CHECK(display_width("e\u0301") == 1);
}

TEST_CASE("each byte that is not UTF-8 is replaced", "[report]") {
  CHECK(printable("\xc0\xaf") == "\uFFFD\uFFFD");            // Too long for its value.
  CHECK(printable("\xed\xa0\x80") == "\uFFFD\uFFFD\uFFFD");  // Half of a UTF-16 pair.
  CHECK(printable("训\xe8\xae") == "训\uFFFD\uFFFD");
}

}  // namespace
}  // namespace sprof::report
