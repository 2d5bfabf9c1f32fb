# Compiler settings, and the helpers that every folder's CMakeLists.txt uses.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
# So that the runtime can go into a shared library.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})

# A compiler that the project has not met may warn of new things, which should not stop a user's build.
set(is_known_compiler OFF)
if(PROJECT_IS_TOP_LEVEL AND CMAKE_C_COMPILER_VERSION VERSION_LESS 15)
  set(is_known_compiler ON)
endif()
option(GPUHARNESS_WERROR "Treat warnings as errors" ${is_known_compiler})

find_package(Threads REQUIRED)

add_library(gh_settings INTERFACE)
target_include_directories(gh_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(gh_settings INTERFACE _GNU_SOURCE)
target_compile_options(gh_settings INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -ffp-contract=off
  -fno-semantic-interposition
  $<$<BOOL:${GPUHARNESS_WERROR}>:-Werror>)
target_link_libraries(gh_settings INTERFACE Threads::Threads m)
option(GPUHARNESS_ASSERTIONS "Check invariants at run time, as sanitized builds always do" OFF)
if(GPUHARNESS_SANITIZE OR GPUHARNESS_ASSERTIONS)
  target_compile_definitions(gh_settings INTERFACE GH_ASSERTIONS)
endif()
if(GPUHARNESS_SANITIZE)
  target_compile_options(gh_settings INTERFACE
    -fsanitize=${GPUHARNESS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(gh_settings INTERFACE -fsanitize=${GPUHARNESS_SANITIZE})
endif()

# Every layer, for the tests to link.
add_library(gh_layers INTERFACE)

# gh_layer(NAME [LIBRARY...]): a static library of the C files in the current folder and below.
function(gh_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC gh_settings ${ARGN})
  target_link_libraries(gh_layers INTERFACE ${name})
endfunction()

# gh_system_library(NAME ARCHIVE a HEADER h PACKAGE p [SUFFIX folder]): a static archive from the system's packages.
function(gh_system_library name)
  cmake_parse_arguments(ARG "" "ARCHIVE;HEADER;PACKAGE" "SUFFIX" ${ARGN})
  find_library(${name}_ARCHIVE ${ARG_ARCHIVE})
  find_path(${name}_HEADERS ${ARG_HEADER} PATH_SUFFIXES ${ARG_SUFFIX})
  if(NOT ${name}_ARCHIVE OR NOT ${name}_HEADERS)
    message(FATAL_ERROR "${ARG_ARCHIVE} or ${ARG_HEADER} not found: install ${ARG_PACKAGE}, or run scripts/setup")
  endif()
  gh_notice(${ARG_PACKAGE})
  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_ARCHIVE} INTERFACE_INCLUDE_DIRECTORIES ${${name}_HEADERS})
endfunction()
