# gh_cli is the whole program but for main(), so that tests can link it against a stand-in for the CUDA Runtime.

gh_system_library(gh_edit ARCHIVE libedit.a HEADER histedit.h PACKAGE libedit-dev)
gh_system_library(gh_tinfo ARCHIVE libtinfo.a HEADER term.h PACKAGE libncurses-dev)
gh_system_library(gh_bsd ARCHIVE libbsd.a HEADER bsd/string.h PACKAGE libbsd-dev)
gh_system_library(gh_md ARCHIVE libmd.a HEADER md5.h PACKAGE libmd-dev)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(main|loader)\\.c$")
add_library(gh_cli STATIC ${sources})
target_link_libraries(gh_cli PUBLIC gh_bindings gh_whole_engine gh_emu gh_cuda gh_jansson gh_lua gh_edit gh_tinfo gh_bsd gh_md)
set_source_files_properties(common/sys.c PROPERTIES COMPILE_DEFINITIONS GH_VERSION="${PROJECT_VERSION}")
# Lets scripts load Lua modules written in C.
target_link_options(gh_cli INTERFACE LINKER:--export-dynamic-symbol=lua*)

# Each of these adds to the two lists from which embedded.c is made.
macro(embed_module name path)
  string(MAKE_C_IDENTIFIER "gh_host_lua_${name}" symbol)
  gh_embed(gh_cli ${symbol} ${path})
  string(APPEND GH_DECLARATIONS "extern const char ${symbol}[];\n")
  string(APPEND GH_ROWS "    {\"${name}\", ${symbol}},\n")
endmacro()

macro(embed_folder prefix folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.lua)
  list(FILTER files EXCLUDE REGEX "\\.d\\.lua$")
  foreach(file ${files})
    string(REGEX REPLACE "\\.lua$" "" module ${file})
    string(REPLACE "/" "." module ${module})
    embed_module(${prefix}${module} ${folder}/${file})
  endforeach()
endmacro()

macro(embed_package name package)
  find_file(GH_LUA_${name} ${name}.lua PATH_SUFFIXES share/lua/5.4)
  if(NOT GH_LUA_${name})
    message(FATAL_ERROR "${name}.lua not found: install ${package}, or run scripts/setup")
  endif()
  embed_module(${name} ${GH_LUA_${name}})
  gh_notice(${package})
endmacro()

embed_folder("" ${CMAKE_CURRENT_SOURCE_DIR})
embed_folder("meta." ${PROJECT_SOURCE_DIR}/bindings/lua/meta)
embed_module(selftest.ptx ${PROJECT_BINARY_DIR}/kernels/defects.ptx)
add_dependencies(gh_cli gh_defects)
embed_package(luaunit lua-unit)
configure_file(embedded.c.in embedded.c @ONLY)
target_sources(gh_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)

# The dynamic loader runs this in a namespace of its own, where no sanitizer works.
add_library(gh_loader MODULE loader/loader.c)
foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES)
  set_target_properties(gh_loader PROPERTIES ${property} $<TARGET_PROPERTY:gh_settings,INTERFACE_${property}>)
endforeach()
target_compile_options(gh_loader PRIVATE -fno-sanitize=all)
set_target_properties(gh_loader PROPERTIES OUTPUT_NAME gpuharness-loader LIBRARY_OUTPUT_DIRECTORY ${GH_FRONTS_FOLDER})
add_dependencies(fronts gh_loader)

add_executable(gpuharness main.c)
add_dependencies(gpuharness fronts)
target_link_libraries(gpuharness PRIVATE gh_cli)
set_target_properties(gpuharness PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
