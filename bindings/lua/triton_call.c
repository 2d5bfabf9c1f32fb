// The fields of a Triton call.
#include "bindings/lua/triton.h"

gh_triton_call *gh_lua_push_triton_call(lua_State *L) {
    gh_lua_call *object = gh_lua_new(L, &gh_triton_call_class);
    object->shared = GH_NEW(gh_shared_call);
    object->shared->references = 1;
    return &object->shared->call;
}

static void release(void *object) {
    gh_shared_call *shared = ((gh_lua_call *)object)->shared;
    if (--shared->references) return;
    gh_triton_call_free(&shared->call);
    free(shared);
}

static const gh_lua_call *self(lua_State *L) { return gh_lua_check(L, 1, &gh_triton_call_class); }

static const gh_triton_config *config_of(const gh_lua_call *object) {
    return &object->shared->call.configs.items[object->config];
}

static const gh_triton_kernel *kernel_of(lua_State *L) { return &config_of(self(L))->kernel; }

static int return_text(lua_State *L, const gh_text *text) {
    lua_pushlstring(L, gh_triton_string(text), text->length);
    return 1;
}

static int return_integer(lua_State *L, uint64_t value) {
    lua_pushinteger(L, (lua_Integer)value);
    return 1;
}

static int call_name(lua_State *L) { return return_text(L, &self(L)->shared->call.name); }

static int call_metadata(lua_State *L) { return return_text(L, &self(L)->shared->call.metadata); }

static int call_description(lua_State *L) {
    return self(L)->is_candidate ? return_text(L, &config_of(self(L))->description) : 0;
}

static int call_kernel_name(lua_State *L) { return return_text(L, &kernel_of(L)->name); }

static int call_ptx(lua_State *L) { return return_text(L, &kernel_of(L)->ptx); }

static int call_ttir(lua_State *L) { return return_text(L, &kernel_of(L)->ttir); }

static int call_num_warps(lua_State *L) { return return_integer(L, kernel_of(L)->num_warps); }

static int call_shared(lua_State *L) { return return_integer(L, kernel_of(L)->shared_bytes); }

static int call_compute_capability(lua_State *L) { return return_integer(L, kernel_of(L)->compute_capability); }

static int call_scratch_size(lua_State *L) { return return_integer(L, kernel_of(L)->scratch_bytes); }

static int call_scratch_align(lua_State *L) { return return_integer(L, kernel_of(L)->scratch_align); }

static int call_num_ctas(lua_State *L) {
    const uint32_t *cluster = kernel_of(L)->cluster;
    return return_integer(L, (uint64_t)cluster[0] * cluster[1] * cluster[2]);
}

static int call_grid(lua_State *L) {
    gh_lua_push_triple(L, config_of(self(L))->grid);
    return 1;
}

static void set_sizes(lua_State *L, const char *key, const uint64_t *sizes, uint32_t rank) {
    lua_newtable(L);
    for (uint32_t i = 0; i < rank; i++) {
        lua_pushinteger(L, (lua_Integer)sizes[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, key);
}

static void set_descriptor_fields(lua_State *L, const gh_triton_descriptor *descriptor) {
    gh_lua_set_integer(L, "elem_type", descriptor->elem_type);
    gh_lua_set_integer(L, "swizzle", descriptor->swizzle);
    gh_lua_set_integer(L, "oob_fill", descriptor->oob_fill);
    set_sizes(L, "shape", descriptor->shape, descriptor->rank);
    set_sizes(L, "strides", descriptor->strides, descriptor->rank);
    set_sizes(L, "block_shape", descriptor->block_shape, descriptor->rank);
}

static void push_parameter(lua_State *L, const gh_triton_parameter *parameter) {
    lua_newtable(L);
    gh_lua_set_string(L, "type", gh_triton_kind_names[parameter->kind]);
    if (parameter->kind == GH_TRITON_ARRAY) {
        gh_lua_set_integer(L, "bytes_to_zero", (int64_t)parameter->bytes_to_zero);
        gh_lua_set_integer(L, "ptr_divisibility", (int64_t)parameter->ptr_divisibility);
    } else if (parameter->kind == GH_TRITON_DESCRIPTOR) {
        set_descriptor_fields(L, &parameter->descriptor);
    } else if (parameter->kind == GH_TRITON_BOOL) {
        lua_pushboolean(L, parameter->value[0]);
        lua_setfield(L, -2, "value");
    } else if (parameter->kind != GH_TRITON_UNKNOWN) {
        gh_lua_push_number(L, gh_number_load(gh_triton_scalar_type(parameter->kind), parameter->value));
        lua_setfield(L, -2, "value");
    }
}

static int call_parameters(lua_State *L) {
    const gh_triton_config *config = config_of(self(L));
    lua_newtable(L);
    for (size_t i = 0; i < config->parameters.count; i++) {
        push_parameter(L, &config->parameters.items[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int call_configs(lua_State *L) {
    gh_shared_call *shared = self(L)->shared;
    lua_newtable(L);
    if (!shared->call.is_autotuned || self(L)->is_candidate) {
        lua_pushvalue(L, 1);
        lua_rawseti(L, -2, 1);
        return 1;
    }
    for (size_t i = 0; i < shared->call.configs.count; i++) {
        *(gh_lua_call *)gh_lua_new(L, &gh_triton_call_class) = (gh_lua_call){shared, i, true};
        shared->references++;
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static void describe(void *object, gh_text *out) {
    const gh_lua_call *handle = object;
    const gh_triton_call *call = &handle->shared->call;
    const gh_triton_config *config = config_of(handle);
    const gh_text *name = handle->is_candidate ? &config->description : &call->name;
    if (name->length) gh_text_printf(out, "\"%s\" ", name->data);
    gh_text_printf(out, "of %s, ", gh_triton_string(&config->kernel.name));
    if (call->is_autotuned && !handle->is_candidate)
        gh_text_printf(out, "autotuned over %zu candidates", call->configs.count);
    else
        gh_text_printf(out, "grid %u x %u x %u, %u warps", config->grid[0], config->grid[1], config->grid[2],
                       config->kernel.num_warps);
}

const gh_lua_class gh_triton_call_class = {
    .name = "gpuharness.triton_call",
    .size = sizeof(gh_lua_call),
    .fields = (const luaL_Reg[]){{"name", call_name},
                                 {"metadata", call_metadata},
                                 {"description", call_description},
                                 {"kernel_name", call_kernel_name},
                                 {"ptx", call_ptx},
                                 {"ttir", call_ttir},
                                 {"compute_capability", call_compute_capability},
                                 {"grid", call_grid},
                                 {"num_warps", call_num_warps},
                                 {"num_ctas", call_num_ctas},
                                 {"shared", call_shared},
                                 {"global_scratch_size", call_scratch_size},
                                 {"global_scratch_align", call_scratch_align},
                                 {"parameters", call_parameters},
                                 {"configs", call_configs},
                                 {NULL, NULL}},
    .describe = describe,
    .release = release,
};
