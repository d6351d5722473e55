#include "report/frameworks/kernel_names.h"

#include "tests/unit/support.h"

namespace sprof {
namespace {

TEST_CASE("a templated kernel is named by what it does", "[gpu]") {
  const auto name = [](const std::string& symbol) {
    return report::gpu_name({recording::FunctionKind::kGpuKernel, symbol}, false);
  };
  CHECK(name("_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_"
             "addIfEESt5arrayIPcLm3EEEEviT0_T1_") ==
        "at::native::vectorized_elementwise_kernel<CUDAFunctor_add>");
  CHECK(name("_Z4cellIfL14cudnnRNNMode_t2E6float2Evv") == "cell");
  CHECK(name("_Z5applyI32FusedOptimizerTensorListMetadata20FusedAdamMathFunctorEvv") ==
        "apply<FusedAdamMathFunctor>");
  CHECK(name("_Z4gemmIfLi128EEvPT_") == "gemm");
  CHECK(name("triton_poi_fused_add_0") == "triton_poi_fused_add_0");
}

}  // namespace
}  // namespace sprof
