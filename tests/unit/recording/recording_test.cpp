#include <protozero/pbf_writer.hpp>

#include "base/text.h"
#include "recording/format.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "tests/unit/support.h"

namespace sprof::recording {
namespace {

using test::ScratchFile;

struct Contents final : Visitor {
  void on_segment() override { ++segments; }
  void on_sample(const Sample& sample, uint32_t stack, const Segment& segment) override {
    std::string text;
    for (; stack != 0; stack = segment.stacks[stack].parent) {
      const Segment::Frame& frame = segment.frames[segment.stacks[stack].frame];
      text.insert(
          0, segment.functions[frame.function].name + ":" + std::to_string(frame.position) + " ");
    }
    stacks.push_back(text);
    samples.push_back(sample);
  }
  void on_thread(const Thread& thread) override { thread_names.push_back(thread.name); }

  int segments = 0;
  std::vector<std::string> stacks;
  std::vector<Sample> samples;
  std::vector<std::string> thread_names;
  Summary summary;
};

Contents read(const std::string& bytes) {
  const ScratchFile file(bytes);
  Contents contents;
  Reader reader(file.path());
  reader.read(contents);
  contents.summary = reader.summary();
  return contents;
}

// One sample a chunk, each with a line of its own.
std::string write(uint64_t sample_count, std::vector<size_t>* chunk_ends = nullptr) {
  const ScratchFile file;
  Session session;
  session.command = {"python", "train.py"};
  Writer writer(file.open_to_append(), session);
  const Symbol outer({FunctionKind::kPython, "outer", "a.py"});
  const Symbol inner({FunctionKind::kPython, "inner", "a.py"});
  writer.describe(Thread{1, 1, 42, "worker"});
  for (uint64_t i = 0; i < sample_count; ++i) {
    const StackFrame stack[] = {{&outer, 7}, {&inner, i}};
    writer.add({1000 * (100 - i % 100), 1, SampleKind::kSystemCpu, 5 + i}, stack);
    if (chunk_ends == nullptr) continue;
    writer.flush({});
    chunk_ends->push_back(writer.file_size());
  }
  writer.finish({}, {3, 0});
  return file.contents();
}

TEST_CASE("a recording reads back as it was written", "[recording]") {
  const Contents contents = read(write(2));

  CHECK(contents.stacks == std::vector<std::string>{"outer:7 inner:0 ", "outer:7 inner:1 "});
  CHECK(contents.samples[1].time_ns == 99'000);
  CHECK(contents.samples[1].weight == 6);
  CHECK(contents.samples[1].kind == SampleKind::kSystemCpu);
  CHECK(contents.summary.session.command[1] == "train.py");
  CHECK(contents.summary.ending.value_or(Ending{}).exit_code == 3);
}

TEST_CASE("every prefix of a recording gives its whole chunks", "[recording]") {
  std::vector<size_t> ends;
  const std::string bytes = write(5, &ends);
  for (size_t size = sizeof(FileHeader); size < bytes.size(); ++size) {
    const Contents contents = read(bytes.substr(0, size));
    const auto whole = std::ranges::count_if(ends, [&](size_t end) { return end <= size; });
    REQUIRE(contents.samples.size() == static_cast<size_t>(whole));
    REQUIRE_FALSE(contents.summary.ending);
    REQUIRE(contents.summary.damage.places == 0);
  }
}

TEST_CASE("one changed byte costs at most one chunk, and is noticed", "[recording]") {
  std::vector<size_t> ends;
  const std::string bytes = write(5, &ends);
  for (size_t at = sizeof(FileHeader); at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= 0x10;
    const Contents contents = read(changed);
    REQUIRE(contents.samples.size() >= 4);
    REQUIRE((contents.summary.damage.places == 1 || contents.summary.damage.cut_short));
  }
}

TEST_CASE("frames defined in a damaged chunk are marked, never misnamed", "[recording]") {
  std::vector<size_t> ends;
  std::string bytes = write(2, &ends);
  bytes[ends[0] - 1] ^= 1;

  CHECK(read(bytes).stacks == std::vector<std::string>{"[damaged]:0 [damaged]:1 "});
}

TEST_CASE("each segment stands alone", "[recording]") {
  constexpr uint64_t kSamples = 120'000;
  const Contents contents = read(write(kSamples));

  REQUIRE(contents.segments == 2);
  CHECK(contents.thread_names == std::vector<std::string>{"worker", "worker"});
  CHECK(contents.stacks.size() == kSamples);
  CHECK(contents.stacks.back() == "outer:7 inner:119999 ");
}

TEST_CASE("functions that many processes share fill no segment", "[recording]") {
  const ScratchFile file;
  Writer writer(file.open_to_append(), {});
  for (int process = 0; process < 120'000; ++process) {
    const Symbol own_copy({FunctionKind::kPython, process % 2 == 0 ? "even" : "odd", "a.py"});
    const StackFrame stack[] = {{&own_copy, 1}};
    writer.add({0, 1, SampleKind::kUserCpu, 1}, stack);
  }
  writer.finish({}, {});
  const Contents contents = read(file.contents());

  CHECK(contents.segments == 1);
  CHECK(std::ranges::count(contents.stacks, "odd:1 ") == 60'000);
}

TEST_CASE("a reader picks up what is appended", "[recording]") {
  std::vector<size_t> ends;
  const std::string bytes = write(3, &ends);
  const ScratchFile file(bytes.substr(0, ends[1] - 5));
  Reader reader(file.path());
  Contents contents;

  reader.read(contents);
  CHECK(contents.samples.size() == 1);
  REQUIRE(write_all(file.open_to_append().get(), bytes.substr(ends[1] - 5)) == 0);
  reader.read(contents);
  CHECK(contents.samples.size() == 3);
  CHECK(reader.summary().ending);
}

TEST_CASE("a recording that is joined to any prefix of another reads whole", "[recording]") {
  std::vector<size_t> ends;
  const std::string first = write(3, &ends);
  const std::string second = write(7);
  for (size_t size = ends[0]; size <= first.size(); ++size) {
    CAPTURE(size);
    const ScratchFile file(first.substr(0, size) + second);
    const std::vector<Input> inputs = find_inputs({file.path()});
    REQUIRE(inputs.size() == 2);
    std::array<Contents, 2> parts;
    for (size_t i = 0; i < parts.size(); ++i) {
      Reader reader(inputs[i]);
      reader.read(parts[i]);
      REQUIRE(reader.summary().damage.places == 0);
      REQUIRE(reader.summary().ending.has_value() == (i == 1 || size == first.size()));
    }
    REQUIRE(parts[0].stacks == read(first.substr(0, size)).stacks);
    REQUIRE(parts[1].stacks == read(second).stacks);
  }
}

TEST_CASE("a recording and any prefix of it count once", "[recording]") {
  std::vector<size_t> ends;
  const std::string bytes = write(3, &ends);
  for (size_t size = 1; size <= bytes.size(); ++size) {
    CAPTURE(size);
    const ScratchFile file(bytes.substr(0, size) + bytes);
    Contents contents;
    for (const Input& input : find_inputs({file.path()})) Reader(input).read(contents);
    REQUIRE(contents.samples.size() == 3);
  }
}

TEST_CASE("unknown records and fields are skipped", "[recording]") {
  std::string records;
  protozero::pbf_writer chunk(records);
  chunk.add_string(900, "from a later sprof");
  {
    protozero::pbf_writer sample(chunk, field::record::kSample);
    sample.add_string(77, "a label");
    sample.add_uint64(field::sample::kWeight, 9);
  }
  const Contents contents = read(file_header() + ChunkPacker().pack(1, records));

  REQUIRE(contents.samples.size() == 1);
  CHECK(contents.samples[0].weight == 9);
}

TEST_CASE("foreign, empty and newer files are refused with a reason", "[recording]") {
  std::string newer = write(1);
  newer[offsetof(FileHeader, version)] = 2;

  CHECK(contains(test::failure_of([&] { read(newer); }), "newer sprof"));
  CHECK(contains(test::failure_of([] { read("PERFILE2 and so on, and so on"); }), "perf's"));
  CHECK(contains(test::failure_of([] { read(""); }), "empty"));
}

}  // namespace
}  // namespace sprof::recording
