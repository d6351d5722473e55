#include "sampler/agent_feed.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "recording/markers.h"
#include "sampler/python/version_text.h"

namespace sprof::sampler {
namespace {

namespace marker = recording::marker;
using agent::MessageType;
using recording::SampleKind;

constexpr uint64_t kDeferralsWorthANotice = 100;
constexpr size_t kMaxCodeBytes = 4 * kMiB;
// No writer takes this long over a record, unless it was stopped or the ring was overwritten.
constexpr uint64_t kLongestWriteNs = 10 * kNsPerSecond;
// Anything more comes from a job that has written over its ring.
constexpr uint64_t kLargestWeight = 1ULL << 48;

Bytes take(Bytes& bytes, uint64_t size) {
  const Bytes head = slice(bytes, 0, size);
  bytes = slice(bytes, size);
  return head;
}

// Ring payloads and the messages at their start keep words aligned.
template <typename T>
std::span<const T> take_array(Bytes& bytes, uint64_t count) {
  const Bytes head = take(bytes, count * sizeof(T));
  return {reinterpret_cast<const T*>(head.data()), head.size() / sizeof(T)};
}

std::string_view name_of(const agent::ThreadName& name) { return c_string(bytes_of(name)); }

uint64_t take_increase(const std::atomic<uint64_t>& counter, uint64_t& last_seen) {
  const uint64_t value = counter.load(std::memory_order_relaxed);
  const uint64_t increase = value - std::exchange(last_seen, value);
  return increase < kLargestWeight ? increase : 0;
}

}  // namespace

AgentFeed::AgentFeed(ProfileSink& sink, ProcessRecord& process, MappedRange shared,
                     std::optional<uint64_t> charged_before_ns)
    : sink_(sink),
      process_(process),
      shared_(std::move(shared)),
      control_(*reinterpret_cast<agent::Control*>(shared_.bytes().data())),
      ring_(control_.cursors, shared_.bytes().subspan(agent::kRingOffset, agent::kRingSize)),
      image_(process.pid()),
      charged_before_ns_(charged_before_ns) {}

AgentFeed::~AgentFeed() {
  control_.stop.store(1);
  for (const uint32_t tid : live_threads_) process_.end_thread(tid);
}

uint64_t AgentFeed::drain(bool last) {
  // A burst makes much of the ring resident here too.
  constexpr uint64_t kResidentLimit = 1 * kMiB;
  const bool stuck = waiting_since_ns_ != 0 && monotonic_ns() - waiting_since_ns_ > kLongestWriteNs;
  uint64_t resident = 0;
  const uint64_t bytes = ring_.drain(
      [&](uint32_t type, Bytes payload) {
        handle(static_cast<MessageType>(type), payload);
        resident += payload.size();
        if (resident > kResidentLimit) {
          shared_.drop_resident_pages();
          resident = 0;
        }
      },
      last || stuck ? RingReader::Unfinished::kSkip : RingReader::Unfinished::kWait);
  if (!ring_.waiting() || bytes != 0) waiting_since_ns_ = 0;
  if (ring_.waiting() && waiting_since_ns_ == 0) waiting_since_ns_ = monotonic_ns();

  // Samples in the ring may rely on the newer generation, which stays until the next change.
  if (image_.code.newer_bytes() > kMaxCodeBytes && !ring_.waiting()) {
    image_.code.age();
    control_.code_epoch.fetch_add(1);
  }
  read_counters();
  return bytes;
}

void AgentFeed::handle(MessageType type, Bytes payload) {
  switch (type) {
    case MessageType::kProcess:
      return dispatch(&AgentFeed::on_process, payload);
    case MessageType::kThreadStart:
      return dispatch(&AgentFeed::on_thread_start, payload);
    case MessageType::kThreadEnd:
      return dispatch(&AgentFeed::on_thread_end, payload);
    case MessageType::kModule:
      return dispatch(&AgentFeed::on_module, payload);
    case MessageType::kModulesComplete:
      return dispatch(&AgentFeed::on_modules_complete, payload);
    case MessageType::kInterpreter:
      return dispatch(&AgentFeed::on_interpreter, payload);
    case MessageType::kCode:
      return dispatch(&AgentFeed::on_code, payload);
    case MessageType::kSample:
      return dispatch(&AgentFeed::on_sample, payload);
  }
}

// The handler gets a copy of the message, which the job then cannot change under it.
template <typename Message>
void AgentFeed::dispatch(void (AgentFeed::*handler)(const Message&, Bytes), Bytes payload) {
  if (const auto message = try_load<Message>(payload)) {
    (this->*handler)(*message, slice(payload, sizeof(Message)));
  }
}

void AgentFeed::on_process(const agent::ProcessMessage& message, Bytes rest) {
  std::string_view text = as_text(rest);
  const std::string directory(take_until(text, '\0'));
  process_.set_program(split_arguments(text), directory);
  process_.set_rank(std::string(c_string(bytes_of(message.rank))));
  process_.set_inner_pid(message.tid);
  if (charged_before_ns_ && message.cpu_ns > *charged_before_ns_ &&
      message.cpu_ns < kLargestWeight) {
    sink_.add_unobserved({message.time_ns, process_.main_thread(), SampleKind::kUnsampledCpu,
                          message.cpu_ns - *charged_before_ns_},
                         marker::kProcessStart);
  }
}

void AgentFeed::on_thread_start(const agent::ThreadStartMessage& message, Bytes /*rest*/) {
  std::ignore = process_.thread(message.tid, name_of(message.name));
  live_threads_.insert(message.tid);
  if (message.perf_error != 0) {
    sink_.notice(fmt::format("some threads got no perf event ({}), so CPU timers sample them",
                             message.perf_error == ENOMEM
                                 ? "`ulimit -l` is used up"
                                 : errno_text(static_cast<int>(message.perf_error))));
  }
  if (message.timer_error != 0) {
    sink_.notice(
        fmt::format("some threads got no CPU timer ({}), so part of their time is not sampled; "
                    "raise `ulimit -i`",
                    errno_text(static_cast<int>(message.timer_error))));
  }
  if (message.event_error != 0) {
    sink_.notice(
        fmt::format("some threads could not open the event ({}), so their events are missing; "
                    "raise `ulimit -l`",
                    errno_text(static_cast<int>(message.event_error))));
  }
}

void AgentFeed::on_thread_end(const agent::ThreadEndMessage& message, Bytes /*rest*/) {
  live_threads_.erase(message.tid);
  process_.end_thread(message.tid);
}

void AgentFeed::on_modules_complete(const agent::ModulesCompleteMessage& message, Bytes /*rest*/) {
  image_.modules.keep_only(message.generation);
}

void AgentFeed::on_module(const agent::ModuleMessage& message, Bytes rest) {
  const std::string path(as_text(rest));
  const std::string build_id = to_hex(slice(message.build_id, 0, message.build_id_size));
  image_.modules.add(
      {message.start, message.end, message.bias,
       path.starts_with("linux-vdso")
           ? sink_.modules().vdso()
           : sink_.modules().get({path, build_id, message.program_headers_hash}, process_.pid()),
       message.generation});
}

void AgentFeed::on_interpreter(const python::Interpreter& interpreter, Bytes /*rest*/) {
  const std::string version = python::version_text(interpreter);
  process_.set_python_version(version);
  if (interpreter.readable()) {
    image_.interpreter = interpreter;
    return;
  }
  sink_.notice(fmt::format(
      "{} runs {}, so its stacks have native frames only; sprof reads CPython 3.{} to 3.{}",
      process_.program_name(),
      version.empty() ? "an unknown Python" : "an unsupported build of Python " + version,
      python::kOldestMinor, python::kNewestMinor));
}

void AgentFeed::on_code(const agent::CodeMessage& message, Bytes rest) {
  const Bytes name = take(rest, message.name_size);
  const Bytes file = take(rest, message.file_size);
  image_.code.add({message.identity, message.first_line, name, message.name_character_size, file,
                   message.file_character_size, take(rest, message.line_table_size)},
                  image_.interpreter.layout.minor, process_.directory());
}

void AgentFeed::on_sample(const agent::SampleMessage& message, Bytes rest) {
  if (message.weight >= kLargestWeight) return;
  recording::Sample sample{std::min(message.time_ns, monotonic_ns()),
                           process_.thread(message.tid, name_of(message.name)),
                           SampleKind::kUserCpu, message.weight};
  if (message.cause == agent::SampleCause::kSignalBlocked) {
    sample.kind = SampleKind::kUnsampledCpu;
    return sink_.add_unobserved(sample, marker::kSignalBlocked);
  }
  if (message.cause == agent::SampleCause::kSystemTime) sample.kind = SampleKind::kSystemCpu;
  if (message.cause == agent::SampleCause::kEvent) sample.kind = SampleKind::kEvent;

  RawStack raw{message.registers, {}};
  raw.python_frames = take_array<python::Frame>(rest, message.python_frame_count);
  raw.kernel_chain = take_array<uint64_t>(rest, message.kernel_frame_count);
  raw.stack = {message.stack_address, take(rest, message.stack_size)};
  raw.python_complete = (message.flags & agent::SampleMessage::kPythonCut) == 0;
  raw.collecting = (message.flags & agent::SampleMessage::kCollecting) != 0;
  raw.in_kernel = sample.kind == SampleKind::kSystemCpu;
  sink_.add_sample(sample, raw, image_);
}

void AgentFeed::read_counters() {
  recording::Statistics& statistics = sink_.statistics();
  statistics.agent_ns += take_increase(control_.handler_ns, handler_ns_);
  statistics.threads_moved_to_timer +=
      take_increase(control_.threads_moved_to_timer, threads_moved_);
  statistics.lost_samples += take_increase(control_.lost_samples, lost_samples_) + ring_.damaged() -
                             std::exchange(damaged_, ring_.damaged());
  if (control_.samples_deferred.load(std::memory_order_relaxed) > kDeferralsWorthANotice) {
    sink_.notice(
        "some threads were sampled less often than asked, to limit the cost of copying "
        "their stacks; a lower rate (-F) would disturb them less");
  }
  if (const uint64_t lost = take_increase(control_.lost_cpu_ns, lost_cpu_ns_)) {
    sink_.add_unobserved({monotonic_ns(), process_.main_thread(), SampleKind::kUnsampledCpu, lost},
                         marker::kLost);
  }
  if (const uint64_t lost = take_increase(control_.lost_events, lost_events_)) {
    sink_.add_unobserved({monotonic_ns(), process_.main_thread(), SampleKind::kEvent, lost},
                         marker::kLost);
  }
}

}  // namespace sprof::sampler
