#include "sampler/cpython/class_reader.h"

#include <algorithm>

#include "base/hash.h"

namespace sprof::python {

std::span<const ClassName> ClassReader::read(Memory& memory, const Layout& layout,
                                             std::span<Instance> instances) noexcept {
  name_count_ = 0;
  for (size_t done = 0; done < instances.size(); done += kBatchSize) {
    read_batch(memory, layout,
               instances.subspan(done, std::min(kBatchSize, instances.size() - done)));
  }
  return {names_.data(), name_count_};
}

void ClassReader::read_batch(Memory& memory, const Layout& layout,
                             std::span<Instance> instances) noexcept {
  if (std::ranges::count(instances, 0U, &Instance::object) != 0) {
    std::array<MemoryRange, kBatchSize> slots;
    std::array<uint64_t, kBatchSize> objects;
    for (size_t i = 0; i < instances.size(); ++i) slots[i] = {instances[i].slot, 8};
    memory.gather_or_zero({slots.data(), instances.size()}, objects.data());
    for (size_t i = 0; i < instances.size(); ++i) {
      instances[i].object = objects[i] & ~Layout::kTagBits;
    }
  }
  read_names(memory, layout, instances, texts_.data());
  for (size_t i = 0; i < instances.size(); ++i) {
    Instance& instance = instances[i];
    if (c_string(bytes_of(texts_[i])) == "cell") {
      instance.object = memory.word(instance.object + layout.cell_contents());
      read_names(memory, layout, {&instance, 1}, &texts_[i]);
    }
    instance.class_identity = keep(texts_[i]);
  }
}

void ClassReader::read_names(Memory& memory, const Layout& layout,
                             std::span<const Instance> instances, Text* texts) noexcept {
  std::array<uint64_t, kBatchSize> pointers;
  std::array<MemoryRange, kBatchSize> ranges;
  const size_t count = instances.size();
  const auto follow = [&](uint32_t offset, size_t size, void* out) {
    for (size_t i = 0; i < count; ++i) ranges[i] = {pointers[i] + offset, size};
    memory.gather_or_zero({ranges.data(), count}, out);
  };
  std::ranges::transform(instances, pointers.begin(), &Instance::object);
  follow(layout.object_type, 8, pointers.data());
  follow(layout.type_name(), 8, pointers.data());
  follow(0, sizeof(Text), texts);
}

uint64_t ClassReader::keep(const Text& text) noexcept {
  const std::string_view name = c_string(bytes_of(text));
  if (name.empty() || std::ranges::find(text, '\0') == text.end()) return 0;
  const uint64_t identity = hash_bytes(text_bytes(name)) | 1;
  const std::span known(names_.data(), name_count_);
  if (std::ranges::find(known, identity, &ClassName::identity) == known.end()) {
    if (name_count_ == names_.size()) return 0;
    names_[name_count_++] = {identity, text};
  }
  return identity;
}

}  // namespace sprof::python
