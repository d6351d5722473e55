// Has the thread and the names of the autograd engine's device thread, for machines without a GPU.
#include <pthread.h>

#include <thread>

#include "burn.h"

extern "C" NOINLINE void run_node() { burn(0.1); }
extern "C" NOINLINE void inherit_name() { burn(0.1); }

namespace torch::autograd {

struct Engine {
  NOINLINE static void thread_init() {
    ::pthread_setname_np(::pthread_self(), "pt_autograd_0");
    run_node();
    std::thread(inherit_name).join();
  }
};

}  // namespace torch::autograd

extern "C" void run_backward() { std::thread(torch::autograd::Engine::thread_init).join(); }
