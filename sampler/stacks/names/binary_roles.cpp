#include "sampler/stacks/names/binary_roles.h"

#include <algorithm>
#include <map>
#include <set>

#include "sampler/stacks/names/method_tables.h"
#include "symbolizer/demangle.h"

namespace sprof::python {
namespace {

using symbolizer::Branch;
using symbolizer::ElfAddress;
using symbolizer::ElfFile;

constexpr std::string_view kEvalSymbol = "_PyEval_EvalFrameDefault";

struct Exports {
  ElfAddress eval;
  ElfAddress collect;
  bool initializes_python_module = false;
};

Exports read_exports(const ElfFile& file) {
  // No Python or extension has this many; libtorch does, and is spared the search.
  constexpr size_t kMaxSymbols = 40'000;
  Exports exports;
  const symbolizer::MappedSymbols symbols = file.symbols(".dynsym");
  if (symbols.size() > kMaxSymbols) return exports;
  for (size_t i = 0; const auto symbol = symbols.at(i); ++i) {
    if (symbol->st_shndx == SHN_UNDEF) continue;
    const std::string_view name = symbols.name_of(*symbol, kEvalSymbol.size() + 1);
    if (name == kEvalSymbol) exports.eval = ElfAddress(symbol->st_value);
    if (name == "PyGC_Collect") exports.collect = ElfAddress(symbol->st_value);
    exports.initializes_python_module |=
        name.starts_with("PyInit_") || name.starts_with("PyModExport_");
  }
  return exports;
}

// The collector's main function is the first large one on the way down from PyGC_Collect.
ElfAddress find_collector(symbolizer::Binary& binary, ElfAddress start) {
  constexpr uint64_t kLeastCollectorSize = 1000;
  constexpr int kMaxWrappers = 3;
  for (int depth = 0; depth < kMaxWrappers && start; ++depth) {
    std::vector<ElfAddress> callees = binary.targets(Branch::kCall, start);
    std::ranges::copy(binary.targets(Branch::kJump, start), std::back_inserter(callees));
    std::erase_if(callees, [&](ElfAddress callee) {
      return binary.is_plt(callee) || !binary.name_at(callee).empty();
    });
    if (callees.empty()) break;
    start = std::ranges::max(callees, {},
                             [&](ElfAddress callee) { return binary.function_size(callee); });
    if (binary.function_size(start) >= kLeastCollectorSize) return start;
  }
  return {};
}

std::string_view owner_of(std::string_view name) { return name.substr(0, name.rfind('.')); }

// Nothing in a stack tells through which of its owners it was called.
std::string name_shared_method(const std::string& first, const std::vector<std::string>& names) {
  const std::set<std::string> distinct(names.begin(), names.end());
  if (distinct.size() != 2) return first + " or another";
  return *distinct.begin() + " or " + *distinct.rbegin();
}

// A target with a symbol keeps it, unless that is only the C name of the method's own body.
bool may_be_body_of(std::string_view symbol, std::string_view method) {
  symbol = symbol.substr(0, symbol.find('.'));
  return symbol.empty() || symbol.ends_with("_impl") ||
         symbol == method.substr(method.rfind('.') + 1);
}

}  // namespace

BinaryRoles::BinaryRoles(symbolizer::Binary& binary) {
  const ElfFile* file = binary.file();
  const Exports exports = file != nullptr ? read_exports(*file) : Exports{};
  is_interpreter_ = static_cast<bool>(exports.eval);
  is_extension_ = exports.initializes_python_module && !is_interpreter_;
  if (is_interpreter_) {
    eval_ = exports.eval;
    unnamed_collector_ = find_collector(binary, exports.collect);
  }
  if (is_interpreter_ || is_extension_) name_methods(binary);
}

void BinaryRoles::name_methods(symbolizer::Binary& binary) {
  const ElfFile* file = binary.file();
  if (file == nullptr) return;
  std::map<ElfAddress, std::vector<std::string>> aliases;
  for (Method& method : find_methods(*file)) {
    aliases[method.function].push_back(std::move(method.name));
  }

  std::map<ElfAddress, std::vector<ElfAddress>> jumpers;
  for (const auto& [function, names] : aliases) {
    // Plain names before __dunder__ ones, then the shortest, then by the alphabet.
    const std::string& name = std::ranges::min(names, {}, [](const std::string& alias) {
      return std::tuple(alias.ends_with("__"), alias.size(), alias);
    });
    // A helper that several types share is better known by its own symbol.
    const bool shared = std::ranges::any_of(
        names, [&](const std::string& alias) { return owner_of(alias) != owner_of(name); });
    if (shared && !binary.name_at(function).empty()) continue;
    method_names_[function.value] = shared ? name_shared_method(name, names) : name;
    for (const ElfAddress target : binary.targets(Branch::kJump, function))
      jumpers[target].push_back(function);
  }
  // A method that ends in a jump leaves no frame of its own, so its target takes its name.
  for (const auto& [target, methods] : jumpers) {
    if (methods.size() != 1 || aliases.count(target) != 0 || binary.is_plt(target)) continue;
    std::string name = method_names_.at(methods.front().value);
    if (may_be_body_of(binary.name_at(target), name)) method_names_[target.value] = std::move(name);
  }
  for (const auto& [number, name] : method_names_) {
    const ElfAddress function(number);
    const std::string symbol = binary.name_at(function);
    if (!symbol.empty()) by_symbol_[symbolizer::without_clone_suffix(symbol)].push_back(function);
  }
}

bool BinaryRoles::is_eval(ElfAddress start, std::string_view symbol) const {
  return is_interpreter_ &&
         (symbol.starts_with(kEvalSymbol) || symbol.starts_with("_TAIL_CALL_") || start == eval_);
}

bool BinaryRoles::is_collector(ElfAddress start, std::string_view symbol) const {
  const std::string_view name = symbol.substr(0, symbol.find('.'));
  return is_interpreter_ &&
         (name.starts_with("gc_collect") || name == "_PyGC_Collect" || name == "collect" ||
          name == "collect_with_callback" || (start && start == unnamed_collector_));
}

std::string_view BinaryRoles::method_name(symbolizer::Binary& binary, ElfAddress start,
                                          const std::string& symbol) const {
  if (const auto found = method_names_.find(start.value); found != method_names_.end()) {
    return found->second;
  }
  const auto namesakes = by_symbol_.find(symbolizer::without_clone_suffix(symbol));
  if (namesakes == by_symbol_.end()) return {};
  for (const ElfAddress method : namesakes->second) {
    const std::string its_symbol = binary.name_at(method);
    // C++ overloads differ in their symbols, and static functions in their files.
    if (its_symbol != symbol &&
        binary.unit_of(method, its_symbol) == binary.unit_of(start, symbol)) {
      return method_names_.at(method.value);
    }
  }
  return {};
}

}  // namespace sprof::python
