// A job that writes over the memory that it shares with the recorder.
#include <sys/mman.h>

#include "base/text.h"
#include "recording/reader.h"
#include "sampler/sources/agent/agent_feed.h"
#include "tests/unit/support.h"

namespace sprof::sampler {
namespace {

using agent::MessageType;

// The job is this process.
struct Recorder {
  template <typename Message>
  void send(MessageType type, const Message& message) {
    std::byte* payload = ring.reserve(static_cast<uint32_t>(type), sizeof(Message));
    std::memcpy(payload, &message, sizeof(Message));
    RingWriter::commit(payload);
    feed.drain(false);
  }

  void send_sample(uint64_t weight_ns) {
    agent::SampleMessage message{};
    message.time_ns = monotonic_ns();
    message.weight = weight_ns;
    message.cpu_ns = clock_ns += weight_ns;
    message.tid = ::getpid();
    send(MessageType::kSample, message);
    process.settle(monotonic_ns());
  }

  uint64_t clock_ns = 0;
  test::ScratchFile file;
  std::string notices;
  recording::Writer writer{file.open_to_append(), {}};
  ProfileSink sink{writer, monotonic_ns(), [this](const std::string& text) { notices += text; }};
  GpuSetup setup{"off"};
  GpuSession gpu{sink, setup, {}};
  SamplingPlan plan;
  JobAccounts accounts{{kNsPerMs}};
  ProcessRecord process{sink, accounts, ::getpid(), 1};
  ThreadWatcher watcher{sink, process, plan};
  ProgramImage image{::getpid()};
  MappedRange mapping =
      MappedRange::map(-1, agent::kSharedSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS);
  agent::Control& control = *reinterpret_cast<agent::Control*>(mapping.bytes().data());
  RingWriter ring{control.cursors, mapping.bytes().subspan(agent::kRingOffset)};
  LimitsByCgroup limits;
  AgentFeed feed{sink, gpu, process, watcher, image, limits, std::move(mapping), kNsPerMs, 0};
};

constexpr uint64_t kTenHoursNs = 36'000 * kNsPerSecond;

TEST_CASE("more CPU time than a process has used is not believed", "[stray]") {
  Recorder recorder;
  recorder.send_sample(kNsPerMs);
  CHECK(recorder.notices.empty());

  recorder.control.lost_cpu_ns = kTenHoursNs;
  recorder.control.lost_samples = kTenHoursNs;
  recorder.control.exec_cpu_ns = kTenHoursNs;
  recorder.send_sample(kTenHoursNs);

  CHECK(recorder.sink.charged_cpu_ns() == kNsPerMs);
  CHECK(recorder.sink.statistics().lost_samples == 1);
  CHECK(recorder.feed.exec_cpu_ns() == 0);
  CHECK(contains(recorder.notices, "wrote over"));
}

TEST_CASE("a GPU count beyond the format's limit costs no other sample", "[stray]") {
  struct Message {
    gpu::Kind kind = gpu::Kind::kPcSamples;
    gpu::PcSamplesMessage samples{};
  } message;
  message.samples.dropped = 1ULL << 60;
  Recorder recorder;
  recorder.send(MessageType::kGpu, message);
  recorder.feed.drain(true);
  recorder.send_sample(kNsPerMs);
  recorder.writer.finish({}, {});
  recording::Reader reader(recorder.file.path());
  struct Ignore final : recording::Visitor {
    void on_sample(const recording::Sample& /*sample*/, uint32_t /*stack*/,
                   const recording::Segment& /*segment*/) override {}
  } visitor;
  reader.read(visitor);

  CHECK(reader.summary().damage.places == 0);
  CHECK(recorder.sink.statistics().lost_samples == 1);
}

TEST_CASE("the time that a process has used is taken once, and no more", "[stray]") {
  CpuBound bound(1 << 22, kNsPerMs, 0);  // No process has this pid.
  bound.see_clock(kTenHoursNs);

  CHECK(bound.take(kTenHoursNs));
  CHECK_FALSE(bound.take(kTenHoursNs));
  CHECK(bound.take(kNsPerMs));
}

TEST_CASE("flags that would end sampling are put back", "[stray]") {
  Recorder recorder;
  recorder.control.paused = 7;
  recorder.control.stop = 7;
  std::memset(static_cast<void*>(&recorder.control.regions.pause_clock), 0xff,
              sizeof(agent::PauseClock));
  recorder.feed.drain(false);

  CHECK(recorder.control.paused == 0);
  CHECK(recorder.control.stop == 0);
  CHECK_FALSE(recorder.control.regions.pause_clock.is_paused());
}

TEST_CASE("a layout that would take the walk out of its buffers is not used", "[stray]") {
  python::Interpreter good{1, 1, 0x030c00f0, python::layout_for(12, {}).value_or(python::Layout{})};
  for (const uint32_t minor : {12, 13}) {
    good.layout.minor = minor;
    if (minor == 13) good.layout.frame_model = python::FrameModel::kEntryFrames;
    python::Interpreter bad = good;
    bad.layout.frame_locals = 4000;
    Recorder recorder;

    recorder.send(MessageType::kInterpreter, bad);
    CHECK_FALSE(recorder.image.interpreter.readable());
    recorder.send(MessageType::kInterpreter, good);
    CHECK(recorder.image.interpreter.readable());
  }
}

TEST_CASE("an address for the agent to call reads as zero once a bit of it has changed",
          "[stray]") {
  using Links = agent::ParallelLinks;
  const uint64_t item = Links::item(0x7fffdeadbee0, 4);

  CHECK(Links::address_in(item) == 0x7fffdeadbee0);
  CHECK(Links::tag_in(item) == 4);
  for (int shift = 0; shift < 64; ++shift) CHECK(Links::address_in(item ^ 1ULL << shift) == 0);
}

}  // namespace
}  // namespace sprof::sampler
