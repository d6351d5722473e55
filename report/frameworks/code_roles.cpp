#include "report/frameworks/code_roles.h"

#include <algorithm>

#include "base/text.h"
#include "recording/markers.h"
#include "report/frameworks/operator_names.h"

namespace sprof::report {
namespace {

namespace marker = recording::marker;
using Texts = std::initializer_list<std::string_view>;

bool starts(std::string_view text, Texts prefixes) { return starts_with_any(text, prefixes); }

bool has(std::string_view text, Texts parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

// PyTorch may be run from a checkout, so its files are told by the end of their paths.
std::optional<Phase> python_phase(std::string_view name, std::string_view file) {
  if (name == "_find_and_load" && contains(file, "importlib")) return Phase::kImport;
  if (has(file, {"/torch/_dynamo/convert_frame.py", "/torch/_inductor/compile_fx.py"})) {
    return Phase::kCompiling;
  }
  if (has(file, {"/torch/serialization.py", "/torch/distributed/checkpoint/", "/safetensors/"})) {
    return Phase::kCheckpointing;
  }
  if (contains(file, "/torch/utils/data/")) return Phase::kDataLoading;
  if (has(file, {"/torch/distributed/distributed_c10d.py",
                 "/torch/distributed/_functional_collectives"})) {
    return Phase::kCommunication;
  }
  if (has(file, {"/torch/optim/", "/torch/nn/utils/clip_grad.py", "/amp/grad_scaler.py"})) {
    return Phase::kOptimizer;
  }
  if (file.ends_with("/torch/autograd/__init__.py") ||
      (file.ends_with("/torch/_tensor.py") && name.ends_with("backward"))) {
    return Phase::kBackward;
  }
  if (file.ends_with("/torch/nn/modules/module.py") && name.ends_with("_call_impl")) {
    return Phase::kForward;
  }
  return std::nullopt;
}

uint16_t python_tags(std::string_view name, std::string_view file) {
  if (contains(file, "/torch/utils/data/")) {
    if (name == "_worker_loop") return tag::kLoaderWorker;
    if (name.starts_with("_SingleProcess")) return tag::kLoadingInProcess;
    if (name.starts_with("_MultiProcessing")) {
      if (contains(name, ".__init__")) return tag::kStartingWorkers;
      if (contains(name, "._shutdown_workers")) return tag::kStoppingWorkers;
    }
    if (file.ends_with("/_utils/fetch.py")) return tag::kFetching;
  }
  if (name.ends_with("_bootstrap") && file.ends_with("/multiprocessing/process.py")) {
    return tag::kChildProcess;
  }
  if (has(file, {"/multiprocessing/popen_spawn", "/multiprocessing/popen_forkserver"})) {
    return tag::kPickling;
  }
  // Optimizers and loaders call record_function whether or not a profiler is on.
  if (has(file, {"/torch/profiler/profiler.py", "/torch/autograd/profiler"}) &&
      !starts(name, {"record_function", "<module>"}) && contains(name, ".")) {
    return tag::kProfiler;
  }
  if (contains(file, "/torch/cuda/") && name == "_lazy_init") return tag::kCudaInit;
  if (contains(file, "/torch/distributed/") &&
      has(name,
          {"init_process_group", "new_group", "_verify_param_shape", "_sync_module_states"})) {
    return tag::kJoiningGroup;
  }
  return 0;
}

bool allocates(std::string_view name) {
  constexpr std::string_view kNames[] = {"malloc", "calloc",         "realloc",       "free",
                                         "cfree",  "posix_memalign", "aligned_alloc", "memalign",
                                         "munmap", "madvise",        "brk",           "sbrk"};
  return std::ranges::count(kNames, name) != 0 ||
         starts(name,
                {"operator new", "operator delete", "_int_", "__libc_malloc", "__libc_free",
                 "c10::alloc_cpu", "c10::free_cpu", "at::detail::empty_", "c10::TensorImpl::~",
                 "c10::StorageImpl::~", "THPVariable_dealloc", "THPVariable_subclass_dealloc",
                 "THPVariable_clear", "c10::cuda::CUDACachingAllocator", "mkl_serv_malloc"});
}

// oneDNN builds descriptors on every call, and copies operands into its own layouts and back.
bool sets_up_onednn(std::string_view name) {
  return starts(name, {"dnnl", "ideep::"}) &&
         has(name,
             {"reorder", "_create", "_destroy", "primitive_desc", "dnnl_memory", "::memory::"});
}

bool is_arithmetic(std::string_view name) {
  return starts(name, {"at::internal::invoke_parallel", "at::internal::serial_for_each",
                       "at::TensorIteratorBase::serial_for_each", "_ZN3c1012function_ref",
                       "at::vec::", "at::native::AVX", "at::native::DEFAULT::",
                       "at::native::cpublas::", "dnnl_primitive_execute", "mkl_blas_", "mkl_vml_",
                       "Sleef_", "fbgemm::", "xnn_", "c10::function_ref::callback_fn"});
}

// Its frames have lines as Python's do, but no interpreter runs them.
bool is_cython(std::string_view file) {
  return file.ends_with(".pyx") || file.ends_with(".pxi") || file.ends_with(".pxd");
}

void describe_native(CodeRole& role, std::string_view name) {
  const auto set = [&](Activity activity, bool is_firm) {
    role.activity = activity;
    role.is_firm = is_firm;
  };
  if (allocates(name)) {
    set(Activity::kAllocation, true);
  } else if (sets_up_onednn(name)) {
    set(Activity::kOneDnnSetup, true);
  } else if (is_arithmetic(name)) {
    set(Activity::kArithmetic, true);
  } else if (name.starts_with("ideep::")) {
    set(Activity::kOneDnnSetup, false);
  } else if (name.starts_with("at::native::")) {
    set(Activity::kArithmetic, false);
  } else if (starts(name, {"torch::autograd::", "torch::ADInplaceOrView::", "THPEngine_",
                           "THPFunction_"}) &&
             !has(name, {"THPVariable", "TypeError_to", "::utils::wrap"})) {
    set(Activity::kAutograd, false);
  } else if (starts(name, {"at::", "c10::", "torch::", "THPVariable"})) {
    set(Activity::kDispatch, false);
  }

  if (starts(name, {"at::", "c10::", "torch::", "THP"})) role.tags |= tag::kTorch;
  if (starts(name, {"c10d::", "gloo::", "nccl"})) role.phase = Phase::kCommunication;
  if (name == "torch::autograd::Engine::thread_main") role.phase = Phase::kBackward;
  if (starts(name, {"Py_Finalize", "__run_exit_handlers"}) || name == "exit")
    role.phase = Phase::kShutdown;
  if (starts(name,
             {"torch::profiler::impl::ThreadLocalSubqueue", "torch::autograd::profiler::onFunction",
              "torch::autograd::profiler::Kineto"})) {
    role.tags |= tag::kProfiler;
  }
  if (starts(name,
             {"cuInit", "cuDevicePrimaryCtxRetain", "cuCtxCreate", "cuModuleLoad", "cuLibraryLoad",
              "cublasCreate", "cublasLtCreate", "cudnnCreate", "cudnnFind", "nvrtcCompile"})) {
    role.tags |= tag::kCudaInit;
  }
  role.stays_on_gpu = starts(name, {"at::native::copy_device_to_device", "cudaMemset", "cuMemset",
                                    "cudaMemcpyPeer", "cuMemcpyPeer", "cuMemcpyDtoD"});
}

void describe_marker(CodeRole& role, std::string_view name) {
  role.is_firm = true;
  if (name == marker::kParallelSpin) role.activity = Activity::kSpinning;
  if (name == marker::kPoolSpin) role.activity = Activity::kPoolSpinning;
  if (name == marker::kGpuLaunch || name == marker::kGpuDriver) role.activity = Activity::kGpuCall;
  if (name == marker::kGpuSync || name == marker::kGpuCopy) role.activity = Activity::kGpuWait;
  if (name == marker::kParallelWorker) role.tags = tag::kParallelWorker;
  if (name == marker::kGarbageCollection) role.tags = tag::kCollecting;
  if (name == marker::kKernel) role.tags = tag::kPageFault;
  if (name == recording::wait::kGil) role.tags = tag::kAwaitingGil;
}

// Views and their kin compute nothing.
bool only_reshapes(std::string_view name) {
  return starts(name,
                {"aten::as_strided", "aten::view", "aten::select", "aten::slice", "aten::narrow",
                 "aten::transpose", "aten::permute", "aten::expand", "aten::squeeze",
                 "aten::unsqueeze", "aten::detach", "aten::alias", "aten::empty", "aten::split",
                 "aten::unbind", "aten::chunk", "aten::unsafe_", "aten::_unsafe_view"}) ||
         name == "aten::t";
}

}  // namespace

std::string_view name_of(Phase phase) {
  constexpr std::string_view kNames[kPhaseCount] = {
      "other",     "import",        "compiling",     "data loading", "forward",    "backward",
      "optimizer", "communication", "checkpointing", "shutdown",     "not sampled"};
  return kNames[static_cast<size_t>(phase)];
}

std::string_view name_of(Activity activity) {
  constexpr std::string_view kNames[kActivityCount] = {"other native code",
                                                       "Python",
                                                       "dispatch",
                                                       "autograd bookkeeping",
                                                       "allocation",
                                                       "oneDNN set-up",
                                                       "arithmetic",
                                                       "OpenMP spinning",
                                                       "thread pool spinning",
                                                       "GPU launches and driver",
                                                       "waiting for the GPU",
                                                       "not sampled"};
  return kNames[static_cast<size_t>(activity)];
}

CodeRole role_of(const Function& function) {
  CodeRole role;
  switch (function.kind) {
    case FunctionKind::kPython:
      return {python_phase(function.name, function.file),
              is_cython(function.file) ? Activity::kOtherNative : Activity::kPython, false, false,
              python_tags(function.name, function.file)};
    case FunctionKind::kOperator:
      role.activity = is_autograd_node(function) ? Activity::kAutograd : Activity::kDispatch;
      if (function.operator_name.starts_with("inductor::")) role.activity = Activity::kArithmetic;
      role.is_firm =
          role.activity == Activity::kArithmetic || only_reshapes(function.operator_name);
      role.calls_system = false;
      role.tags = tag::kTorch;
      return role;
    case FunctionKind::kMarker:
    case FunctionKind::kWait:
      describe_marker(role, function.name);
      return role;
    case FunctionKind::kGpuKernel:
      if (function.name.starts_with("nccl")) role.tags = tag::kGpuCollective;
      return role;
    case FunctionKind::kKernel:
      return role;
    default:
      describe_native(role, function.name);
  }
  const bool in_runtime = starts(function.library, {"libc.so", "libc-2", "libpthread", "[vdso]"});
  const bool is_wrapper =
      in_runtime && !allocates(function.name) && !has(function.name, {"mem", "str"});
  // An inner function of the C library does what its caller does.
  if (!is_wrapper || !function.unnamed) {
    role.calls_system =
        is_wrapper || starts(function.library, {"libgomp", "libomp", "libiomp", "libsprof"});
  }
  return role;
}

}  // namespace sprof::report
