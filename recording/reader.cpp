#include "recording/reader.h"

#include <algorithm>

#include "base/clock.h"
#include "base/units.h"
#include "recording/format.h"
#include "recording/markers.h"
#include "recording/metadata_codec.h"

namespace sprof::recording {
namespace {

const Function kDamagedFunction{FunctionKind::kMarker, std::string(marker::kDamaged)};

// Grows a table to hold `id`. The entries in between were lost, and get the value `missing`.
template <typename Entry>
Entry& entry_at(std::vector<Entry>& table, uint64_t id, const Entry& missing = {}) {
  if (id == 0 || id >= kMaxTableEntries) throw protozero::invalid_length_exception();
  if (id >= table.size()) table.resize(id + 1, missing);
  return table[id];
}

// The numeric fields of a record, indexed by field number. Absent ones are zero.
template <size_t kLastField>
std::array<uint64_t, kLastField + 1> read_numbers(protozero::pbf_reader record) {
  std::array<uint64_t, kLastField + 1> numbers{};
  while (record.next()) {
    if (record.wire_type() == protozero::pbf_wire_type::varint && record.tag() <= kLastField) {
      numbers[record.tag()] = record.get_uint64();
    } else {
      record.skip();
    }
  }
  return numbers;
}

}  // namespace

Reader::Reader(const std::string& path) : chunks_(path) {
  summary_.path = path;
  summary_.format_version = chunks_.version();
  begin_segment(0);
}

void Reader::read(Visitor& visitor, const std::function<void(double)>& on_read) {
  while (const std::optional<Chunk> chunk = chunks_.next()) {
    if (chunk->segment != segment_.number) {
      if (segment_.number == 0) starts_late_ = chunk->segment > 1 && chunks_.damage().places == 0;
      begin_segment(chunk->segment);
      visitor.on_segment();
    }
    time_us_ = 0;
    try {
      read_records(chunk->records, visitor);
    } catch (const protozero::exception&) {
      ++malformed_.places;
      malformed_.bytes += chunk->records.size();
    }
    if (on_read) on_read(ratio(chunks_.offset(), chunks_.file_size()));
  }
  summary_.file_size = chunks_.file_size();
  summary_.damage = chunks_.damage();
  summary_.damage.places += malformed_.places;
  summary_.damage.bytes += malformed_.bytes;
}

void Reader::begin_segment(uint32_t number) {
  segment_.number = number;
  segment_.functions.assign(1, kDamagedFunction);
  segment_.frames.assign(1, {});
  segment_.stacks.assign(1, {});
  strings_.assign(1, {});
}

void Reader::read_records(const std::string& records, Visitor& visitor) {
  protozero::pbf_reader chunk(records);
  while (chunk.next()) {
    switch (chunk.tag_and_type()) {
      case bytes_field(field::record::kSample):
        read_sample(chunk.get_message(), visitor);
        break;
      case bytes_field(field::record::kStack):
        read_stack(chunk.get_message());
        break;
      case bytes_field(field::record::kFrame):
        read_frame(chunk.get_message());
        break;
      case bytes_field(field::record::kFunction):
        read_function(chunk.get_message());
        break;
      case bytes_field(field::record::kString):
        read_string(chunk.get_message());
        break;
      case bytes_field(field::record::kThread):
        visitor.on_thread(decode_thread(chunk.get_message()));
        break;
      case bytes_field(field::record::kProcess):
        visitor.on_process(decode_process(chunk.get_message()));
        break;
      case bytes_field(field::record::kResources):
        visitor.on_resources(decode_resources(chunk.get_message()));
        break;
      case bytes_field(field::record::kDevice):
        visitor.on_device(decode_device(chunk.get_message()));
        break;
      case bytes_field(field::record::kProgress):
        visitor.on_progress(decode_progress(chunk.get_message()));
        break;
      case bytes_field(field::record::kSession):
        summary_.session = decode_session(chunk.get_message());
        break;
      case bytes_field(field::record::kStatistics):
        summary_.statistics = decode_statistics(chunk.get_message());
        break;
      case bytes_field(field::record::kEnding):
        summary_.ending = decode_ending(chunk.get_message());
        break;
      case bytes_field(field::record::kNotice):
        if (std::string text = chunk.get_string();
            std::ranges::count(summary_.notices, text) == 0) {
          summary_.notices.push_back(std::move(text));
        }
        break;
      default:
        chunk.skip();
    }
  }
}

const std::string& Reader::string_at(uint64_t id) const {
  return id < strings_.size() ? strings_[id] : kDamagedFunction.name;
}

void Reader::read_string(protozero::pbf_reader record) {
  const uint64_t id = read_numbers<field::string::kId>(record)[field::string::kId];
  if (record.next(field::string::kText, protozero::pbf_wire_type::length_delimited)) {
    entry_at(strings_, id, kDamagedFunction.name) = record.get_string();
  }
}

void Reader::read_function(protozero::pbf_reader record) {
  const auto numbers = read_numbers<field::function::kStart>(record);
  const auto text = [&](uint32_t number) { return string_at(numbers[number]); };
  entry_at(segment_.functions, numbers[field::function::kId], kDamagedFunction) = {
      static_cast<FunctionKind>(numbers[field::function::kKind]), text(field::function::kName),
      text(field::function::kFile), text(field::function::kBuildId),
      numbers[field::function::kStart]};
}

void Reader::read_frame(protozero::pbf_reader record) {
  const auto numbers = read_numbers<field::frame::kPosition>(record);
  const uint64_t function = numbers[field::frame::kFunction];
  entry_at(segment_.frames, numbers[field::frame::kId]) = {
      function < segment_.functions.size() ? static_cast<uint32_t>(function) : 0,
      numbers[field::frame::kPosition]};
}

void Reader::read_stack(protozero::pbf_reader record) {
  const auto numbers = read_numbers<field::stack::kParent>(record);
  uint64_t id = numbers[field::stack::kFirstId];
  uint64_t parent = numbers[field::stack::kParent];
  if (parent >= id) throw protozero::invalid_length_exception();
  if (!record.next(field::stack::kFrames, protozero::pbf_wire_type::length_delimited)) return;
  for (const uint32_t frame : record.get_packed_uint32()) {
    entry_at(segment_.stacks, id) = {static_cast<uint32_t>(parent),
                                     frame < segment_.frames.size() ? frame : 0};
    parent = id++;
  }
}

void Reader::read_sample(protozero::pbf_reader record, Visitor& visitor) {
  const auto numbers = read_numbers<field::sample::kSpanNs>(record);
  time_us_ +=
      static_cast<uint64_t>(protozero::decode_zigzag64(numbers[field::sample::kTimeDeltaUs]));
  const uint64_t stack = numbers[field::sample::kStack];
  if (stack >= segment_.stacks.size()) entry_at(segment_.stacks, stack);
  if (starts_late_ && !summary_.kept_from_ns) summary_.kept_from_ns = time_us_ * kNsPerUs;
  visitor.on_sample(
      {time_us_ * kNsPerUs, static_cast<uint32_t>(numbers[field::sample::kThread]),
       static_cast<SampleKind>(numbers[field::sample::kKind]), numbers[field::sample::kWeight],
       protozero::decode_zigzag64(numbers[field::sample::kWallExcess]),
       numbers[field::sample::kHoldsGil] != 0, string_at(numbers[field::sample::kRegion]),
       static_cast<uint32_t>(numbers[field::sample::kDevice]), numbers[field::sample::kCalls],
       numbers[field::sample::kDurationNs], numbers[field::sample::kSpanNs]},
      static_cast<uint32_t>(stack), segment_);
}

}  // namespace sprof::recording
