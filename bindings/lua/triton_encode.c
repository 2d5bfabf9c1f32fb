// gpu.triton.encode. The call is built inside an object, so that the collector frees it after an error.
#include "bindings/lua/triton.h"

enum { DEFAULT_WARPS = 4 };

// A candidate has all but the first.
static const char *const call_fields[] = {
    "configs",
    "name",
    "metadata",
    "description",
    "kernel_name",
    "ptx",
    "ttir",
    "compute_capability",
    "grid",
    "num_warps",
    "num_ctas",
    "shared",
    "global_scratch_size",
    "global_scratch_align",
    "parameters",
    NULL,
};

static void read_text(lua_State *L, int table, const char *key, gh_text *out) {
    if (!gh_lua_push_option(L, table, key)) return;
    gh_lua_require(L, -1, LUA_TSTRING, key);
    gh_text_free(out);
    gh_text_add_bytes(out, lua_tostring(L, -1), lua_rawlen(L, -1));
    lua_pop(L, 1);
}

// Pops the value.
static uint32_t pop_count(lua_State *L, const char *what) {
    uint64_t value = gh_lua_size(L, -1, what);
    if (value > UINT32_MAX) gh_lua_wrong_type(L, -1, what, "less than 2^32");
    lua_pop(L, 1);
    return (uint32_t)value;
}

static void read_count(lua_State *L, int table, const char *key, uint32_t *out) {
    if (gh_lua_push_option(L, table, key)) *out = pop_count(L, key);
}

static void read_grid(lua_State *L, int table, uint32_t grid[3]) {
    if (!gh_lua_push_option(L, table, "grid")) return;
    grid[1] = grid[2] = 1;
    if (!lua_istable(L, -1)) {
        grid[0] = pop_count(L, "grid");
        return;
    }
    size_t length = gh_lua_list_length(L, -1, "grid");
    if (length < 1 || length > 3) gh_lua_invalid(L, "grid must have one to three sizes, but has %zu", length);
    for (size_t i = 0; i < length; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        grid[i] = pop_count(L, "each size of grid");
    }
    lua_pop(L, 1);
}

static void read_scalar(lua_State *L, int table, gh_triton_parameter *out) {
    gh_lua_options(L, table, (const char *const[]){"type", "value", NULL});
    if (!gh_lua_push_option(L, table, "value"))
        gh_lua_invalid(L, "a parameter of type %s needs a value", gh_triton_kind_names[out->kind]);
    if (out->kind == GH_TRITON_BOOL) {
        gh_lua_require(L, -1, LUA_TBOOLEAN, "the value of a bool");
        out->value[0] = (uint8_t)lua_toboolean(L, -1);
    } else {
        gh_number number = gh_lua_number(L, -1, "a parameter's value");
        gh_lua_raise_if(L, gh_number_store(gh_triton_scalar_type(out->kind), number, out->value));
    }
    lua_pop(L, 1);
}

// Returns how many there are.
static uint32_t read_sizes(lua_State *L, int table, const char *key, uint64_t limit, uint64_t out[GH_TRITON_MAX_RANK]) {
    if (!gh_lua_push_option(L, table, key)) return 0;
    size_t rank = gh_lua_list_length(L, -1, key);
    if (rank > GH_TRITON_MAX_RANK)
        gh_lua_invalid(L, "%s may have %d sizes, but has %zu", key, GH_TRITON_MAX_RANK, rank);
    for (size_t i = 0; i < rank; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        out[i] = gh_lua_size(L, -1, key);
        if (out[i] > limit) gh_lua_invalid(L, "size %zu of %s is too large", i + 1, key);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return (uint32_t)rank;
}

static void read_descriptor(lua_State *L, int table, gh_triton_descriptor *out) {
    gh_lua_options(
        L, table,
        (const char *const[]){"type", "elem_type", "swizzle", "oob_fill", "shape", "strides", "block_shape", NULL});
    read_count(L, table, "elem_type", &out->elem_type);
    read_count(L, table, "swizzle", &out->swizzle);
    read_count(L, table, "oob_fill", &out->oob_fill);
    out->rank = read_sizes(L, table, "shape", UINT64_MAX, out->shape);
    if (read_sizes(L, table, "strides", UINT64_MAX, out->strides) != out->rank ||
        read_sizes(L, table, "block_shape", UINT32_MAX, out->block_shape) != out->rank) {
        gh_lua_invalid(L, "a tensor descriptor's shape, strides and block_shape must have the same length");
    }
}

static gh_triton_parameter read_parameter(lua_State *L, int table) {
    gh_lua_require(L, table, LUA_TTABLE, "each parameter");
    int kind;
    if (!gh_lua_choice_option(L, table, "type", gh_triton_kind_names, &kind))
        gh_lua_invalid(L, "each parameter needs a type");
    gh_triton_parameter parameter = {.kind = (gh_triton_kind)kind};
    if (kind == GH_TRITON_ARRAY) {
        gh_lua_options(L, table, (const char *const[]){"type", "bytes_to_zero", "ptr_divisibility", NULL});
        gh_lua_size_option(L, table, "bytes_to_zero", &parameter.bytes_to_zero);
        gh_lua_size_option(L, table, "ptr_divisibility", &parameter.ptr_divisibility);
    } else if (kind == GH_TRITON_DESCRIPTOR) {
        read_descriptor(L, table, &parameter.descriptor);
    } else if (kind != GH_TRITON_UNKNOWN) {
        read_scalar(L, table, &parameter);
    }
    return parameter;
}

static void read_parameters(lua_State *L, int table, gh_triton_config *out) {
    if (!gh_lua_push_option(L, table, "parameters")) return;
    out->parameters.count = 0;
    for (size_t i = 0, count = gh_lua_list_length(L, -1, "parameters"); i < count; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        gh_triton_parameter parameter = read_parameter(L, lua_gettop(L));
        GH_PUSH(&out->parameters, parameter);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
}

// A key that the table lacks leaves its field unchanged.
static void read_config(lua_State *L, int table, gh_triton_config *out) {
    read_text(L, table, "description", &out->description);
    read_text(L, table, "kernel_name", &out->kernel.name);
    read_text(L, table, "ptx", &out->kernel.ptx);
    read_text(L, table, "ttir", &out->kernel.ttir);
    read_count(L, table, "compute_capability", &out->kernel.compute_capability);
    read_count(L, table, "num_warps", &out->kernel.num_warps);
    read_count(L, table, "num_ctas", &out->kernel.cluster[0]);
    read_count(L, table, "shared", &out->kernel.shared_bytes);
    read_count(L, table, "global_scratch_size", &out->kernel.scratch_bytes);
    read_count(L, table, "global_scratch_align", &out->kernel.scratch_align);
    read_grid(L, table, out->grid);
    read_parameters(L, table, out);
}

// The table at index 1 gives what the one at `table` lacks.
static void add_config(lua_State *L, int table, gh_triton_call *call) {
    GH_PUSH(&call->configs,
            (gh_triton_config){.kernel = {.num_warps = DEFAULT_WARPS, .cluster = {1, 1, 1}}, .grid = {1, 1, 1}});
    gh_triton_config *config = &call->configs.items[call->configs.count - 1];
    if (table != 1) read_config(L, 1, config);
    read_config(L, table, config);
    if (!config->kernel.name.data || !config->kernel.ptx.data)
        gh_lua_invalid(L, "a Triton call needs a kernel_name and ptx");
    const char *target = strstr(config->kernel.ptx.data, ".target sm_");
    if (target && !config->kernel.compute_capability) {
        config->kernel.compute_capability = (uint32_t)strtoul(target + strlen(".target sm_"), NULL, 10);
    }
}

// Replaces the call on top of the stack by a table of its fields.
static void replace_by_fields(lua_State *L) {
    lua_newtable(L);
    for (const char *const *field = call_fields + 1; *field; field++) {
        lua_getfield(L, -2, *field);
        lua_setfield(L, -2, *field);
    }
    lua_remove(L, -2);
}

static void add_candidates(lua_State *L, int list, gh_triton_call *call) {
    size_t count = gh_lua_list_length(L, list, "configs");
    if (!count) gh_lua_invalid(L, "configs must hold at least one candidate");
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, list, (lua_Integer)i + 1);
        if (gh_lua_test(L, -1, &gh_triton_call_class)) replace_by_fields(L);
        gh_lua_require(L, -1, LUA_TTABLE, "each of configs");
        gh_lua_options(L, -1, call_fields + 1);
        add_config(L, lua_gettop(L), call);
        lua_pop(L, 1);
    }
}

static gh_triton_call call_from_table(lua_State *L) {
    if (!lua_istable(L, 1)) gh_lua_wrong_type(L, 1, NULL, "a table or a Triton call");
    gh_lua_options(L, 1, call_fields);
    gh_triton_call *call = gh_lua_push_triton_call(L);
    read_text(L, 1, "name", &call->name);
    read_text(L, 1, "metadata", &call->metadata);
    call->is_autotuned = gh_lua_push_option(L, 1, "configs");
    if (call->is_autotuned)
        add_candidates(L, lua_gettop(L), call);
    else
        add_config(L, 1, call);
    return *call;
}

static gh_triton_call call_from_object(const gh_lua_call *object) {
    gh_triton_call call = object->shared->call;
    call.configs.items += object->config;
    if (object->is_candidate) {
        call.is_autotuned = false;
        call.configs.count = 1;
    }
    return call;
}

int gh_lua_triton_encode(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    gh_triton_call borrowed = gh_lua_test(L, 1, &gh_triton_call_class)
                                  ? call_from_object(gh_lua_check(L, 1, &gh_triton_call_class))
                                  : call_from_table(L);
    gh_text bytes = {0};
    gh_triton_encode(&borrowed, &bytes);
    gh_lua_push_text(L, &bytes);
    return 1;
}
