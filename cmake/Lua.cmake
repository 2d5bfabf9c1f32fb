# Defines gh_lua, the static Lua 5.4 library.

gh_system_library(gh_lua ARCHIVE liblua5.4.a HEADER lua5.4/lua.h PACKAGE liblua5.4-dev)
set_target_properties(gh_lua PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES ${gh_lua_HEADERS}/lua5.4
  INTERFACE_LINK_LIBRARIES "m;${CMAKE_DL_LIBS}")
