# Defines gh_backtrace, which finds the host's source lines, and gh_ffi, which calls a user's functions.

gh_system_library(gh_ffi ARCHIVE libffi.a HEADER ffi.h PACKAGE libffi-dev)

# libbacktrace comes with GCC, in a folder that other compilers do not search for headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libbacktrace.a
                OUTPUT_VARIABLE gcc_backtrace OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET gcc_backtrace PARENT_PATH gcc_folder)
find_library(GH_BACKTRACE_ARCHIVE libbacktrace.a HINTS ${gcc_folder})
find_file(GH_BACKTRACE_HEADER backtrace.h HINTS ${gcc_folder}/include)
if(NOT GH_BACKTRACE_ARCHIVE OR NOT GH_BACKTRACE_HEADER)
  message(FATAL_ERROR "libbacktrace.a or backtrace.h not found: install gcc or libbacktrace, or run scripts/setup")
endif()
cmake_path(GET gcc_folder FILENAME gcc_version)
gh_notice(libgcc /usr/share/doc/libgcc-${gcc_version}-dev/copyright)

# It reads the debug information of every loaded object at once, and of none that is loaded later. In this copy it asks
# bindings/cuda/engine/host_symbols.c for the objects instead, which shows it one at a time.
set(backtrace_folder ${PROJECT_BINARY_DIR}/backtrace)
configure_file(${GH_BACKTRACE_HEADER} ${backtrace_folder}/backtrace.h COPYONLY)
add_custom_command(OUTPUT ${backtrace_folder}/libbacktrace.a
  COMMAND ${CMAKE_OBJCOPY} --redefine-sym dl_iterate_phdr=gh_show_one_object ${GH_BACKTRACE_ARCHIVE}
          ${backtrace_folder}/libbacktrace.a
  DEPENDS ${GH_BACKTRACE_ARCHIVE} VERBATIM)
add_custom_target(gh_backtrace_archive DEPENDS ${backtrace_folder}/libbacktrace.a)

add_library(gh_backtrace STATIC IMPORTED GLOBAL)
add_dependencies(gh_backtrace gh_backtrace_archive)
# The unwinder is linked in too, since a bare machine may have no libgcc_s.
set_target_properties(gh_backtrace PROPERTIES
  IMPORTED_LOCATION ${backtrace_folder}/libbacktrace.a
  INTERFACE_INCLUDE_DIRECTORIES ${backtrace_folder}
  INTERFACE_LINK_OPTIONS -static-libgcc)
