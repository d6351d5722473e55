#include <algorithm>
#include <random>

#include "report/analysis/sample_log.h"
#include "report/output/exports/quoting.h"
#include "report/output/html/cells.h"
#include "report/views/excerpt.h"
#include "tests/unit/support.h"

namespace sprof::report {
namespace {

using Lines = std::vector<std::string>;

TEST_CASE("a log gives every sample back by thread and time, however many spill", "[exports]") {
  for (const size_t in_memory : {7, 3000, 10'000}) {
    SampleLog log(in_memory);
    std::mt19937 random(1);
    std::vector<std::tuple<uint32_t, bool, uint64_t>> expected;
    for (int i = 0; i < 6000; ++i) {
      const auto& [thread, on_gpu, time_ns] =
          expected.emplace_back(random() % 5, random() % 2 == 0, random());
      log.add(TimedSample::of(time_ns, {0, thread, {.gpu_ns = on_gpu ? 1U : 0U}}));
    }
    log.finish();
    std::ranges::sort(expected);

    decltype(expected) replayed;
    log.replay([&](const TimedSample& sample) {
      replayed.emplace_back(sample.thread, sample.entry().weights.gpu_ns != 0, sample.end_ns);
      return true;
    });
    size_t visits = 0;
    log.replay([&](const TimedSample& /*sample*/) { return ++visits < 3; });

    CHECK((replayed == expected));
    CHECK(visits == 3);
  }
}

TEST_CASE("joining slices joins their cells, as counted beforehand", "[exports]") {
  const html::Replay replay = [](const auto& visit) {
    for (uint32_t lane = 0; lane < 3; ++lane) {
      for (uint32_t i = 0; i < 40; ++i) {
        visit({lane, i / 8, 0, html::CellState::kRunning, i % 2, 1000, 1000});
      }
    }
  };

  const std::vector<uint64_t> counts = html::count_cells(replay, 2, 5);

  REQUIRE(counts == std::vector<uint64_t>{30, 18, 12, 6});
  for (uint32_t shift = 0; shift < counts.size(); ++shift) {
    CHECK(html::encode_cells(replay, shift).cell_count == counts[shift]);
  }
}

TEST_CASE("quoting leaves nothing that could end a string or an element", "[exports]") {
  CHECK(escape_markup("<a b='\"'>&\xef\xbf\xbf") ==
        "&#60;a b=&#39;&#34;&#39;&#62;&#38;\xef\xbf\xbd");
  CHECK(json_string("a\"\\\n\xff") == "\"a\\\"\\\\ \xef\xbf\xbd\"");
}

TEST_CASE("source is split into lines as Python splits it", "[source]") {
  CHECK(decode_source("a\r\nb\rc\n\n\fd") == Lines{"a", "b", "c", "", "\fd"});
  CHECK(decode_source("\xef\xbb\xbf\tx\ty\n") == Lines{"        x       y"});
  CHECK(decode_source("").empty());
}

TEST_CASE("an encoding counts if a comment on the first two lines declares it", "[source]") {
  const auto last_line = [](const std::string& head) {
    return decode_source(head + "\xe9").back();
  };

  CHECK(last_line("# coding: latin_1\n") == "é");
  CHECK(last_line("#!/bin/python\r\n# vim: fileencoding=iso-8859-15\r\n") == "é");
  CHECK(last_line("\n# -*- coding: cp1251 -*-\n") == "й");
  CHECK(last_line("\n\n# coding: latin-1\n") == "\xe9");
  CHECK(last_line("coding = 1\n# coding: latin-1\n") == "\xe9");
  CHECK(last_line("# coding: no-such-thing\n") == "\xe9");
}

TEST_CASE("an excerpt has a line's neighbours and its function's heading", "[source]") {
  SourceFile file{SourceFile::Age::kBefore, 0, Lines(40, "    pass")};
  file.lines[2] = "  def step(self):";
  const Function function{FunctionKind::kPython, "Model.step"};
  std::set<uint32_t> shown;

  for (const uint32_t line : {20, 27, 40, 99}) add_context(shown, file, function, line);
  close_small_gaps(shown);

  CHECK(shown ==
        std::set<uint32_t>{3, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 38, 39, 40, 99});
}

}  // namespace
}  // namespace sprof::report
