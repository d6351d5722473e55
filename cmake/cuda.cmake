# Defines dep::cupti_headers if CUDA's and CUPTI's headers are found, and dep::nvml_header if NVML's
# is too. Nothing of CUDA is linked.
set(SPROF_CUDA_ROOT "" CACHE PATH "A CUDA toolkit, or NVIDIA's wheels unpacked")
set(SPROF_NVML_ROOT "" CACHE PATH "Holds include/nvml.h, if the toolkit does not")
# What was found under another root must not be mixed with what is found under this one.
if(NOT SPROF_CUDA_ROOT STREQUAL "${SPROF_CUDA_ROOT_SEARCHED}")
  foreach(found CUPTI_INCLUDE_DIR CUDA_INCLUDE_DIR REAL_CUPTI NVCC)
    unset(${found} CACHE)
  endforeach()
  set(SPROF_CUDA_ROOT_SEARCHED "${SPROF_CUDA_ROOT}" CACHE INTERNAL "")
endif()
set(cuda_roots ${SPROF_CUDA_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
# pip puts NVIDIA's wheels into the environment that it builds in.
if(SKBUILD)
  list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13 OUTPUT_VARIABLE wheel_roots)
  list(PREPEND cuda_roots ${SPROF_CUDA_ROOT} ${wheel_roots})
endif()
find_path(CUPTI_INCLUDE_DIR cupti_pcsampling.h
  HINTS ${cuda_roots} PATH_SUFFIXES include extras/CUPTI/include)
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${cuda_roots} PATH_SUFFIXES include)

if(CUPTI_INCLUDE_DIR AND CUDA_INCLUDE_DIR)
  file(STRINGS ${CUPTI_INCLUDE_DIR}/cupti_version.h cupti_version REGEX "define CUPTI_API_VERSION")
  string(REGEX MATCH "[0-9]+" cupti_version "${cupti_version}")
endif()

# Version 22 is CUDA 12.4, whose structures every later one keeps.
if(cupti_version GREATER_EQUAL 22)
  add_library(dep::cupti_headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(dep::cupti_headers INTERFACE ${CUPTI_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
else()
  message(WARNING "Building without GPU support: found no CUPTI headers of CUDA 12.4 or later. "
    "Pass -DSPROF_CUDA_ROOT=DIR, or build with scripts/demo, which fetches them.")
  return()
endif()

unset(NVML_INCLUDE_DIR CACHE)
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${SPROF_NVML_ROOT} ${cuda_roots} PATH_SUFFIXES include)
if(NVML_INCLUDE_DIR)
  file(STRINGS ${NVML_INCLUDE_DIR}/nvml.h nvml_is_recent REGEX "define nvmlClocksEventReasonGpuIdle")
endif()
if(nvml_is_recent)
  add_library(dep::nvml_header INTERFACE IMPORTED GLOBAL)
  target_include_directories(dep::nvml_header INTERFACE ${NVML_INCLUDE_DIR})
  # Older drivers have only the calls that newer headers deprecate.
  target_compile_options(dep::nvml_header INTERFACE -Wno-deprecated-declarations)
else()
  message(WARNING "Building without readings of a GPU's memory, clocks and power: found no recent "
    "nvml.h. Pass -DSPROF_NVML_ROOT=DIR, or build with scripts/demo, which fetches it.")
endif()
