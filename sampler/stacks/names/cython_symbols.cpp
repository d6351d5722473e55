#include "sampler/stacks/names/cython_symbols.h"

#include <algorithm>
#include <cctype>

#include "base/files.h"
#include "base/text.h"
#include "symbolizer/demangle.h"

namespace sprof::python {
namespace {

using symbolizer::Binary;
using symbolizer::ElfAddress;
using symbolizer::ElfFile;

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kLongestName = 512;
constexpr uint64_t kLargestTable = 16 * kMiB;

bool is_dotted_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  });
}

// Empty if it is missing, or larger than any that Cython makes.
std::string_view text_of(const ElfFile& file, std::string_view section_name) {
  const Elf64_Shdr* section = file.section(section_name);
  return section != nullptr && section->sh_size <= kLargestTable ? as_text(file.contents(*section))
                                                                 : std::string_view();
}

// What follows `prefix` in each of a table's strings that has it.
std::vector<std::string_view> endings_after(std::string_view table, std::string_view prefix) {
  std::vector<std::string_view> endings;
  for (size_t at = 0; (at = table.find(prefix, at)) != std::string_view::npos;) {
    at += prefix.size();
    endings.push_back(c_string(text_bytes(table.substr(at, kLongestName))));
  }
  return endings;
}

std::string_view without_number(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(kDigits)));
}

// Removes a scope such as `4Grid_` from the front and returns its name, or nothing.
std::string_view take_scope(std::string_view& mangled) {
  const uint64_t length = leading_number(mangled);
  const std::string_view rest = without_number(mangled);
  if (length == 0 || rest.size() < 2 || length > rest.size() - 2 || rest[length] != '_') return {};
  mangled = rest.substr(length + 1);
  return rest.substr(0, length);
}

}  // namespace

std::optional<CythonSymbols> CythonSymbols::of(Binary& binary) {
  const ElfFile* file = binary.file();
  const std::string_view strings = file != nullptr ? text_of(*file, ".rodata") : "";
  if (!contains(strings, "cython_runtime")) return std::nullopt;
  std::string_view file_name = base_name(binary.path());
  const std::string own_name(take_until(file_name, '.'));

  // This is what a traceback calls the Python module's own code.
  CythonSymbols symbols;
  for (const std::string_view name : endings_after(strings, "init ")) {
    if (is_dotted_name(name) && name.substr(name.rfind('.') + 1) == own_name) {
      symbols.python_module_ = name;
    }
  }
  if (symbols.python_module_.empty()) return std::nullopt;
  for (std::string_view rest = symbols.python_module_; !rest.empty();) {
    const std::string_view part = take_until(rest, '.');
    symbols.mangled_python_module_.append(std::to_string(part.size())).append(part).append("_");
  }
  for (const std::string_view name : endings_after(strings, symbols.python_module_ + ".")) {
    if (is_dotted_name(name)) symbols.traceback_names_.emplace(name);
  }
  for (const char* extension : {".py", ".pyx"}) {
    const size_t at = strings.find(own_name + extension + '\0');
    if (at == std::string_view::npos) continue;
    symbols.source_name_ = c_string(text_bytes(strings.substr(strings.rfind('\0', at) + 1)));
  }
  return symbols;
}

std::optional<CythonFunction> CythonSymbols::by_symbol(Binary& binary,
                                                       const std::string& symbol) const {
  struct Prefix {
    std::string_view text;
    char kind;
    uint8_t wrapping;
  };
  // A `def` has a wrapper and a body. A `cpdef` has a C function too, and a `cdef` only that.
  constexpr Prefix kPrefixes[] = {{"__pyx_pw_", 'w', 2},
                                  {"__pyx_pf_", 'p', 1},
                                  {"__pyx_lambda_funcdef_", 'c', 1},
                                  {"__pyx_f_", 'c', 0},
                                  {"__pyx_gb_", 'g', 0}};
  const std::string plain = symbolizer::short_name(symbol);
  if (plain.starts_with("__pyx_pymod_exec_")) return CythonFunction{"<module>"};
  for (const Prefix& prefix : kPrefixes) {
    // What comes before it tells the versions of a function with fused types apart.
    const size_t at = plain.find(std::string(prefix.text) + mangled_python_module_);
    if (at == std::string::npos || (at != 0 && !plain.starts_with("__pyx_fuse_"))) continue;
    const std::string mangled =
        plain.substr(at + prefix.text.size() + mangled_python_module_.size());
    std::string name =
        prefix.kind == 'g' ? generator_name(binary, mangled) : unmangle(mangled, prefix.kind);
    if (!name.empty()) return CythonFunction{std::move(name), prefix.wrapping};
  }
  return std::nullopt;
}

// The scopes come first. A `def` then has a serial number, which can pass for a scope's length:
// `4calc_sum` is `calc_sum` or `calc.sum`.
std::string CythonSymbols::unmangle(std::string_view mangled, char kind) const {
  constexpr std::string_view kOnlyInScopes[] = {"lambda", "genexpr", "__get__", "__set__",
                                                "__del__"};
  constexpr std::string_view kLambdaBody = "__pyx_lambda_funcdef_";
  std::string scopes;
  std::string private_prefix;  // Python puts it before a class's private names.
  for (;;) {
    std::string_view rest = mangled;
    const std::string scope(take_scope(rest));
    if (scope.empty()) break;
    if (kind != 'c' && leading_number(rest) == 0 && !starts_with_any(rest, kOnlyInScopes)) {
      // A wrapper's number is never left out, and a body's is even.
      const bool is_number =
          kind == 'w' || traceback_names_.contains(scopes + std::string(without_number(mangled))) ||
          (!traceback_names_.contains(scopes + scope + "." + std::string(rest)) &&
           scope.size() % 2 == 0 && std::isupper(static_cast<unsigned char>(scope[0])) == 0);
      if (is_number) break;
    }
    scopes += scope + ".";
    private_prefix = "_" + scope;
    mangled = rest;
  }
  mangled = without_number(mangled);
  if (mangled.starts_with(kLambdaBody)) mangled.remove_prefix(kLambdaBody.size());
  if (mangled.starts_with(private_prefix + "__")) mangled.remove_prefix(private_prefix.size());
  return scopes.append(mangled);
}

// The body is called `generator`, and its number follows that of its function's wrapper.
std::string CythonSymbols::generator_name(Binary& binary, std::string_view mangled) const {
  const size_t word = mangled.rfind("generator");
  if (word == std::string_view::npos || word == 0) return {};
  const size_t number = mangled.find_last_not_of(kDigits, word - 1) + 1;
  const std::string scopes(mangled.substr(0, number));
  const std::string wrapper = scopes + std::to_string(leading_number(mangled.substr(number)) - 1);
  if (const ElfFile* file = binary.file()) {
    for (const std::string_view ending :
         endings_after(text_of(*file, ".strtab"), "__pyx_pw_" + mangled_python_module_ + wrapper)) {
      // C++ adds the types of the parameters.
      const std::string own(ending.substr(0, std::min(ending.find('.'), ending.find("P7_object"))));
      if (own.empty() || without_number(own) != own) continue;
      std::string name = unmangle(wrapper + own, 'w');
      if (name == unmangle(scopes + own, 'c')) return name;
    }
  }
  return unmangle(scopes + "genexpr", 'c');
}

std::optional<CythonFunction> CythonSymbols::by_code(Binary& binary, ElfAddress start) const {
  const std::string name = traceback_name(binary, start);
  if (name.empty()) return std::nullopt;
  const auto leads_to_namesake = [&](symbolizer::Branch branch) {
    return std::ranges::any_of(binary.targets(branch, start), [&](ElfAddress target) {
      return traceback_name(binary, target) == name;
    });
  };
  const bool wraps = leads_to_namesake(symbolizer::Branch::kCall);
  return CythonFunction{name, static_cast<uint8_t>(wraps ? 1 : 0)};
}

// Empty if there are several, as others were inlined.
std::string CythonSymbols::traceback_name(Binary& binary, ElfAddress start) const {
  const uint64_t size = binary.function_size(start);
  const ElfFile* file = binary.file();
  if (file == nullptr) return {};
  const std::string prefix = python_module_ + ".";
  std::string_view found;
  for (const ElfAddress address :
       symbolizer::possible_constants(slice(file->at(start), 0, size), start)) {
    std::string_view name = c_string(slice(file->at(address), 0, kLongestName));
    if (!name.starts_with(prefix) || name == base_name(source_name_)) continue;
    name.remove_prefix(prefix.size());
    if (!is_dotted_name(name)) continue;
    if (!found.empty() && name != found) return {};
    found = name;
  }
  return std::string(found);
}

}  // namespace sprof::python
