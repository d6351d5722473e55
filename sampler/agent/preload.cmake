# What lets any program start with the agent in LD_PRELOAD.

# glibc 2.34 moved these functions into libc under a new version, which an older glibc refuses to
# load. So the agent is linked against outlines of their old libraries, which every glibc still has.
function(link_old_library name soname)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
  list(TRANSFORM ARGN REPLACE ".+" "void \\0(void) {}" OUTPUT_VARIABLE definitions)
  list(JOIN definitions "\n" source)
  file(GENERATE OUTPUT ${stem}.c CONTENT "${source}\n")
  file(GENERATE OUTPUT ${stem}.map CONTENT "GLIBC_2.2.5 { global: *; };\n")
  add_library(${name} SHARED ${stem}.c)
  set_target_properties(${name} PROPERTIES NO_SONAME ON)
  target_compile_options(${name} PRIVATE -fno-builtin)
  target_link_options(${name} PRIVATE -nostdlib -Wl,-soname,${soname},--version-script=${stem}.map)
  # As an option, so that the agent gets no search path that leads to it.
  target_link_options(sprof-agent PRIVATE
    -Wl,--push-state,--no-as-needed,$<TARGET_FILE:${name}>,--pop-state)
  add_dependencies(sprof-agent ${name})
endfunction()

include(CheckFunctionExists)
check_function_exists(dlsym LIBC_HAS_DLSYM)
if(LIBC_HAS_DLSYM)
  link_old_library(old_dl libdl.so.2 dladdr dlerror dlopen dlsym dlvsym)
  link_old_library(old_pthread libpthread.so.0 pthread_attr_getstack pthread_attr_getstacksize
    pthread_getattr_np pthread_getspecific pthread_key_create pthread_setspecific)
endif()

# A file for each value of $PLATFORM: see preload_name.h.
set(libraries ${PROJECT_BINARY_DIR}/lib/sprof)
foreach(platform x86_64 haswell xeon_phi)
  file(MAKE_DIRECTORY ${libraries}/${platform})
  file(CREATE_LINK ../libsprof-agent.so ${libraries}/${platform}/libsprof-agent.so SYMBOLIC)
  install(DIRECTORY ${libraries}/${platform} DESTINATION lib/sprof)
endforeach()
foreach(platform i586 i686)
  file(MAKE_DIRECTORY ${libraries}/${platform})
  add_custom_command(TARGET sprof-agent POST_BUILD VERBATIM
    COMMAND ${CMAKE_C_COMPILER} -m32 -shared -nostdlib -s -Wl,-z,noexecstack -x c /dev/null
      -o ${libraries}/${platform}/libsprof-agent.so)
  install(DIRECTORY ${libraries}/${platform} DESTINATION lib/sprof)
endforeach()
