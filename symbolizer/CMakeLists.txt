add_library(sprof_symbolizer STATIC
  address_space.cpp
  cubin.cpp
  debug_file.cpp
  demangle.cpp
  elf_file.cpp
  function_ranges.cpp
  kernel_symbols.cpp
  module.cpp
  module_cache.cpp
  perf_map.cpp
  source_lines.cpp
  symbol_table.cpp
  unwind_rules.cpp
  unwinder.cpp
)
target_link_libraries(sprof_symbolizer PUBLIC sprof_base PRIVATE dep::dw dep::elf dep::iberty dep::zlib)
