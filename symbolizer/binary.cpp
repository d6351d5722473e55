#include "symbolizer/binary.h"

#include <algorithm>
#include <atomic>

#include "symbolizer/cold_parts.h"
#include "symbolizer/debug_file.h"

namespace sprof::symbolizer {
namespace {

uint64_t next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Binary::Tables::Tables(const ElfFile& file, const std::string& path)
    : debug_file(file.section(".symtab") == nullptr ? find_debug_file(file, path) : nullptr),
      symbols(debug_file && debug_file->section(".symtab") != nullptr ? *debug_file : file),
      ranges(file),
      rules(file) {}

Binary::Binary(std::string path, std::string build_id, std::unique_ptr<ElfFile> file)
    : path_(std::move(path)),
      build_id_(std::move(build_id)),
      serial_(next_serial()),
      file_(std::move(file)) {}

const ElfFile* Binary::file() {
  if (file_ && !file_->unchanged()) {
    tables_.reset();
    file_.reset();
  }
  touched_ = true;
  return file_.get();
}

Binary::Tables* Binary::tables() {
  if (file() != nullptr && !tables_) tables_ = std::make_unique<Tables>(*file_, path_);
  return tables_.get();
}

Site Binary::site(ElfAddress address) {
  const auto [entry, added] =
      site_index_.try_emplace(address.value, static_cast<uint32_t>(sites_.size()));
  if (added) sites_.push_back(look_up(address));
  return sites_[entry->second];
}

Site Binary::look_up(ElfAddress address) {
  Tables* const found = tables();
  if (found == nullptr) return {};
  Site site{found->rules.at(address)};
  if (const auto start = found->symbols.start_of(address)) {
    site.function = *start;
  } else if (const auto range = found->ranges.find(address)) {
    site.function = range->start;
  }
  if (site.function) site.function = whole_function(site.function);
  std::array<std::byte, kLongestCall> code;
  const Call call =
      call_ending_at(file_->read_at_address(address + 1 - code.size(), code), address.value + 1);
  site.call = call.kind;
  site.callee = ElfAddress(call.target);
  if (site.rule.has_empty_frame() && site.function && !is_plt(address) &&
      tables_miss_frame(site.function)) {
    site.rule = {};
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

ElfAddress Binary::whole_function(ElfAddress start) {
  const auto [entry, added] = wholes_.try_emplace(start.value, start);
  if (added && !is_plt(start)) {
    entry.value() =
        owner_of_cold_part({*file_, tables_->symbols, tables_->ranges, tables_->rules}, start)
            .value_or(start);
  }
  return entry->second;
}

// Hand-written assembly often opens a table and then does not say what it pushes.
bool Binary::tables_miss_frame(ElfAddress start) {
  std::array<std::byte, 96> buffer;
  Bytes code = file_->read_at_address(start, buffer);
  for (ElfAddress address = start;;) {
    const Instruction instruction = decode(code, address.value);
    if (instruction.flow != Instruction::Flow::kNext) return false;
    address = address + take(code, instruction.length).size();
    for (const Instruction::Move& move : instruction.moves) {
      if (move.kind == Instruction::Move::Kind::kCopy && move.reg == Registers::kSp) {
        return move.offset < 0 && tables_->rules.at(address).has_empty_frame();
      }
    }
  }
}

CodeReader Binary::code_reader() const {
  return [this](uint64_t number) {
    const ElfAddress address(number);
    return file_->is_code(address) ? file_->at(address) : Bytes{};
  };
}

Instruction Binary::instruction_at(ElfAddress address) const {
  return decode(file_->at(address), address.value);
}

UnwindRule Binary::follow_code(ElfAddress pc, bool after_call) {
  if (file() == nullptr) return {};
  const UnwindRule rule = follower_.rule_at(pc.value, after_call, code_reader());
  if (rule.kind != UnwindRule::Kind::kUnknown) return rule;
  // A function that never returns can still be followed from its start.
  const std::optional<FrameShape> shape = frame_shape(pc, after_call);
  return shape ? shape->rule() : rule;
}

std::optional<FrameShape> Binary::frame_shape(ElfAddress pc, bool after_call) {
  const ElfAddress address = pc - (after_call ? 1 : 0);
  if (const auto known = shapes_.find(address.value); known != shapes_.end()) return known->second;
  const ElfAddress start = site(address).function;
  Tables* const found = tables();
  if (!start || found == nullptr) return std::nullopt;
  const auto begins_code = [&](ElfAddress place) {
    return found->symbols.start_of(place) == place ||
           found->ranges.find(place).value_or(FunctionRange{}).start == place;
  };
  return shapes_[address.value] = find_frame_shape(start, address, code_reader(), begins_code);
}

ElfAddress Binary::call_slot(ElfAddress return_address) {
  constexpr uint64_t kCallThroughSlotLength = 6;
  const Site caller = site(return_address - 1);
  const bool is_direct = caller.call == Call::Kind::kDirect;
  if (caller.call == Call::Kind::kNone || (is_direct && !is_plt(caller.callee)) ||
      file() == nullptr) {
    return {};
  }
  ElfAddress address = is_direct ? caller.callee : return_address - kCallThroughSlotLength;
  Instruction instruction = instruction_at(address);
  if (is_direct && !instruction.has_effect()) {  // endbr64
    address = address + instruction.length;
    instruction = instruction_at(address);
  }
  return ElfAddress(instruction.slot);
}

bool Binary::is_plt(ElfAddress address) const {
  return file_ && std::ranges::any_of(std::array{".plt", ".plt.sec", ".plt.got"}, [&](auto name) {
           const Elf64_Shdr* section = file_->section(name);
           return section != nullptr && address.value - section->sh_addr < section->sh_size;
         });
}

std::string Binary::name_at(ElfAddress start) {
  const Tables* const found = tables();
  return found != nullptr ? found->symbols.name_at(start) : std::string();
}

std::string Binary::unit_of(ElfAddress start, const std::string& name) {
  Tables* const found = tables();
  return found != nullptr ? found->symbols.unit_of(start, name) : std::string();
}

uint64_t Binary::function_size(ElfAddress start) {
  const Tables* const found = tables();
  return found != nullptr ? found->ranges.find(start).value_or(FunctionRange{}).size : 0;
}

std::vector<ElfAddress> Binary::targets(Branch branch, ElfAddress start) {
  const Tables* const found = tables();
  const auto range = found != nullptr ? found->ranges.find(start) : std::nullopt;
  if (!range) return {};
  std::vector<ElfAddress> targets =
      possible_targets(branch, slice(file_->at(range->start), 0, range->size), range->start);
  std::erase_if(targets, [&](ElfAddress target) {
    if (target - range->start < range->size || !file_->is_code(target)) return true;
    const auto other = found->ranges.find(target);
    return !other || other->start != target;
  });
  std::ranges::sort(targets);
  targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
  return targets;
}

bool Binary::jumps_to(ElfAddress start, ElfAddress target) {
  const auto [entry, added] = jumps_.try_emplace({start.value, target.value});
  if (added) entry.value() = std::ranges::count(targets(Branch::kJump, start), target) != 0;
  return entry->second;
}

bool Binary::only_returns(ElfAddress start) {
  const auto [entry, added] = jumps_.try_emplace({start.value, 0}, true);
  if (!added) return !entry->second;
  const Tables* const found = tables();
  const auto range = found != nullptr ? found->ranges.find(start) : std::nullopt;
  if (!range || range->start != start) return false;
  for (ElfAddress address = start; address - start < range->size;) {
    using Flow = Instruction::Flow;
    const Instruction instruction = instruction_at(address);
    const bool jumps = instruction.flow == Flow::kJump || instruction.flow == Flow::kBranch;
    if (instruction.length == 0 || instruction.flow == Flow::kComputedJump ||
        (instruction.flow == Flow::kReturn && instruction.slot != 0) ||
        (jumps && instruction.target - start.value >= range->size)) {
      return false;
    }
    address = address + instruction.length;
  }
  entry.value() = false;
  return true;
}

void Binary::forget_sites() {
  site_index_ = {};
  sites_ = std::vector<Site>();
  shapes_ = {};
  wholes_ = {};
  jumps_ = {};
  follower_ = {};
}

void Binary::drop_resident_pages() {
  if (std::exchange(touched_, false) && file_) file_->drop_resident_pages();
}

}  // namespace sprof::symbolizer
