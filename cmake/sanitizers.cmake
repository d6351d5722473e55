# One tree serves the unit tests and the fuzzers. Its agent cannot be linked, and is not needed.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "SPROF_FUZZ needs Clang, for libFuzzer. scripts/fuzz sees to that.")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
# The assertions catch an index that is past a container's end but inside its allocation.
add_compile_definitions(_GLIBCXX_ASSERTIONS)
set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function)
# ASan finds what the checks of null pointers and object sizes would, and they are slow to compile.
set(library_code ${CMAKE_CURRENT_LIST_DIR}/library_code.txt)
add_compile_options(${sanitizers} -fno-sanitize=null,object-size -fno-sanitize-recover=all
  -fsanitize-ignorelist=${library_code} -fsanitize-coverage-ignorelist=${library_code})
add_link_options(${sanitizers})
