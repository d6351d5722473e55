// cubin_lines CUBIN [LIBCUPTI]: prints sprof's lines for every instruction, and then CUPTI's.
// cubin_lines CUBIN --damage: reads damaged copies, and prints how many still had lines.

#include <cupti_pcsampling.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <random>

#include "base/files.h"
#include "symbolizer/cubin.h"
#include "symbolizer/elf_file.h"

namespace sprof::symbolizer {
namespace {

using Lookup = decltype(&cuptiGetSassToSourceCorrelation);
using Instruction = std::pair<std::string, uint64_t>;

std::vector<Instruction> instructions_of(const ElfFile& file) {
  constexpr uint64_t kInstructionBytes = 16;
  const Elf64_Shdr& table = *file.section(".symtab");
  const Bytes names = file.contents(file.sections()[table.sh_link]);
  std::vector<Instruction> all;
  for (size_t at = 0; const auto symbol = try_load<Elf64_Sym>(file.contents(table), at);
       at += sizeof(Elf64_Sym)) {
    const std::string_view name = c_string(slice(names, symbol->st_name));
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || name.starts_with('$')) continue;
    for (uint64_t offset = 0; offset < symbol->st_size; offset += kInstructionBytes) {
      all.emplace_back(name, offset);
    }
  }
  return all;
}

std::string ask_cupti(Lookup lookup, const std::string& image, const Instruction& instruction) {
  CUpti_GetSassToSourceCorrelationParams query{};
  query.size = CUpti_GetSassToSourceCorrelationParamsSize;
  query.cubin = image.data();
  query.cubinSize = image.size();
  query.functionName = instruction.first.c_str();
  query.pcOffset = instruction.second;
  if (lookup(&query) != CUPTI_SUCCESS) return "failed";
  if (query.fileName == nullptr) return {};
  std::string line = fmt::format("{}/{}:{}", query.dirName, query.fileName, query.lineNumber);
  std::free(query.fileName);
  std::free(query.dirName);
  return line;
}

void print_lines(const std::string& image, const Cubin& cubin, Lookup lookup) {
  for (const Instruction& instruction : instructions_of(*ElfFile::from_image(image))) {
    fmt::print("{}\t{}\t{}", instruction.first, instruction.second,
               lookup != nullptr ? ask_cupti(lookup, image, instruction) : "");
    for (const CubinLine& line : cubin.lines_at(instruction.first, instruction.second)) {
      fmt::print("\t{}@{}:{}", line.function, line.file, line.line);
    }
    fmt::print("\n");
  }
}

void read_damaged(const std::string& image) {
  constexpr int kCopies = 3000;
  const auto file = ElfFile::from_image(image);
  const std::vector<Instruction> instructions = instructions_of(*file);
  std::vector<std::pair<size_t, size_t>> targets = {
      {0, sizeof(Elf64_Ehdr)},
      {load<Elf64_Ehdr>(image.data()).e_shoff, file->sections().size_bytes()}};
  for (const char* name : {".debug_line", ".rela.debug_line", ".debug_str", ".symtab", ".strtab"}) {
    targets.emplace_back(file->section(name)->sh_offset, file->section(name)->sh_size);
  }
  std::mt19937 random(1);
  int with_lines = 0;
  for (int copy = 0; copy < kCopies; ++copy) {
    std::string damaged = image;
    const auto [start, size] = targets[copy % targets.size()];
    for (int bytes = 1 + copy % 5; bytes > 0; --bytes) {
      damaged[start + random() % size] = static_cast<char>(random() % 3 == 0 ? 0xff : random());
    }
    if (copy % 11 == 0) damaged.resize(random() % damaged.size());
    const auto cubin = Cubin::parse(std::move(damaged));
    size_t lines = 0;
    for (const auto& [function, offset] : instructions) {
      if (cubin) lines += cubin->lines_at(function, offset).size();
    }
    with_lines += lines > 0;
  }
  fmt::print("{} {}\n", with_lines, kCopies);
}

int run(const std::string& path, const std::string& option) {
  const std::string image = read_file(path).value_or("");
  const auto cubin = Cubin::parse(image);
  if (!cubin) {
    fmt::print(stderr, "{} is no cubin\n", path);
    return 1;
  }
  if (option == "--damage") {
    read_damaged(image);
    return 0;
  }
  void* lookup = nullptr;
  if (!option.empty()) {
    void* cupti = ::dlopen(option.c_str(), RTLD_NOW);
    lookup = cupti != nullptr ? ::dlsym(cupti, "cuptiGetSassToSourceCorrelation") : nullptr;
    if (lookup == nullptr) {
      fmt::print(stderr, "{}\n", ::dlerror());
      return 1;
    }
  }
  print_lines(image, *cubin, reinterpret_cast<Lookup>(lookup));
  return 0;
}

}  // namespace
}  // namespace sprof::symbolizer

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  return count < 2 ? 2 : sprof::symbolizer::run(arguments[1], count > 2 ? arguments[2] : "");
}
