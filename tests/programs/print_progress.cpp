// Prints the time, region and count of each Progress record, and of each step without a region.
#include <iostream>

#include "recording/reader.h"

namespace {

struct Printer final : sprof::recording::Visitor {
  void on_progress(const sprof::recording::Progress& progress) override {
    std::cout << progress.time_ns << '\t' << progress.region << '\t' << progress.count << '\n';
  }

  void on_marks(const sprof::recording::Marks& marks) override {
    if (marks.kind != sprof::recording::MarkKind::kStep) return;
    uint64_t time_us = 0;
    for (size_t i = 0; i < marks.gaps_us.size(); ++i) {
      time_us += marks.gaps_us[i];
      std::cout << time_us * 1000 << "\t\t" << (marks.counts.empty() ? 1 : marks.counts[i]) << '\n';
    }
  }
};

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  Printer printer;
  sprof::recording::Reader(arguments[1]).read(printer);
}
