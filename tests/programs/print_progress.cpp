// Prints the time, region and count of each Progress record of a recording.
#include <iostream>

#include "recording/reader.h"

namespace {

struct Printer final : sprof::recording::Visitor {
  void on_progress(const sprof::recording::Progress& progress) override {
    std::cout << progress.time_ns << '\t' << progress.region << '\t' << progress.count << '\n';
  }
};

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  Printer printer;
  sprof::recording::Reader(arguments[1]).read(printer);
}
