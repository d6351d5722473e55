#include "symbolizer/demangle.h"

// Otherwise libiberty declares basename in a way that conflicts with glibc.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <array>
#include <cctype>
#include <csetjmp>
#include <string_view>

#include "base/text.h"

namespace sprof::symbolizer {
namespace {

constexpr size_t kLongestName = 8192;
// A name refers back to its own parts, so a few hundred bytes can stand for gigabytes.
constexpr size_t kLongestExpansion = 1 << 20;

struct Expansion {
  std::string text;
  std::jmp_buf too_long;
};

// libiberty has no other way to stop. It holds nothing on the heap while it calls back, but for
// one identifier of Rust's.
void append_part(const char* part, size_t size, void* opaque) {
  auto& expansion = *static_cast<Expansion*>(opaque);
  if (expansion.text.size() + size > kLongestExpansion) std::longjmp(expansion.too_long, 1);
  expansion.text.append(part, size);
}

bool expand(const char* symbol, int options, Expansion& expansion) {
  if (setjmp(expansion.too_long) != 0) return false;
  // Rust's older names are valid C++ names too.
  if (rust_demangle_callback(symbol, options, append_part, &expansion) != 0) return true;
  expansion.text.clear();
  return cplus_demangle_v3_callback(symbol, options, append_part, &expansion) != 0;
}

std::string demangle(const std::string& symbol, int options) {
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return symbol;
  // The default limit refuses the long names that templates produce. For C++, recursion is still
  // bounded by the name's length. A name of Rust's can refer to itself.
  if (symbol.starts_with("_Z") && symbol.size() <= kLongestName) options |= DMGL_NO_RECURSE_LIMIT;
  Expansion expansion{};
  return expand(symbol.c_str(), options, expansion) ? expansion.text : symbol;
}

// Nobody reads further, and reports keep and search every name.
std::string cut_to_length(std::string name) {
  return name.size() <= kLongestName ? std::move(name) : name.substr(0, kLongestName) + "...";
}

// The length of "operator<<" or the like at the start of `text`, whose brackets open nothing.
size_t operator_length(std::string_view text) {
  constexpr std::string_view kKeyword = "operator";
  if (!text.starts_with(kKeyword)) return 0;
  text.remove_prefix(kKeyword.size());
  for (const std::string_view sign :
       {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"}) {
    if (text.starts_with(sign)) return kKeyword.size() + sign.size();
  }
  return 0;
}

std::string without_brackets(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string kept;
  int depth = 0;
  while (!name.empty()) {
    size_t length = 1;
    if (const size_t sign = operator_length(name)) {
      length = sign;
      if (depth == 0) kept += name.substr(0, sign);
    } else if (name.starts_with(kAnonymous)) {
      length = kAnonymous.size();
    } else if (depth == 0 && (name.starts_with(" const::") || name.starts_with(" <"))) {
      length = name.starts_with(" <") ? 1 : 6;
    } else if (name.starts_with("[abi:")) {
      length = std::min(name.find(']'), name.size() - 1) + 1;
    } else if (name.front() == '<' || name.front() == '(') {
      ++depth;
    } else if (name.front() == '>' || name.front() == ')') {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0) {
      kept += name.front();
    }
    name.remove_prefix(length);
  }
  return kept;
}

}  // namespace

std::string without_clone_suffix(const std::string& symbol) {
  size_t end = symbol.size();
  for (const char* suffix : {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.",
                             ".localalias", "._omp_fn.", ".warm", ".specialized.", ".argprom"}) {
    end = std::min(end, symbol.find(suffix, 1));
  }
  return symbol.substr(0, end);
}

bool is_private_to_its_file(std::string_view mangled) {
  if (!mangled.starts_with("_Z")) return false;
  mangled.remove_prefix(std::min(mangled.size(), mangled.find_first_not_of("_ZNK")));
  for (bool is_private = false;;) {
    if (mangled.starts_with('L')) {
      is_private = true;
      mangled.remove_prefix(1);
    }
    const uint64_t length = leading_number(mangled);
    const size_t digits = mangled.find_first_not_of("0123456789");
    if (length == 0 || digits >= mangled.size() || length > mangled.size() - digits) {
      return is_private && !mangled.starts_with('I');
    }
    is_private |= mangled.substr(digits).starts_with("_GLOBAL__N");
    mangled.remove_prefix(digits + length);
  }
}

std::string full_name(const std::string& symbol) {
  return cut_to_length(demangle(symbol, DMGL_PARAMS | DMGL_ANSI));
}

std::string short_name(const std::string& symbol) {
  const std::string plain = without_clone_suffix(symbol);
  std::string name = demangle(plain, DMGL_RET_DROP);
  // Rust's `<Type as Trait>::method` has its meaning inside the brackets.
  if (name == plain || name.starts_with('<')) return cut_to_length(name);
  const std::string shortened = without_brackets(name);
  return cut_to_length(shortened.empty() ? name : shortened);
}

}  // namespace sprof::symbolizer
