#include <thread>
#include <vector>

#include "base/ring_reader.h"
#include "tests/unit/support.h"

namespace sprof {
namespace {

struct TestRing {
  explicit TestRing(size_t size) : data(size) {}

  bool push(uint64_t value, size_t size = sizeof(uint64_t)) const {
    std::byte* payload = writer.reserve(1, size);
    if (payload == nullptr) return false;
    std::memcpy(payload, &value, sizeof(value));
    RingWriter::commit(payload);
    return true;
  }

  std::vector<uint64_t> drain(RingReader::Unfinished unfinished = RingReader::Unfinished::kWait) {
    std::vector<uint64_t> values;
    reader.drain([&](uint32_t, Bytes payload) { values.push_back(load<uint64_t>(payload.data())); },
                 unfinished);
    return values;
  }

  RingCursors cursors{};
  std::vector<std::byte> data;
  RingWriter writer{cursors, data};
  RingReader reader{cursors, data};
};

TEST_CASE("a full ring refuses records until it is drained", "[ring]") {
  TestRing ring(256);
  uint64_t count = 0;
  while (ring.push(count)) ++count;

  CHECK(count == 8);
  CHECK(ring.drain().size() == 8);
  CHECK(ring.push(1));
}

TEST_CASE("a record left unfinished holds back later ones only while its writer lives", "[ring]") {
  TestRing ring(1024);
  ring.push(1);
  REQUIRE(ring.writer.reserve(1, 8) != nullptr);
  ring.push(3);

  CHECK(ring.drain() == std::vector<uint64_t>{1});
  CHECK(ring.drain(RingReader::Unfinished::kSkip) == std::vector<uint64_t>{3});
  CHECK(ring.reader.damaged() == 1);
}

TEST_CASE("a ring recovers from overwritten cursors", "[ring]") {
  TestRing ring(1024);
  ring.push(7);
  ring.cursors.head = 0x123456789abcdef;

  CHECK_FALSE(ring.push(1));
  CHECK(ring.drain() == std::vector<uint64_t>{7});
  CHECK(ring.reader.damaged() == 1);
  CHECK(ring.push(2));
  CHECK(ring.drain() == std::vector<uint64_t>{2});
}

TEST_CASE("an overwritten record costs no other, not even one that is being written", "[ring]") {
  TestRing ring(1024);
  ring.push(1, 100);
  ring.push(2);
  std::byte* unfinished = ring.writer.reserve(1, 8);
  std::fill_n(ring.data.begin(), 40, std::byte{0xff});

  CHECK(ring.drain().empty());
  CHECK(ring.drain(RingReader::Unfinished::kSkipGarbage) == std::vector<uint64_t>{2});
  RingWriter::commit(unfinished);
  CHECK(ring.drain().size() == 1);
  CHECK(ring.reader.damaged() == 1);
}

TEST_CASE("a ring is rewound although records arrive during every drain", "[ring]") {
  TestRing ring(8 * kMiB);
  uint64_t furthest = 0;
  for (int round = 0; round < 100; ++round) {
    ring.push(2, 20 * kKiB);
    ring.reader.drain(
        [&](uint32_t, Bytes payload) {
          const auto followers = load<uint64_t>(payload.data());
          if (followers != 0) ring.push(followers - 1, 20 * kKiB);
          furthest = std::max<uint64_t>(furthest, payload.data() - ring.data.data());
        },
        RingReader::Unfinished::kWait);
  }
  CHECK(furthest < 512 * kKiB);
}

TEST_CASE("a drain ends although the writers keep ahead of it", "[ring]") {
  TestRing ring(8 * kMiB);
  ring.push(0, 300 * kKiB);

  CHECK(ring.reader.drain([&](uint32_t, Bytes) { ring.push(0, 20 * kKiB); },
                          RingReader::Unfinished::kWait) < 2 * kMiB);
}

TEST_CASE("concurrent writers' records arrive once and in order across laps", "[ring]") {
  constexpr uint64_t kWriters = 4;
  constexpr uint64_t kEach = 20'000;
  TestRing ring(kMiB);
  std::vector<std::jthread> writers;
  for (uint64_t id = 0; id < kWriters; ++id) {
    writers.emplace_back([&ring, id] {
      for (uint64_t i = 0; i < kEach; ++i) {
        while (!ring.push(i * kWriters + id, 8 + i * 37 % 900)) std::this_thread::yield();
      }
    });
  }

  std::vector<uint64_t> next(kWriters);
  uint64_t out_of_order = 0;
  for (uint64_t received = 0; received < kWriters * kEach;) {
    for (const uint64_t value : ring.drain()) {
      out_of_order += value / kWriters != next[value % kWriters]++ ? 1 : 0;
      ++received;
    }
  }
  CHECK(out_of_order == 0);
  CHECK(ring.reader.damaged() == 0);
}

}  // namespace
}  // namespace sprof
