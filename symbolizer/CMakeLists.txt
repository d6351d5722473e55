add_library(sprof_symbolizer STATIC
  address_space.cpp
  code_follower.cpp
  code_names.cpp
  cold_parts.cpp
  cubin.cpp
  debug_file.cpp
  debug_info.cpp
  demangle.cpp
  elf_file.cpp
  frame_shape.cpp
  function_ranges.cpp
  instructions_x86_64.cpp
  jit_registry.cpp
  kernel_symbols.cpp
  live_code.cpp
  module.cpp
  module_cache.cpp
  perf_map.cpp
  source_lines.cpp
  symbol_table.cpp
  unwind_rules.cpp
  unwinder.cpp
)
target_link_libraries(sprof_symbolizer
  PUBLIC sprof_base PRIVATE dep::dw dep::elf dep::iberty dep::zlib dep::zydis)
