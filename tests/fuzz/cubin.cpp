// A cubin, through relocation and libdw to source lines.
#include "symbolizer/cubin.h"

#include <elf.h>

#include "base/files.h"
#include "symbolizer/elf_file.h"
#include "tests/fuzz/fuzzer.h"

namespace sprof::fuzz {

void run(Bytes input) {
  const auto cubin = symbolizer::Cubin::parse(std::string(as_text(input)));
  const auto file = symbolizer::ElfFile::from_image(std::string(as_text(input)));
  const Elf64_Shdr* strings = cubin && file ? file->section(".strtab") : nullptr;
  if (strings == nullptr) return;
  for (Bytes names = slice(file->contents(*strings), 0, 4 * kKiB); !names.empty();) {
    const std::string_view name = c_string(names);
    names = slice(names, name.size() + 1);
    for (uint64_t offset = 0; offset < 2 * kKiB; offset += 48) {
      for (const symbolizer::CubinLine& line : cubin->lines_at(name, offset)) {
        require(line.line != 0, "a line has a number");
      }
    }
  }
}

std::vector<std::string> make_seeds() {
  const std::string image = read_file(SPROF_TEST_CUBIN).value_or("");
  const auto cubin = symbolizer::Cubin::parse(image);
  require(cubin && cubin->has_lines(), "nvcc has built the tests' cubin");
  return {image};
}

}  // namespace sprof::fuzz
