# Programs whose true profile is known. None has frame pointers, unless it says so.
add_compile_options(-O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls -D_GNU_SOURCE)
add_link_options(-pthread -Wl,--build-id)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

foreach(name stacks signals shared_signal crowds short_lived restrict reuse load_python)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

foreach(name foreign_signal locks_memory stopped_calls)
  add_executable(${name} ${name}.c)
endforeach()

add_executable(spin spin.c)
add_executable(spin_static spin.c)
target_link_options(spin_static PRIVATE -static)
add_executable(spin_without_tables spin.c)
target_compile_options(spin_without_tables PRIVATE
  -g0 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables)

foreach(name first second)
  add_library(plugin_${name} MODULE plugin.c)
  target_compile_definitions(plugin_${name} PRIVATE PLUGIN_WORK=${name}_plugin_work)
endforeach()

add_library(gvisor_sockets MODULE gvisor_sockets.c)

add_library(split MODULE split.c split_twin.c)

add_executable(future_python future_python.c)
set_target_properties(future_python PROPERTIES ENABLE_EXPORTS ON)

add_library(layout_probe MODULE layout_probe.cpp)
target_link_libraries(layout_probe PRIVATE sprof_sampler_cpython)

add_executable(encode_event encode_event.cpp)
target_link_libraries(encode_event PRIVATE sprof_sampler_sources_perf)

foreach(name deep_stacks print_progress repeat_recording)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE sprof_recording)
endforeach()

add_library(autograd_engine MODULE autograd_engine.cpp)

add_library(torch_outline MODULE torch_outline.cpp)
target_compile_options(torch_outline PRIVATE -O0)

# The program binds lazily, and the libraries at once into read-only slots.
add_executable(openmp_lazy openmp_gnu.c)
target_compile_options(openmp_lazy PRIVATE -fopenmp)
target_link_options(openmp_lazy PRIVATE -Wl,-z,lazy)
target_link_libraries(openmp_lazy PRIVATE gomp ${CMAKE_DL_LIBS})

function(add_openmp_library name source runtime)
  add_library(${name} MODULE ${source})
  target_compile_options(${name} PRIVATE -fopenmp ${ARGN})
  target_link_options(${name} PRIVATE -Wl,-z,now,-z,relro)
  target_link_libraries(${name} PRIVATE ${runtime} ${CMAKE_DL_LIBS})
endfunction()

add_openmp_library(openmp_gnu openmp_gnu.c gomp -fno-plt)
find_library(LLVM_OPENMP NAMES libomp.so.5)
if(LLVM_OPENMP)
  add_openmp_library(openmp_gnu_on_llvm openmp_gnu.c ${LLVM_OPENMP})
  add_openmp_library(openmp_llvm openmp_llvm.c ${LLVM_OPENMP})
endif()
