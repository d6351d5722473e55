#include "report/frameworks/known_packages.h"

#include "base/text.h"

namespace sprof::report {
namespace {

struct KnownPackages {
  PackageKind kind;
  std::string_view names;  // One that ends in a star stands for all that begin so.
};

constexpr KnownPackages kKnownPackages[] = {
    // Frameworks and their launchers.
    {PackageKind::kTool,
     "torch torchx triton lightning lightning_fabric pytorch_lightning transformers accelerate "
     "deepspeed horovod "
     "composer colossalai jax tensorflow keras"},
    // Workers and servers.
    {PackageKind::kTool,
     "ray submitit joblib loky dask distributed pyspark mpi4py celery uvicorn gunicorn flask "
     "django streamlit gradio"},
    // Experiments.
    {PackageKind::kTool, "wandb mlflow tensorboard* clearml* comet_ml dvc optuna"},
    // Notebooks.
    {PackageKind::kTool,
     "IPython ipykernel* jupyter* notebook nbconvert nbclient papermill marimo colab_kernel*"},
    // Tests, debuggers and profilers.
    {PackageKind::kTool,
     "pytest _pytest py xdist nose* tox nox coverage debugpy pydevd* ipdb pudb sprof scalene "
     "memray pyinstrument viztracer kernprof line_profiler"},
    // Environments.
    {PackageKind::kTool, "pip pipx pipenv poetry pdm hatch uv conda setuptools"},
    // Command lines, and what finds an entry point's module.
    {PackageKind::kGoBetween,
     "click rich_click typer fire hydra absl tyro jsonargparse cyclopts pkg_resources "
     "importlib_metadata __editable__* _distutils_hack _virtualenv"},
};

}  // namespace

PackageKind kind_of_package(std::string_view name) {
  for (const KnownPackages& row : kKnownPackages) {
    for (std::string_view rest = row.names; !rest.empty();) {
      const std::string_view known = take_word(rest);
      if (known.ends_with('*') ? name.starts_with(known.substr(0, known.size() - 1))
                               : name == known) {
        return row.kind;
      }
    }
  }
  return PackageKind::kUnknown;
}

}  // namespace sprof::report
