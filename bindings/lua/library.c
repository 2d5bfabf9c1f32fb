// gpu.library: calling the functions of a user's shared library through libffi.
#include <ffi.h>

#include "bindings/cuda/calls/streams.h"
#include "bindings/lua/library_file.h"
#include "bindings/lua/objects.h"
#include "runtime/core/pointers.h"

typedef struct function {
    gh_prototype prototype;
    gh_library_function code;
    ffi_cif interface;
    ffi_type *types[GH_MAX_PROTOTYPE_PARAMETERS];
} function;

static const char scalar_key; // of gpu.scalar, in the registry

static void release_function(void *object) {
    gh_prototype_free(&(*(function **)object)->prototype);
    free(*(function **)object);
}

static void describe_function(void *object, gh_text *out) { gh_text_add(out, (*(function **)object)->prototype.name); }

// Only ever an upvalue of the Lua function that a script gets.
static const gh_lua_class function_class = {.name = "gpuharness.library_function",
                                            .size = sizeof(function *),
                                            .describe = describe_function,
                                            .release = release_function};

// The narrow floats are structs of one integer, and are passed as that.
static ffi_type *ffi_type_of(const gh_c_type *type) {
    static ffi_type *const numbers[GH_TYPE_COUNT] = {
        [GH_I8] = &ffi_type_sint8,    [GH_U8] = &ffi_type_uint8,     [GH_I16] = &ffi_type_sint16,
        [GH_U16] = &ffi_type_uint16,  [GH_I32] = &ffi_type_sint32,   [GH_U32] = &ffi_type_uint32,
        [GH_I64] = &ffi_type_sint64,  [GH_U64] = &ffi_type_uint64,   [GH_F16] = &ffi_type_uint16,
        [GH_BF16] = &ffi_type_uint16, [GH_F8E4M3] = &ffi_type_uint8, [GH_F8E5M2] = &ffi_type_uint8,
        [GH_F32] = &ffi_type_float,   [GH_F64] = &ffi_type_double};
    if (type->form == GH_C_VOID) return &ffi_type_void;
    return type->form == GH_C_POINTER || type->form == GH_C_STREAM ? &ffi_type_pointer : numbers[type->element];
}

// Arguments

static const char *push_label(lua_State *L, const function *self, int index) {
    return lua_pushfstring(L, "argument %d (%s) of %s", index, self->prototype.parameters.items[index - 1].text,
                           self->prototype.name);
}

static void raise_if(lua_State *L, const function *self, int index, gh_status status) {
    if (!status) return;
    gh_lua_raise(L, gh_report_prefix(status, "argument %d (%s) of %s: ", index,
                                     self->prototype.parameters.items[index - 1].text, self->prototype.name));
}

static uint64_t to_number(lua_State *L, const function *self, int index, const gh_c_type *type) {
    uint64_t bits = 0;
    const gh_scalar *scalar = gh_lua_test_scalar(L, index);
    if (scalar && scalar->type == type->element && type->form == GH_C_NUMBER) {
        memcpy(&bits, scalar->bytes, gh_type_size(scalar->type));
        return bits;
    }
    if (lua_isboolean(L, index) && !gh_type_is_float(type->element)) return (uint64_t)lua_toboolean(L, index);
    if (lua_type(L, index) != LUA_TNUMBER) {
        gh_lua_wrong_type(L, index, push_label(L, self, index), type->form == GH_C_BOOL ? "a boolean" : "a number");
    }
    gh_number number = gh_lua_number(L, index, NULL);
    double value = gh_number_to_double(number);
    if (type->form == GH_C_BOOL && value != 0 && value != 1) {
        gh_lua_wrong_type(L, index, push_label(L, self, index), "true, false, 1 or 0");
    }
    if (type->element == GH_U64 && value < 0) gh_lua_wrong_type(L, index, push_label(L, self, index), "0 or more");
    raise_if(L, self, index, gh_number_store(type->element, number, &bits));
    return bits;
}

static gh_status check_elements(gh_view view, gh_type wanted) {
    bool are_integers = !gh_type_is_float(wanted) && !gh_type_is_float(view.type);
    if (wanted == GH_U8 || view.type == GH_U8 || view.type == wanted) return NULL;
    if (are_integers && gh_type_size(wanted) == gh_type_size(view.type)) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "got elements of %s; if that is meant, pass a view of %s",
                   gh_type_names[view.type], gh_type_names[wanted]);
}

static uint64_t to_pointer(lua_State *L, const function *self, int index, const gh_c_type *type) {
    const gh_scalar *scalar = gh_lua_test_scalar(L, index);
    if (lua_isnil(L, index)) return 0;
    if (scalar && scalar->type == GH_PTR) return (uint64_t)gh_number_load(GH_PTR, scalar->bytes).integer;
    if (type->form == GH_C_STREAM) {
        if (lua_isinteger(L, index) && lua_tointeger(L, index) == 0) return 0;
        if (!gh_lua_test(L, index, &gh_stream_class)) {
            gh_lua_wrong_type(L, index, push_label(L, self, index), "a stream or nil");
        }
        return (uintptr_t)gh_stream_handle(gh_lua_check_stream(L, index));
    }
    bool takes_string = type->element == GH_U8 && (type->is_const || type->is_text);
    if (lua_type(L, index) == LUA_TSTRING && takes_string) {
        // A copy, which is aligned for any struct, and which a careless function may write to.
        size_t size = lua_rawlen(L, index) + 1;
        return (uintptr_t)memcpy(lua_newuserdatauv(L, size, 0), lua_tostring(L, index), size);
    }
    const gh_view *view = gh_lua_test_view(L, index);
    if (!view) {
        gh_lua_wrong_type(L, index, push_label(L, self, index),
                          takes_string ? "a buffer, an array, a string or nil" : "a buffer, an array or nil");
    }
    raise_if(L, self, index, check_elements(*view, type->element));
    raise_if(L, self, index, gh_view_require_live(*view));
    return gh_view_device(*view) ? gh_buffer_address(*view) : 0;
}

// Handing over an array counts as the script's access to it. So it comes last, once the call is sure to be made.
// Returns how many there are.
static size_t add_arrays(lua_State *L, const gh_prototype *prototype, uint64_t *values, gh_view *arrays) {
    size_t count = 0;
    for (size_t i = 0; i < prototype->parameters.count; i++) {
        const gh_view *array = gh_lua_test(L, (int)i + 1, &gh_array_class);
        gh_access access = prototype->parameters.items[i].is_const ? GH_READ : GH_WRITE;
        if (!array) continue;
        values[i] = (uintptr_t)gh_array_access(*array, 0, array->count, access);
        arrays[count++] = *array;
    }
    return count;
}

typedef union result {
    ffi_arg widened;
    const char *text;
    double real;
} result;

static int push_result(lua_State *L, const gh_c_type *type, const result *value) {
    if (type->form == GH_C_VOID) return 0;
    if (type->form == GH_C_BOOL) {
        lua_pushboolean(L, (uint8_t)value->widened);
    } else if (type->form == GH_C_NUMBER) {
        gh_lua_push_number(L, gh_number_load(type->element, value));
    } else if (!value->text || (type->is_text && type->is_const)) {
        lua_pushstring(L, value->text);
    } else {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &scalar_key);
        lua_pushstring(L, gh_type_names[GH_PTR]);
        lua_pushinteger(L, (lua_Integer)value->widened);
        lua_call(L, 2, 1);
    }
    return 1;
}

static int call_function(lua_State *L) {
    function *self = gh_lua_check_handle(L, lua_upvalueindex(1), &function_class);
    const gh_prototype *prototype = &self->prototype;
    int count = (int)prototype->parameters.count;
    if (lua_gettop(L) != count) {
        gh_lua_invalid(L, "%s takes %d argument%s, but got %d", prototype->name, count, count == 1 ? "" : "s",
                       lua_gettop(L));
    }
    luaL_checkstack(L, count + LUA_MINSTACK, NULL);
    uint64_t values[GH_MAX_PROTOTYPE_PARAMETERS];
    void *places[GH_MAX_PROTOTYPE_PARAMETERS];
    for (int i = 0; i < count; i++) {
        const gh_c_type *type = &prototype->parameters.items[i];
        bool is_number = type->form == GH_C_NUMBER || type->form == GH_C_BOOL;
        values[i] = is_number ? to_number(L, self, i + 1, type) : to_pointer(L, self, i + 1, type);
        places[i] = &values[i];
    }
    gh_lua_enter(L);
    gh_view arrays[GH_MAX_PROTOTYPE_PARAMETERS];
    gh_lend_arrays(arrays, add_arrays(L, prototype, values, arrays));
    result value = {0};
    ffi_call(&self->interface, self->code, &value, places);
    gh_lend_arrays(NULL, 0);
    return push_result(L, &prototype->result, &value);
}

static const gh_lua_class library_class;

static int library_func(lua_State *L) {
    gh_library *library = gh_lua_check_handle(L, 1, &library_class);
    gh_lua_no_more_than(L, 2);
    const char *text = gh_lua_string(L, 2, NULL);
    function **handle = gh_lua_new(L, &function_class), *self = *handle = GH_NEW(function);
    const gh_prototype *prototype = &self->prototype;
    gh_lua_raise_if(L, gh_prototype_parse(text, &self->prototype));
    gh_lua_raise_if(L, gh_prototype_require_known(prototype));
    gh_lua_raise_if(L, gh_library_find(library, prototype, &self->code));
    unsigned count = (unsigned)prototype->parameters.count;
    for (unsigned i = 0; i < count; i++) self->types[i] = ffi_type_of(&prototype->parameters.items[i]);
    if (ffi_prep_cif(&self->interface, FFI_DEFAULT_ABI, count, ffi_type_of(&prototype->result), self->types) !=
        FFI_OK) {
        gh_lua_raise(L, gh_fail(GH_UNSUPPORTED, "libffi cannot call %s", prototype->name));
    }
    lua_pushcclosure(L, call_function, 1);
    return 1;
}

static void describe_library(void *object, gh_text *out) { gh_text_add(out, gh_library_path(*(gh_library **)object)); }

static const gh_lua_class library_class = {.name = "gpuharness.library",
                                           .size = sizeof(gh_library *),
                                           .methods = (const luaL_Reg[]){{"func", library_func}, {NULL, NULL}},
                                           .describe = describe_library};

static int gpu_library(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    const char *path = gh_lua_push_resolved_path(L, gh_lua_string(L, 1, NULL));
    gh_library **library = gh_lua_new(L, &library_class);
    gh_lua_raise_if(L, gh_library_open(gh_lua_enter(L), path, library));
    return 1;
}

void gh_lua_open_libraries(lua_State *L, int gpu) {
    gh_lua_define(L, &function_class);
    gh_lua_define(L, &library_class);
    gh_lua_add_functions(L, gpu, (const luaL_Reg[]){{"library", gpu_library}, {NULL, NULL}});
    lua_getfield(L, gpu, "scalar");
    lua_rawsetp(L, LUA_REGISTRYINDEX, &scalar_key);
}
