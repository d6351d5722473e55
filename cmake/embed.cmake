# sprof_embed(TARGET HEADER NAME FILE [NAME FILE]...) lets TARGET include "embedded/HEADER", which
# holds each file's text as the string_view sprof::embedded::NAME. It is written while configuring,
# so that linters find it, and a change to any file configures again.
function(sprof_embed target header)
  set(text "#pragma once\n\n#include <string_view>\n\nnamespace sprof::embedded {\n")
  while(ARGN)
    list(POP_FRONT ARGN name file)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} contents)
    string(APPEND text "constexpr std::string_view ${name} = R\"embedded(${contents})embedded\";\n")
  endwhile()
  set(path ${PROJECT_BINARY_DIR}/generated/embedded/${header})
  file(WRITE ${path}.new "${text}}\n")
  file(COPY_FILE ${path}.new ${path} ONLY_IF_DIFFERENT)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()
