#include "report/analysis/hangs/stand.h"

#include "recording/markers.h"
#include "report/frameworks/long_work.h"

namespace sprof::report {
namespace {

namespace wait = recording::wait;

// A thread's time is written a while after it was spent.
constexpr uint64_t kLatestPaymentNs = 2 * kNsPerSecond;

using Weigh = std::function<uint64_t(uint32_t stack, const Stay& stay)>;

bool has_frame(const Profile& profile, uint32_t stack,
               const std::function<bool(uint32_t function)>& matches) {
  for (; stack != 0; stack = profile.stacks[stack].parent) {
    if (matches(profile.frames[profile.stacks[stack].frame].function)) return true;
  }
  return false;
}

bool is_halted(const Profile& profile, uint32_t stack) {
  const std::string_view leaf = leaf_marker(profile, stack);
  return leaf == wait::kStopped || leaf == recording::marker::kPaused;
}

// Of the places that it kept coming back to, the heaviest among the last. Zero if there is none.
std::pair<uint32_t, Stay> find_last_place(const std::map<uint32_t, Stay>& places) {
  uint64_t latest_ns = 0;
  for (const auto& [place, stay] : places) {
    if (stay.span.length_ns() >= kShortestStandNs) latest_ns = std::max(latest_ns, stay.span.to_ns);
  }
  std::pair<uint32_t, Stay> best;
  for (const auto& [place, stay] : places) {
    if (stay.span.length_ns() >= kShortestStandNs &&
        stay.span.to_ns + kLatestPaymentNs >= latest_ns &&
        stay.weights.wall_ns > best.second.weights.wall_ns) {
      best = {place, stay};
    }
  }
  return best;
}

class StandFinder {
 public:
  StandFinder(const StallLog& log, const StepSeries& series, uint32_t lead)
      : log_(log),
        profile_(log.profile),
        own_(log.threads.at(lead)),
        body_(log.profile, own_),
        long_workers_(log.names_long_work),
        stand_{&series, lead} {
    // An inference job's loop may be in evaluate().
    for (uint32_t function = 0; function < long_workers_.size(); ++function)
      long_workers_[function] = long_workers_[function] && !body_.is_mostly_in(function);
  }

  Stand find(SourceText& source) {
    if (const uint32_t place = locate()) {
      describe(place);
      stand_.in_loop = body_.holds(stand_.stack, source);
      look_at_helpers();
      stand_.does_long_work |= moves_data();
    }
    return stand_;
  }

 private:
  // Returns the Python stack at which it stands, if it does.
  uint32_t locate() {
    std::map<uint32_t, Stay> places;
    std::map<uint32_t, Stay> exit_places;
    uint64_t active_until_ns = 0;
    std::pair<uint64_t, uint32_t> last_halt;
    for (const auto& [stack, stay] : own_.stalled) {
      stand_.span.to_ns = std::max(stand_.span.to_ns, stay.span.to_ns);
      const StackFact fact = log_.facts.of(stack);
      if (is_halted(profile_, stack)) {
        last_halt = std::max(last_halt, {stay.span.to_ns, stack});
      } else if (fact.python_stack != 0) {
        const bool exits = fact.phase == Phase::kShutdown;
        if (!exits) active_until_ns = std::max(active_until_ns, stay.span.to_ns);
        stand_.held_ns += stay.weights.wall_ns;
        Stay& place = (exits ? exit_places : places)[fact.python_stack];
        place.weights += stay.weights;
        place.span = {std::min(place.span.from_ns, stay.span.from_ns),
                      std::max(place.span.to_ns, stay.span.to_ns)};
      }
    }
    const recording::Summary& summary = profile_.recordings[stand_.series->recording];
    stand_.has_ended = stand_.span.to_ns + kLatestPaymentNs < summary.statistics.duration_ns;
    if (last_halt.first > active_until_ns ||
        (last_halt.second != 0 && stand_.held_ns < kShortestStandNs)) {
      const Stay& halt = own_.stalled.at(last_halt.second);
      if (halt.span.to_ns + kLatestPaymentNs >= stand_.span.to_ns) {
        const bool is_stopped = leaf_marker(profile_, last_halt.second) == wait::kStopped;
        stand_.kind = is_stopped ? Stand::Kind::kStopped : Stand::Kind::kMovesOn;
        return 0;
      }
    }

    auto found = find_last_place(places);
    if (found.first == 0) found = find_last_place(exit_places);
    const TimeSpan span = found.second.span;
    // After a time-out, its exception is handled and printed.
    const bool is_over = stand_.has_ended || (summary.ending && !summary.ending->unknown);
    const uint64_t aftermath_ns =
        is_over ? std::max(kShortestStandNs, span.length_ns() / 2) : kLatestPaymentNs;
    if (found.first == 0 || span.to_ns + aftermath_ns < active_until_ns) {
      stand_.kind = stand_.has_ended ? Stand::Kind::kGone : Stand::Kind::kMovesOn;
      return 0;
    }
    stand_.kind = Stand::Kind::kStands;
    stand_.span = span;
    stand_.held_ns = std::min(stand_.held_ns, span.length_ns());
    return found.first;
  }

  // Over the stacks at which a thread was seen in the later half of the stand.
  [[nodiscard]] uint64_t sum(const ThreadLog& thread, const Weigh& weigh) const {
    uint64_t ns = 0;
    for (const auto& [stack, stay] : thread.stalled) {
      if (stay.span.within(later_half()).length_ns() != 0) ns += weigh(stack, stay);
    }
    return ns;
  }

  [[nodiscard]] TimeSpan later_half() const {
    return {stand_.span.from_ns + stand_.span.length_ns() / 2, stand_.span.to_ns};
  }

  [[nodiscard]] double share(const std::function<bool(uint32_t, const Stay&)>& counts) const {
    const auto wall_if = [&](bool of_all) {
      return sum(own_, [&](uint32_t stack, const Stay& stay) {
        const bool is_seen = log_.facts.of(stack).python_stack != 0;
        return is_seen && (of_all || counts(stack, stay)) ? stay.weights.wall_ns : 0;
      });
    };
    return ratio(wall_if(false), wall_if(true));
  }

  [[nodiscard]] bool is_long_work(uint32_t stack, const Stay& stay) const {
    const StackFact fact = log_.facts.of(stack);
    if (fact.phase == Phase::kImport || fact.phase == Phase::kCompiling ||
        fact.phase == Phase::kCheckpointing || fact.activity == Activity::kArithmetic ||
        leaf_marker(profile_, stack) == wait::kFile) {
      return true;
    }
    // Activations are checkpointed too.
    const auto is_named_so = [&](uint32_t function) { return long_workers_[function]; };
    return names_long_work(profile_.regions[stay.region]) ||
           (!fact.is_inside_model && has_frame(profile_, stack, is_named_so));
  }

  void describe(uint32_t place) {
    uint64_t most_ns = 0;
    for (const auto& [stack, stay] : own_.stalled) {
      if (log_.facts.of(stack).python_stack != place || stay.weights.wall_ns <= most_ns ||
          is_halted(profile_, stack)) {
        continue;
      }
      most_ns = stay.weights.wall_ns;
      stand_.stack = stack;
    }
    if (leaf_marker(profile_, stand_.stack) == wait::kTerminal) stand_.kind = Stand::Kind::kMovesOn;
    stand_.is_blocked =
        share([](uint32_t, const Stay& stay) { return stay.weights.blocked_ns != 0; }) > 0.5;
    // A checkpoint's phase hides the collectives in it.
    const auto communicates = [&](uint32_t function) {
      return role_of(profile_.functions[function]).phase == Phase::kCommunication;
    };
    stand_.in_collective = has_frame(profile_, stand_.stack, communicates) &&
                           share([&](uint32_t stack, const Stay&) {
                             return log_.facts.of(stack).python_stack == place;
                           }) > 0.5;
    stand_.awaits_gpu = share([&](uint32_t stack, const Stay&) {
                          return log_.facts.of(stack).activity == Activity::kGpuWait;
                        }) > 0.8;
    const StackFact fact = log_.facts.of(stand_.stack);
    stand_.awaits_batch = stand_.is_blocked && fact.phase == Phase::kDataLoading &&
                          !fact.has(tag::kLoadingInProcess | tag::kStartingWorkers);
    stand_.does_long_work = !stand_.in_collective && !stand_.awaits_batch &&
                            share([&](uint32_t stack, const Stay& stay) {
                              return is_long_work(stack, stay);
                            }) > 1.0 / 3;

    const uint32_t users_stack = log_.facts.of(place).users_stack;
    stand_.is_usual_place = fact.is_inside_model;
    uint64_t slow_ns = 0;
    for (const auto& [stack, in_steps] : own_.in_steps) {
      if (stack == place) slow_ns += in_steps.ns - in_steps.typical_ns;
      stand_.is_usual_place |=
          in_steps.typical_ns != 0 && have_same_line(log_.facts.of(stack).users_stack, users_stack);
    }
    stand_.was_slow_here = slow_ns >= kNsPerSecond;
  }

  [[nodiscard]] bool have_same_line(uint32_t one, uint32_t other) const {
    return profile_.stacks[one].frame == profile_.stacks[other].frame;
  }

  void look_at_helpers() {
    if (!stand_.is_blocked || stand_.in_collective) return;
    uint64_t busy_ns = 0;
    uint64_t working_ns = 0;
    uint64_t most_fetching_ns = 0;
    for (const uint32_t helper : log_.helpers_of(stand_.thread)) {
      busy_ns += sum(log_.threads.at(helper), [&](uint32_t stack, const Stay& stay) {
        const StackFact fact = log_.facts.of(stack);
        const Weights& weights = stay.weights;
        const uint64_t running_ns = weights.cpu_ns + weights.runnable_ns;
        if (stand_.awaits_batch && fact.has(tag::kFetching) && weights.wall_ns > most_fetching_ns) {
          most_fetching_ns = weights.wall_ns;
          stand_.workers_stack = stack;
        }
        // A forked worker's stack begins with that of the evaluation that started it.
        if (!fact.has(tag::kLoaderWorker) && is_long_work(stack, stay)) working_ns += running_ns;
        const bool is_idle_worker = fact.has(tag::kLoaderWorker) && !fact.has(tag::kFetching);
        const bool may_wake_it =
            fact.users_stack != 0 && !is_idle_worker && leaf_marker(profile_, stack) != wait::kLock;
        return may_wake_it ? weights.wall_ns : running_ns;
      });
    }
    const uint64_t least_ns = stand_.span.length_ns() / 10;
    stand_.does_long_work |= working_ns > least_ns;
    stand_.has_nobody_to_wait_for = busy_ns < least_ns &&
                                    leaf_marker(profile_, stand_.stack) == wait::kLock &&
                                    log_.facts.of(stand_.stack).users_stack != 0;
  }

  [[nodiscard]] bool moves_data() const {
    // More than a log or a progress bar takes.
    constexpr double kLeastBytesPerSecond = 100'000;
    for (uint32_t process = 0; process < profile_.processes.size(); ++process) {
      if (profile_.steps_followed_by(process) != stand_.series) continue;
      const auto& points = profile_.resources[process].points();
      const auto from = [&](uint64_t time_ns) {
        return std::ranges::lower_bound(points, time_ns, {}, &recording::Resources::time_ns);
      };
      const auto first = from(later_half().from_ns);
      const auto end = from(later_half().to_ns);
      if (end - first < 2) continue;
      const recording::Resources& last = *std::prev(end);
      const uint64_t bytes =
          last.read_bytes + last.written_bytes - first->read_bytes - first->written_bytes;
      if (static_cast<double>(bytes) >
          kLeastBytesPerSecond * to_seconds(last.time_ns - first->time_ns)) {
        return true;
      }
    }
    return false;
  }

  const StallLog& log_;
  const Profile& profile_;
  const ThreadLog& own_;
  LoopBody body_;
  std::vector<bool> long_workers_;  // By function.
  Stand stand_;
};

}  // namespace

std::string_view leaf_marker(const Profile& profile, uint32_t stack) {
  const Function& leaf = profile.function_of(profile.stacks[stack].frame);
  return leaf.is_code() ? std::string_view() : std::string_view(leaf.name);
}

std::optional<Stand> find_stand(const StallLog& log, const StepSeries& series, SourceText& source) {
  const std::optional<uint32_t> lead = log.lead_of(series);
  if (!lead) return std::nullopt;
  return StandFinder(log, series, *lead).find(source);
}

}  // namespace sprof::report
