// Gloo, NCCL and every other backend construct a c10d::Backend from their rank and size.
#include "sampler/agent/torch/group_hook.h"

#include "sampler/agent/core/channel.h"
#include "sampler/agent/core/late_wrappers.h"
#include "sampler/agent/core/system.h"
#include "sampler/agent/torch/job_symbols.h"
#include "sampler/agent/torch/own_frames.h"

#define SPROF_MAKE_BACKEND "_ZN4c10d7BackendC2Eii"

namespace sprof::agent {
namespace {

constinit JobFunction<void(void*, int, int)> g_make_backend(SPROF_MAKE_BACKEND);

// Any other group numbers its members anew.
bool makes_default_group() {
  constexpr std::string_view kFile = "distributed/distributed_c10d.py";
  for (OwnFrame frame = OwnFrame::top(); frame; frame = frame.caller()) {
    if (frame.runs("init_process_group", kFile)) return true;
  }
  return false;
}

}  // namespace

// It ends in a tail call, so that no frame of ours is in an exception's way.
extern "C" void sprof_make_backend(void* backend, int rank, int size) {
  // A group of one says nothing of the tasks that a launcher has started beside it.
  if (rank >= 0 && size > 1 && g_channel.active() && makes_default_group()) {
    g_channel.send(MessageType::kGroupRank,
                   {bytes_of(GroupRankMessage{static_cast<uint32_t>(rank)})});
  }
  return g_make_backend.get()(backend, rank, size);
}

SPROF_EXPORT void make_backend(void*, int, int) asm(SPROF_MAKE_BACKEND)
    __attribute__((alias("sprof_make_backend")));

void install_group_hook() noexcept {
  const Wrapped hook = g_make_backend.wrapped_by(sprof_make_backend);
  if (hook.function != 0) wrap_every_call({&hook, 1});
}

}  // namespace sprof::agent
