#include "sampler/agent/interpose/environment.h"

#include <algorithm>
#include <cstdlib>

#include "sampler/agent/core/channel.h"
#include "sampler/agent/core/system.h"

namespace sprof::agent {
namespace {

constinit NextFunction<int(const char*, const char*, int)> g_next_setenv("setenv");
constinit NextFunction<int(char*)> g_next_putenv("putenv");

// `setting` is a name, with or without its value.
void announce_if_rank(std::string_view setting) {
  const auto is_set = [&](std::string_view name) {
    return setting.starts_with(name) &&
           (setting.size() == name.size() || setting[name.size()] == '=');
  };
  if (std::ranges::any_of(kRankVariables, is_set) && g_channel.active() &&
      g_channel.belongs_to_caller()) {
    g_channel.send(MessageType::kRankVariable, {bytes_of(find_rank())});
  }
}

}  // namespace

void prepare_environment() noexcept { look_up(g_next_setenv, g_next_putenv); }

std::string_view find_variable(std::string_view name) noexcept {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    std::string_view text(*entry);
    if (!text.starts_with(name)) continue;
    text.remove_prefix(name.size());
    if (text.starts_with('=')) return {text.data() + 1, text.size() - 1};
  }
  return {};
}

RankText find_rank() noexcept {
  RankText text{};
  for (const char* name : kRankVariables) {
    const std::string_view rank = find_variable(name);
    std::copy_n(rank.begin(), std::min(rank.size(), text.size()), text.begin());
    if (!rank.empty()) break;
  }
  return text;
}

SPROF_EXPORT int setenv(const char* name, const char* value, int replaces) noexcept {
  const int result = g_next_setenv.get()(name, value, replaces);
  if (result == 0) announce_if_rank(name);
  return result;
}

// os.environ calls this one before Python 3.9.
SPROF_EXPORT int putenv(char* setting) noexcept {
  const int result = g_next_putenv.get()(setting);
  if (result == 0) announce_if_rank(setting);
  return result;
}

}  // namespace sprof::agent
