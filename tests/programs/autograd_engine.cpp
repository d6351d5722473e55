// Has the thread and the names of the autograd engine's device thread, for machines without a GPU.
#include <pthread.h>

#include <thread>

#include "burn.h"

extern "C" NOINLINE void run_node() { burn(0.1); }
extern "C" NOINLINE void inherit_name() { burn(0.1); }

namespace torch::autograd {

struct Engine {
  NOINLINE static void thread_init(void (*node)()) {
    ::pthread_setname_np(::pthread_self(), "pt_autograd_0");
    node();
    std::thread(inherit_name).join();
  }
};

}  // namespace torch::autograd

extern "C" void run_backward_of(void (*node)()) {
  std::thread(torch::autograd::Engine::thread_init, node).join();
}

extern "C" void run_backward() { run_backward_of(run_node); }
