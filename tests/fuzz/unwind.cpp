// Arbitrary registers and stacks, unwound through the real tables of libc and libstdc++. A random
// word is never a return address, so the input names each word by what it points to.
#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "symbolizer/unwinder.h"
#include "tests/fuzz/fuzzer.h"

namespace sprof::fuzz {
namespace {

using namespace symbolizer;

constexpr uint64_t kStack = 0x7ff000000000;
constexpr uint64_t kGenerated = 0x600000000000;
constexpr uint64_t kBinarySize = 1ULL << 32;

struct Word {
  enum Kind : uint8_t { kReturn, kRoot, kSignal, kCode, kOnStack, kInGenerated, kNumber, kRun };
  uint32_t kind : 3;
  uint32_t value : 29;
};

class Libraries {
 public:
  Libraries() {
    add(reinterpret_cast<const void*>(&::gnu_get_libc_version), kBinarySize);
    add(reinterpret_cast<const void*>(&std::terminate), 2 * kBinarySize);
    space.add({RuntimeAddress(3 * kBinarySize),
               RuntimeAddress(4 * kBinarySize),
               {3 * kBinarySize},
               std::make_shared<Binary>("deleted.so", "", nullptr)});
    space.is_generated_code = [](RuntimeAddress address) {
      return address.value - kGenerated < kBinarySize;
    };
    require(!returns_.empty() && !roots_.empty() && !signals_.empty(), "libc has unwind tables");
  }

  [[nodiscard]] uint64_t address(Word word) const {
    const auto pick = [&](const std::vector<uint64_t>& list) {
      return list[word.value % list.size()];
    };
    const std::array<uint64_t, 8> choices = {
        pick(returns_),
        pick(roots_),
        pick(signals_),
        kBinarySize * (1 + word.value % 3) + word.value / 3 % (2 * kMiB),
        kStack + word.value % (64 * kKiB),
        kGenerated + word.value,
        -uint64_t{word.value},
        0};
    return choices[word.kind];
  }

  // In the recorder, BinaryCache sees to this.
  void forget_sites() const {
    for (const auto& binary : binaries_) {
      if (binary->cached_sites() > 100'000) binary->forget_sites();
    }
  }

  AddressSpace space;

 private:
  void add(const void* function, uint64_t bias) {
    Dl_info library{};
    require(::dladdr(function, &library) != 0, "the library is loaded");
    const auto binary = binaries_.emplace_back(
        std::make_shared<Binary>(library.dli_fname, "", ElfFile::open(library.dli_fname)));
    space.add({RuntimeAddress(bias), RuntimeAddress(bias + kBinarySize), {bias}, binary});
    const Elf64_Shdr& text = *binary->file()->section(".text");
    const Bytes code = binary->file()->contents(text);
    for (uint64_t at = 8; at + 9 < code.size(); ++at) {
      const bool follows_call = code[at - 5] == std::byte{0xe8} || code[at - 2] == std::byte{0xff};
      const bool returns_from_signal = as_text(code.subspan(at)).starts_with("\x48\xc7\xc0\x0f");
      if (!follows_call && !returns_from_signal) continue;
      const UnwindRule::Kind kind = binary->site(ElfAddress(text.sh_addr + at - 1)).rule.kind;
      auto& list = kind == UnwindRule::Kind::kSignalFrame ? signals_ : returns_;
      (kind == UnwindRule::Kind::kRoot ? roots_ : list).push_back(bias + text.sh_addr + at);
    }
  }

  std::vector<std::shared_ptr<Binary>> binaries_;
  std::vector<uint64_t> returns_, roots_, signals_;
};

}  // namespace

void run(Bytes input) {
  constexpr size_t kMostWords = 32 * kKiB;
  static const Libraries libraries;
  Registers registers;
  for (uint64_t& value : registers.values) value = libraries.address(take_value<Word>(input));
  std::vector<uint64_t> stack;
  while (!input.empty() && stack.size() < kMostWords) {
    const auto word = take_value<Word>(input);
    if (word.kind != Word::kRun || stack.empty()) {
      stack.push_back(libraries.address(word));
      continue;
    }
    // The last few words again and again, as in recursion.
    const size_t stride = 1 + word.value % std::min<size_t>(stack.size(), 16);
    for (size_t i = word.value / 16 % 8192; i != 0; --i)
      stack.push_back(stack[stack.size() - stride]);
  }
  stack.shrink_to_fit();

  std::vector<NativeFrame> frames;
  const bool is_whole =
      unwind(libraries.space, registers, {kStack, std::as_bytes(std::span(stack))}, frames);
  require(!frames.empty() && frames.front().address.value == registers.pc(), "the leaf is the pc");
  require(frames.size() <= 12'000, "the depth is bounded");
  const NativeFrame& last = frames.back();
  require(!is_whole ||
              (last.mapping != nullptr &&
               last.mapping->binary->site(last.elf_address()).rule.kind == UnwindRule::Kind::kRoot),
          "a whole stack ends in a root");
  libraries.forget_sites();
}

std::vector<std::string> make_seeds() {
  std::vector<std::string> seeds;
  for (const Word::Kind leaf : {Word::kReturn, Word::kCode, Word::kInGenerated, Word::kSignal}) {
    std::string seed;
    for (uint32_t i = 0; i < Registers::kPc; ++i) {
      seed += text_of(Word{Word::kOnStack, i == Registers::kFp ? 16U : 0});
    }
    seed += text_of(Word{leaf, 999'999});
    for (uint32_t i = 0; i < 40; ++i) {
      seed += text_of(Word{Word::kOnStack, 16 * i + 32}, Word{Word::kReturn, 997 * i});
    }
    seeds.push_back(seed + text_of(Word{Word::kRoot, 0}, Word{Word::kRun, 16 * 64}));
  }
  return seeds;
}

}  // namespace sprof::fuzz
