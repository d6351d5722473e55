// libFuzzer's entry points. `--seeds=DIRECTORY` writes the seeds there, in place of fuzzing.
#include <fstream>

#include "tests/fuzz/fuzzer.h"

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view kFlag = "--seeds=";
  const std::string first = *count > 1 ? (*arguments)[1] : "";
  if (!first.starts_with(kFlag)) return 0;
  size_t number = 0;
  for (const std::string& seed : sprof::fuzz::make_seeds()) {
    std::ofstream file(first.substr(kFlag.size()) + "/" + std::to_string(++number));
    sprof::fuzz::require((file << seed).flush().good(), "a seed can be written");
  }
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  sprof::fuzz::run({data, size});
  return 0;
}
