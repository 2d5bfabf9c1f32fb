// What the Triton bindings share.
#pragma once

#include "bindings/lua/objects.h"
#include "runtime/triton/descriptor.h"

// A call, and how many objects refer to it: its own, and one for each candidate that a script has asked for.
typedef struct gh_shared_call {
    size_t references;
    gh_triton_call call;
} gh_shared_call;

typedef struct gh_lua_call {
    gh_shared_call *shared;
    size_t config;
    bool is_candidate; // it stands for that one config of an autotuned call
} gh_lua_call;

extern const gh_lua_class gh_triton_call_class;

// triton_call.c. Pushes an object, and returns its empty call, to be filled before a script sees it.
gh_triton_call *gh_lua_push_triton_call(lua_State *L);

// triton_descriptor.c

extern const gh_lua_class gh_triton_descriptor_class;
int gh_lua_triton_descriptor(lua_State *L);
// The arguments for the descriptor at `index`, which is number `ordinal` of a launch and starts at the kernel's
// parameter `first`, both from 0. Pushes a value that they borrow from. The kernel's user value holds its layouts.
gh_triton_parts gh_lua_split_descriptor(lua_State *L, int kernel_index, int index, size_t ordinal, size_t first);

// triton_encode.c
int gh_lua_triton_encode(lua_State *L);
