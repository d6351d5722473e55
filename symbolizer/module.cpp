#include "symbolizer/module.h"

#include <algorithm>
#include <atomic>

#include "symbolizer/debug_file.h"

namespace sprof::symbolizer {
namespace {

uint64_t next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Module::Tables::Tables(const ElfFile& file, const std::string& path)
    : debug_file(file.section(".symtab") == nullptr ? find_debug_file(file, path) : nullptr),
      symbols(debug_file && debug_file->section(".symtab") != nullptr ? *debug_file : file),
      ranges(file),
      rules(file) {}

Module::Module(std::string path, std::string build_id, std::unique_ptr<ElfFile> file)
    : path_(std::move(path)),
      build_id_(std::move(build_id)),
      serial_(next_serial()),
      file_(std::move(file)) {}

const ElfFile* Module::file() {
  if (file_ && !file_->unchanged()) {
    tables_.reset();
    file_.reset();
  }
  touched_ = true;
  return file_.get();
}

Module::Tables* Module::tables() {
  if (file() != nullptr && !tables_) tables_ = std::make_unique<Tables>(*file_, path_);
  return tables_.get();
}

Site Module::site(uint64_t address) {
  const auto [entry, added] =
      site_index_.try_emplace(address, static_cast<uint32_t>(sites_.size()));
  if (added) sites_.push_back(look_up(address));
  return sites_[entry->second];
}

Site Module::look_up(uint64_t address) {
  Tables* const found = tables();
  if (found == nullptr) return {};
  Site site{found->rules.at(address)};
  if (const auto start = found->symbols.start_of(address)) {
    site.function = *start;
  } else if (const auto range = found->ranges.find(address)) {
    site.function = range->start;
  }
  // The loader's entry code has no unwind rules.
  constexpr uint64_t kEntryCodeSize = 96;
  if (site.rule.kind == UnwindRule::Kind::kUnknown && file_->section(".interp") == nullptr &&
      file_->section(".init") == nullptr && address - file_->entry() < kEntryCodeSize) {
    site.rule.kind = UnwindRule::Kind::kRoot;
    site.function = file_->entry();
  }
  return site;
}

Call Module::call_before(uint64_t return_address) {
  const auto [entry, added] = calls_.try_emplace(return_address);
  if (added && file() != nullptr) {
    entry.value() = call_ending_at(slice(file_->at(return_address - kLongestCall), 0, kLongestCall),
                                   return_address);
  }
  return entry->second;
}

bool Module::is_plt(uint64_t address) const {
  return file_ && std::ranges::any_of(std::array{".plt", ".plt.sec", ".plt.got"}, [&](auto name) {
           const Elf64_Shdr* section = file_->section(name);
           return section != nullptr && address - section->sh_addr < section->sh_size;
         });
}

std::string Module::name_at(uint64_t start) {
  const Tables* const found = tables();
  return found != nullptr ? found->symbols.name_at(start) : std::string();
}

uint64_t Module::function_size(uint64_t start) {
  const Tables* const found = tables();
  return found != nullptr ? found->ranges.find(start).value_or(FunctionRange{}).size : 0;
}

std::vector<uint64_t> Module::targets(Branch branch, uint64_t start) {
  const Tables* const found = tables();
  const auto range = found != nullptr ? found->ranges.find(start) : std::nullopt;
  if (!range) return {};
  std::vector<uint64_t> targets =
      possible_targets(branch, slice(file_->at(range->start), 0, range->size), range->start);
  std::erase_if(targets, [&](uint64_t target) {
    if (target - range->start < range->size || !file_->is_code(target)) return true;
    const auto other = found->ranges.find(target);
    return !other || other->start != target;
  });
  std::ranges::sort(targets);
  targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
  return targets;
}

void Module::forget_sites() {
  site_index_ = {};
  sites_ = std::vector<Site>();
  calls_ = {};
}

void Module::drop_resident_pages() {
  if (std::exchange(touched_, false) && file_) file_->drop_resident_pages();
}

}  // namespace sprof::symbolizer
