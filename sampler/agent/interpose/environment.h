// The job's variables, among which it may set its rank at any time.
#pragma once

#include <string_view>

#include "sampler/protocol/messages.h"

namespace sprof::agent {

void prepare_environment() noexcept;

// Not getenv, which bash replaces with one that does not work yet. Empty if it is not set.
[[nodiscard]] std::string_view find_variable(std::string_view name) noexcept;

// From the first of kRankVariables that is set.
[[nodiscard]] RankText find_rank() noexcept;

}  // namespace sprof::agent
