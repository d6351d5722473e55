#include "symbolizer/address_space.h"
#include "symbolizer/demangle.h"
#include "symbolizer/perf_map.h"
#include "tests/unit/support.h"

namespace sprof::symbolizer {
namespace {

using namespace std::string_view_literals;

template <typename One, typename Other>
constexpr bool kMix = std::is_constructible_v<One, Other> || requires(One one, Other other) {
  one - other;
}
|| requires(One one, Other other) { one == other; };
static_assert(kMix<ElfAddress, ElfAddress> && !kMix<ElfAddress, RuntimeAddress> &&
              !kMix<ElfAddress, FileOffset> && !kMix<uint64_t, RuntimeAddress>);
static_assert(!std::is_convertible_v<uint64_t, ElfAddress>);

TEST_CASE("short names drop templates, parameters and clone suffixes", "[symbolizer]") {
  CHECK(short_name("_ZNSt6vectorIiSaIiEE9push_backERKi") == "std::vector::push_back");
  CHECK(short_name("_ZN2at6native12_GLOBAL__N_13addIfEEvPT_.cold") == "at::native::add");
  CHECK(short_name("_ZlsIiERSoS0_RK3BoxIT_E") == "operator<<");
  CHECK(short_name("_ZZNK3Net3runEiENKUlvE_clEv") == "Net::run::{lambda#1}::operator()");
  CHECK(short_name("save.constprop.0") == "save");
  CHECK(short_name("_Znot_mangled") == "_Znot_mangled");
  CHECK(full_name("_ZNSt6vectorIiSaIiEE9push_backERKi") ==
        "std::vector<int, std::allocator<int> >::push_back(int const&)");
}

TEST_CASE("a name that expands without bound is cut, or stays mangled", "[symbolizer]") {
  // Each parameter is a pair of the one before it.
  const auto doubling = [](size_t times) {
    std::string name = "_Z1f1PIiiE";
    for (const char last : "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"sv.substr(0, times)) {
      name += {'S', '_', 'I', 'S', last, '_', 'S', last, '_', 'E'};
    }
    return name;
  };

  CHECK(full_name(doubling(1)) == "f(P<int, int>, P<P<int, int>, P<int, int> >)");
  CHECK(full_name(doubling(12)).size() == 8192 + 3);
  CHECK(full_name(doubling(36)) == doubling(36));
  CHECK(short_name("_RNvB_1a") == "_RNvB_1a");
  CHECK(short_name("_RNvC5crate4main") == "crate::main");
}

TEST_CASE("calls are recognised from their last byte", "[symbolizer]") {
  const auto kind = [](std::string_view code) {
    return call_ending_at(text_bytes(code), 100).kind;
  };

  CHECK(call_ending_at(text_bytes("\xe8\xf6\xff\xff\xff"sv), 100).target == 90);
  CHECK(kind("\x90\xff\xd0") == Call::Kind::kIndirect);
  CHECK(kind("\xff\x54\x24\x08") == Call::Kind::kIndirect);
  CHECK(kind("\xff\x15\x01\x02\x03\x04") == Call::Kind::kIndirect);
  CHECK(kind("\xff\x14\xc5\x01\x02\x03\x04") == Call::Kind::kIndirect);
  CHECK(kind("\x90\xff\xe0") == Call::Kind::kNone);
  CHECK(kind("\xff\xd0\x90") == Call::Kind::kNone);
}

TEST_CASE("short jumps are followed as well as long ones", "[symbolizer]") {
  CHECK(possible_targets(Branch::kJump, text_bytes("\xe9\x10\0\0\0\xeb\xf0"sv), ElfAddress(100)) ==
        std::vector{ElfAddress(121), ElfAddress(91)});
}

TEST_CASE("the bytes of an operand are not taken for an instruction", "[symbolizer]") {
  // mov $0xe8, %eax; call .+0x15; lea 0x20(%rip), %rdi
  const Bytes code = text_bytes("\xb8\xe8\0\0\0\xe8\x10\0\0\0\x48\x8d\x3d\x20\0\0\0"sv);

  CHECK(possible_targets(Branch::kCall, code, ElfAddress(100)) == std::vector{ElfAddress(126)});
  CHECK(possible_constants(code, ElfAddress(100)) == std::vector{ElfAddress(149)});
}

TEST_CASE("a new mapping replaces those it overlaps", "[symbolizer]") {
  AddressSpace space;
  space.add({RuntimeAddress(100), RuntimeAddress(200), {1}, nullptr, 1});
  space.add({RuntimeAddress(300), RuntimeAddress(400), {2}, nullptr, 1});
  space.add({RuntimeAddress(150), RuntimeAddress(300), {3}, nullptr, 2});

  CHECK(space.find(RuntimeAddress(120)) == nullptr);
  CHECK(space.find(RuntimeAddress(299))->bias.bytes == 3);
  CHECK(space.find(RuntimeAddress(300))->bias.bytes == 2);
  space.keep_only(2);
  CHECK(space.find(RuntimeAddress(300)) == nullptr);
}

TEST_CASE("a perf map is followed as it grows", "[symbolizer]") {
  const test::ScratchFile file("1000 10 first one\r\nnonsense\n0x2000 0x20 seco");
  PerfMap map(file.path());

  map.refresh();
  CHECK(map.find(RuntimeAddress(0x100f))->name == "first one");
  CHECK(map.find(RuntimeAddress(0x1010)) == nullptr);
  CHECK(map.find(RuntimeAddress(0x2000)) == nullptr);
  REQUIRE(write_all(file.open_to_append().get(), "nd\n1008 4 newer\n") == 0);
  map.refresh();
  CHECK(map.find(RuntimeAddress(0x2000))->name == "second");
  CHECK(map.find(RuntimeAddress(0x1000)) == nullptr);
}

}  // namespace
}  // namespace sprof::symbolizer
