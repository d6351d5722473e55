#include "report/output/exports/pprof.h"

#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "base/safe_text.h"
#include "report/analysis/quality.h"
#include "report/naming/naming.h"
#include "report/output/exports/gzip_writer.h"

namespace sprof::report {
namespace {

using protozero::pbf_writer;

// The field numbers of pprof's profile.proto.
namespace profile_field {
enum : uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
};
}
namespace sample_field {
enum : uint32_t { kLocations = 1, kValues = 2, kLabel = 3 };
}
namespace mapping_field {
enum : uint32_t { kId = 1, kFile = 5, kHasFunctions = 7, kHasFiles = 8, kHasLines = 9 };
}
namespace location_field {
enum : uint32_t { kId = 1, kMapping = 2, kLine = 4 };
}
namespace line_field {
enum : uint32_t { kFunction = 1, kLine = 2 };
}
namespace function_field {
enum : uint32_t { kId = 1, kName = 2, kFile = 4 };
}

class PprofWriter {
 public:
  PprofWriter(std::ostream& out, const Selection& selection)
      : out_(out),
        selection_(selection),
        profile_(selection.profile()),
        gzip_([&out](std::string_view bytes) { out << bytes; }),
        has_location_(profile_.frames.size()) {}

  void write() {
    write_header();
    selection_.for_each([&](std::span<const uint32_t> stack, const Entry& entry) {
      if (out_) write_sample(stack, entry);
    });
    flush();
    gzip_.finish();
  }

 private:
  // A message's fields may come in any order, so each table grows as its entries are first needed.
  // Nothing may be added to one while another field is open.
  uint64_t string_id(std::string_view text) {
    const auto [entry, added] = strings_.try_emplace(printable(text), strings_.size());
    if (added) message_.add_string(profile_field::kString, entry->first);
    return entry->second;
  }

  // ValueType and Label both start with two strings.
  static void add_pair(pbf_writer& parent, uint32_t field, std::pair<uint64_t, uint64_t> strings) {
    pbf_writer pair(parent, field);
    pair.add_uint64(1, strings.first);
    pair.add_uint64(2, strings.second);
  }

  void add_type(uint32_t field, std::string_view name, std::string_view unit) {
    add_pair(message_, field, {string_id(name), string_id(unit)});
  }

  // Memory goes by the names that pprof's flags know.
  [[nodiscard]] std::string type_name(Metric metric) const {
    if (metric == Metric::kMemory) return "inuse_space";
    if (metric == Metric::kGpuMemory) return "gpu_inuse_space";
    return metric == Metric::kAllocated ? "alloc_space" : metric_name(metric, profile_);
  }

  void write_header() {
    const recording::Session& session = profile_.session();
    string_id("");
    add_type(profile_field::kSampleType, "samples", "count");
    for (const MetricRow& row : kMetricRows) {
      const bool has_bytes = row.is_memory() && selection_.unfiltered_total().of(row.metric) != 0;
      if (row.metric != selection_.metric() && !has_bytes && !(row.is_offered && row.is_time()))
        continue;
      metrics_.push_back(row.metric);
      add_type(profile_field::kSampleType, type_name(row.metric), row.unit.name);
    }
    message_.add_uint64(profile_field::kDefaultSampleType,
                        string_id(type_name(selection_.metric())));
    add_type(profile_field::kPeriodType, "cpu", "nanoseconds");
    message_.add_uint64(profile_field::kPeriod, session.period_ns);
    message_.add_uint64(profile_field::kTimeNanos, session.start_unix_ns + profile_.from_ns);
    message_.add_uint64(profile_field::kDurationNanos, profile_.to_ns - profile_.from_ns);
    message_.add_uint64(profile_field::kComment, string_id(command_line(session.command)));
    for (const std::string& warning : list_warnings(selection_)) {
      message_.add_uint64(profile_field::kComment, string_id(warning));
    }
    // The first mapping is taken for the program.
    mapping_id(session.command.empty() ? "" : session.command.front());
  }

  uint64_t mapping_id(const std::string& file) {
    const auto [entry, added] = mappings_.try_emplace(file, mappings_.size() + 1);
    if (!added) return entry->second;
    const uint64_t name = string_id(file);
    pbf_writer mapping(message_, profile_field::kMapping);
    mapping.add_uint64(mapping_field::kId, entry->second);
    mapping.add_uint64(mapping_field::kFile, name);
    // Otherwise pprof would look for the file, to find names by addresses that are not there.
    mapping.add_bool(mapping_field::kHasFunctions, true);
    mapping.add_bool(mapping_field::kHasFiles, true);
    mapping.add_bool(mapping_field::kHasLines, true);
    return entry->second;
  }

  // There is no system name, as pprof would then cut <module> down as if it were a template.
  uint64_t function_id(uint32_t frame) {
    const auto [entry, added] = functions_.try_emplace(
        std::pair(profile_.frames[frame].function, profile_.frames[frame].native_source),
        functions_.size() + 1);
    if (!added) return entry->second;
    const uint64_t name = string_id(profile_.function_of(frame).marked_name());
    const uint64_t file = string_id(source_file(profile_, frame));
    pbf_writer function(message_, profile_field::kFunction);
    function.add_uint64(function_field::kId, entry->second);
    function.add_uint64(function_field::kName, name);
    function.add_uint64(function_field::kFile, file);
    return entry->second;
  }

  uint64_t location_id(uint32_t frame) {
    if (has_location_[frame]) return frame + 1;
    has_location_[frame] = true;
    const Function& described = profile_.function_of(frame);
    const bool in_library = !described.has_own_source() && !described.file.empty();
    const uint64_t mapping = in_library ? mapping_id(described.file) : 1;
    const uint64_t function = function_id(frame);
    pbf_writer location(message_, profile_field::kLocation);
    location.add_uint64(location_field::kId, frame + 1);
    location.add_uint64(location_field::kMapping, mapping);
    pbf_writer line(location, location_field::kLine);
    line.add_uint64(line_field::kFunction, function);
    line.add_uint64(line_field::kLine, profile_.frames[frame].line);
    return frame + 1;
  }

  // Numbers are strings too, since pprof would drop rank 0.
  std::vector<std::pair<uint64_t, uint64_t>> labels_of(const Entry& entry) {
    const Thread& thread = profile_.threads[entry.thread];
    const recording::Process& process = profile_.processes[thread.process];
    std::vector<std::pair<uint64_t, uint64_t>> labels;
    const auto add = [&](std::string_view key, const std::string& value) {
      if (!value.empty()) labels.emplace_back(string_id(key), string_id(value));
    };
    add("thread", thread.name);
    add("tid", std::to_string(thread.tid));
    add("process", command_line(process.command));
    add("pid", std::to_string(process.pid));
    add("rank", process.rank);
    add("region", profile_.regions[entry.region]);
    return labels;
  }

  // What rounding takes from one stack goes to the next.
  uint64_t count_samples(const Entry& entry) {
    const uint32_t recording = profile_.recording_of[profile_.threads[entry.thread].process];
    const uint64_t period_ns = profile_.recordings[recording].session.period_ns;
    if (period_ns == 0) return 0;
    carried_ns_ += entry.weights.cpu_ns;
    return std::exchange(carried_ns_, carried_ns_ % period_ns) / period_ns;
  }

  void write_sample(std::span<const uint32_t> stack, const Entry& entry) {
    std::vector<uint64_t> locations;
    for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
      locations.push_back(location_id(*frame));
    }
    std::vector<uint64_t> values = {count_samples(entry)};
    for (const Metric metric : metrics_) values.push_back(entry.weights.of(metric));
    const auto labels = labels_of(entry);
    {
      pbf_writer sample(message_, profile_field::kSample);
      sample.add_packed_uint64(sample_field::kLocations, locations.begin(), locations.end());
      sample.add_packed_uint64(sample_field::kValues, values.begin(), values.end());
      for (const auto& label : labels) add_pair(sample, sample_field::kLabel, label);
    }
    flush();
  }

  void flush() {
    gzip_.write(buffer_);
    buffer_.clear();
  }

  std::ostream& out_;
  const Selection& selection_;
  const Profile& profile_;
  GzipWriter gzip_;
  std::string buffer_;
  pbf_writer message_{buffer_};
  std::vector<Metric> metrics_;
  uint64_t carried_ns_ = 0;
  std::unordered_map<std::string, uint64_t> strings_;
  std::unordered_map<std::string, uint64_t> mappings_;
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> functions_;
  std::vector<bool> has_location_;  // By frame.
};

}  // namespace

void write_pprof(std::ostream& out, const Selection& selection) {
  PprofWriter(out, selection).write();
}

}  // namespace sprof::report
