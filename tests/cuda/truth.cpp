#include "tests/cuda/truth.h"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace standin {
namespace {

nlohmann::json describe(const std::map<std::string, WorkTotals>& totals) {
  nlohmann::json all = nlohmann::json::object();
  for (const auto& [name, each] : totals) {
    if (each.calls == 0) continue;
    all[name] = {{"calls", each.calls},
                 {"ns", each.ns},
                 {"delivered_calls", each.delivered_calls},
                 {"delivered_ns", each.delivered_ns}};
  }
  return all;
}

}  // namespace

void BusyTime::add(uint64_t start, uint64_t end, uint64_t now) {
  while (!end_by_start_.empty() && end_by_start_.begin()->second < now) {
    end_by_start_.erase(end_by_start_.begin());
  }
  auto next = end_by_start_.upper_bound(end);
  while (next != end_by_start_.begin() && std::prev(next)->second >= start) {
    const auto [other_start, other_end] = *std::prev(next);
    ns_ -= other_end - other_start;
    start = std::min(start, other_start);
    end = std::max(end, other_end);
    end_by_start_.erase(std::prev(next));
  }
  ns_ += end - start;
  end_by_start_.emplace_hint(next, start, end);
}

std::string Truth::json() const {
  nlohmann::json described = nlohmann::json::array();
  for (const auto& [ordinal, device] : devices) {
    nlohmann::json samples = nlohmann::json::array();
    for (const auto& [key, count] : device.samples) {
      const auto& [function, offset, reason] = key;
      samples.push_back(
          {{"function", function}, {"offset", offset}, {"reason", reason}, {"count", count}});
    }
    described.push_back({{"uuid", device.uuid},
                         {"busy_ns", device.busy.ns()},
                         {"kernels", describe(device.kernels)},
                         {"transfers", describe(device.transfers)},
                         {"samples", samples}});
  }
  const nlohmann::json all = {
      {"pid", ::getpid()}, {"devices", described}, {"counts", counts}, {"violations", violations}};
  return all.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace standin
