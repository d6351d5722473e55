// The limits of the file format: the reader refuses what is beyond them, and the writer makes none.
#include <protozero/pbf_writer.hpp>

#include "base/text.h"
#include "recording/format.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "tests/unit/support.h"

namespace sprof::recording {
namespace {

using test::ScratchFile;

struct Counts final : Visitor {
  void on_sample(const Sample& /*sample*/, uint32_t /*stack*/,
                 const Segment& /*segment*/) override {
    ++samples;
  }
  size_t samples = 0;
  Summary summary;
};

Counts read(const std::string& bytes) {
  const ScratchFile file(bytes);
  Counts counts;
  Reader reader(file.path());
  reader.read(counts);
  counts.summary = reader.summary();
  return counts;
}

std::string file_of(const std::string& records) {
  return file_header() + ChunkPacker().pack(1, records);
}

std::string refusal_of(const std::string& records) {
  return test::failure_of([&] { read(file_of(records)); });
}

// Its fields are the numbers, and then the text if there is any.
std::string record(uint32_t type, std::initializer_list<uint64_t> numbers,
                   const std::string& text = {}) {
  std::string chunk;
  {
    protozero::pbf_writer records(chunk);
    protozero::pbf_writer fields(records, type);
    uint32_t field = 0;
    for (const uint64_t number : numbers) fields.add_uint64(++field, number);
    if (!text.empty()) fields.add_string(++field, text);
  }
  return chunk;
}

std::string repeat(const std::string& text, size_t count) {
  std::string all;
  while (count-- != 0) all += text;
  return all;
}

TEST_CASE("a stack may be as deep as the limit, however it is pieced together", "[limits]") {
  const std::string deepest =
      record(field::record::kStack, {1, 0}, std::string(kMaxStackDepth, '\1'));

  CHECK(refusal_of(deepest).empty());
  CHECK(contains(refusal_of(deepest + record(field::record::kStack,
                                             {kMaxStackDepth + 1, kMaxStackDepth}, "\1")),
                 "a stack of over 16384 frames"));
  CHECK(
      read(file_of(deepest + record(field::record::kStack, {2, 1}, "\1"))).summary.damage.places ==
      1);
}

TEST_CASE("long names, large tables and large chunks are refused", "[limits]") {
  const std::string longest = record(field::record::kString, {1}, std::string(kMaxNameSize, 'x'));

  CHECK(refusal_of(longest).empty());
  CHECK(
      contains(refusal_of(record(field::record::kString, {1}, std::string(kMaxNameSize + 1, 'x'))),
               "a name of over 8192 bytes"));
  CHECK(contains(
      refusal_of(longest + repeat(record(field::record::kFunction, {1, 0, 1, 1, 1}), 6000)),
      "over 128 MiB of names"));
  CHECK(contains(refusal_of(record(field::record::kFunction, {kMaxFunctions})), "a table of over"));
  CHECK(contains(refusal_of(record(field::record::kSample, {0, 1, kMaxTableEntries})),
                 "a table of over"));
  CHECK(contains(refusal_of(std::string(kMaxChunkSize + 1, 'x')), "over 16 MiB once decompressed"));
}

TEST_CASE("a file of false chunk headers is refused before they have all been tried", "[limits]") {
  const ChunkHeader header{{'S', 'P', 'c', 'k'}, 1, kMiB, 1, 0};
  const std::string bytes = file_header() + repeat(std::string(as_text(bytes_of(header))), 100'000);

  CHECK(contains(test::failure_of([&] { read(bytes); }), "too many false chunks"));
}

TEST_CASE("an impossible weight or time costs only the rest of its chunk", "[limits]") {
  const std::string good = record(field::record::kSample, {0, 1, 0, 0, 5});
  for (const std::string& bad :
       {record(field::record::kSample, {0, 1, 0, 0, kMaxAmount + 1}),
        record(field::record::kSample, {0, 1, 0, 0, 5, 11}), record(field::record::kSample, {1})}) {
    const Counts counts = read(file_of(good + bad) + ChunkPacker().pack(1, good));

    CHECK(counts.samples == 2);
    CHECK(counts.summary.damage.places == 1);
  }
}

TEST_CASE("whatever the writer is given, its file is within the limits", "[limits]") {
  const std::string huge(3 * kMiB, 'x');
  const ScratchFile file;
  Session session;
  session.command = {"first", huge, "last"};
  Writer writer(file.open_to_append(), session);
  writer.describe(Process{1, 1, 0, {}, {}, {}, {}});
  writer.describe(Thread{1, 1, 1, huge});
  writer.add({0, 1, SampleKind::kUserCpu, 1, 0, false, huge}, {});
  for (int i = 0; i < 20; ++i) writer.describe(Process{1, 1, 0, {huge}, huge, {}, {}});
  writer.add_notice(huge);

  std::vector<Symbol> symbols;
  for (int i = 0; i < 3000; ++i) {
    symbols.push_back(Symbol({FunctionKind::kNative, std::to_string(i) + huge.substr(0, 9000)}));
  }
  std::vector<StackFrame> stack;
  for (size_t i = 0; i < kMaxStackDepth + 5; ++i) stack.push_back({&symbols[i % symbols.size()]});
  writer.add({0, 1, SampleKind::kUserCpu, 1}, stack);
  writer.finish({}, {});
  const Counts counts = read(file.contents());

  CHECK(counts.samples == 2);
  CHECK(counts.summary.damage.places == 0);
  REQUIRE(counts.summary.session.command.size() == 2);
  CHECK(counts.summary.session.command[1].size() < kMaxCommandSize);
}

}  // namespace
}  // namespace sprof::recording
