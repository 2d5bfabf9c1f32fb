// dev:tensor_map, and what gpu.triton.descriptor shares with it.
#pragma once

#include "bindings/lua/objects.h"

int gh_lua_tensor_map(lua_State *L);
// Reads the option `key`, a list of up to GH_TENSOR_MAX_RANK sizes, and returns their number; 0 if it is absent.
uint32_t gh_lua_dimensions_option(lua_State *L, int options, const char *key, uint64_t *out);
