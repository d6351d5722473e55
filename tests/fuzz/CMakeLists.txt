# Only scripts/fuzz builds these. Other trees list them, so that clang-tidy knows their flags.
add_library(fuzzer_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
add_custom_target(fuzzers)

function(add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzzer_entry ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_fuzzer(cubin sprof_symbolizer)
add_fuzzer(line_table sprof_sampler_stacks_names)
add_fuzzer(python_walk sprof_sampler_cpython)
add_fuzzer(recording random_recording sprof_report_output_html dep::protozero)
add_fuzzer(ring sprof_sampler_sources_agent)
add_fuzzer(unwind sprof_symbolizer)

target_link_options(fuzz_ring PRIVATE -Wl,--wrap=clock_gettime,--wrap=open)
target_compile_definitions(fuzz_cubin PRIVATE
  SPROF_TEST_CUBIN="${PROJECT_BINARY_DIR}/tests/bin/cuda/kernels.cubin")
if(TARGET test_cubins)
  add_dependencies(fuzz_cubin test_cubins)
endif()
