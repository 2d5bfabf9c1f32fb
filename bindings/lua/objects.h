// The API's objects, as one binding needs another's.
#pragma once

#include "bindings/lua/binding.h"
#include "runtime/core/launch.h"
#include "runtime/core/transfer.h"
#include "runtime/data/npy.h"

// Each defines its classes, and adds its functions to the table at index `gpu`. Those with `native` also add to that
// table, which only the API's own Lua code sees.
void gh_lua_open_reports(lua_State *L, int native);
void gh_lua_open_arrays(lua_State *L, int gpu);
void gh_lua_open_array_files(lua_State *L, int gpu);
void gh_lua_open_comparisons(lua_State *L, int gpu);
void gh_lua_open_grids(lua_State *L, int gpu);
void gh_lua_open_buffers(lua_State *L);
void gh_lua_open_allocators(lua_State *L);
void gh_lua_open_devices(lua_State *L, int gpu);
void gh_lua_open_modules(lua_State *L);
void gh_lua_open_values(lua_State *L, int gpu);
void gh_lua_open_streams(lua_State *L);
void gh_lua_open_events(lua_State *L);
void gh_lua_open_callbacks(lua_State *L, int gpu);
void gh_lua_open_transfer_guard(lua_State *L, int gpu);
void gh_lua_open_rules(lua_State *L, int gpu);
void gh_lua_open_programs(lua_State *L, int native);
void gh_lua_open_triton(lua_State *L, int gpu);
void gh_lua_open_libraries(lua_State *L, int gpu);
void gh_lua_open_captures(lua_State *L, int native);
void gh_lua_open_checks(lua_State *L, int native);
void gh_lua_open_architectures(lua_State *L, int native);

// Adds functions to the table at `index`.
void gh_lua_add_functions(lua_State *L, int index, const luaL_Reg *functions);
// Pushes a function that the API's Lua code has left in `native`.
void gh_lua_push_native(lua_State *L, const char *name);

// view.c: what arrays and buffers share.

extern const gh_lua_class gh_array_class, gh_buffer_class;

typedef struct gh_lua_view {
    gh_view view;
    bool owns_memory; // closing a buffer frees it; closing a view of one does not
} gh_lua_view;

// NULL unless the value is an array or a buffer. Raises if that is closed.
const gh_view *gh_lua_test_view(lua_State *L, int index);
gh_view gh_lua_check_view(lua_State *L, int index);
gh_view gh_lua_check_buffer(lua_State *L, int index);
// The 0-based position for the 1-based key at `index`.
uint64_t gh_lua_position(lua_State *L, int index, gh_view view);
// Whether the key at `index` is the one past the end by which ipairs finds it.
bool gh_lua_is_end_of_ipairs(lua_State *L, int index, gh_view view);
// Encodes a number, or for `ptr` also a buffer or a ptr scalar. Returns the buffer, if it is one. `position` is for
// messages: 1-based, or 0 for none.
const gh_view *gh_lua_encode(lua_State *L, int index, gh_type type, uint64_t position, void *element);
void gh_lua_describe_view(void *object, gh_text *out);
void gh_lua_release_view(void *object);
int gh_lua_view_slice(lua_State *L);
int gh_lua_view_length(lua_State *L);
int gh_lua_view_type(lua_State *L);
int gh_lua_view_bytes(lua_State *L);

// array.c

// Pushes an array of the values in a table or in another array, and returns it.
gh_view gh_lua_push_array_of(lua_State *L, gh_type type, int table);

// buffer.c

// Raises for a view or a variable.
gh_view gh_lua_check_freeable(lua_State *L, int index);

// allocator.c. The arguments start at index 2.

extern const gh_lua_class gh_allocator_class;
int gh_lua_new_allocator(lua_State *L, gh_device *device);
int gh_lua_alloc(lua_State *L, gh_allocator *allocator);
int gh_lua_put(lua_State *L, gh_allocator *allocator);
// Pushes a new buffer and returns it.
gh_view gh_lua_push_buffer(lua_State *L, gh_allocator *allocator, gh_type type, int64_t count, const char *name);

// device.c

void gh_lua_push_device(lua_State *L, gh_device *device);
gh_device *gh_lua_check_device(lua_State *L, int index);

// module.c. For the first two the arguments start at index 2.

int gh_lua_load(lua_State *L, gh_device *device);
int gh_lua_compile(lua_State *L, gh_device *device);

typedef struct gh_lua_kernel {
    gh_module *module; // a reference
    gh_kernel *kernel;
} gh_lua_kernel;

extern const gh_lua_class gh_kernel_class;

// launch.c. The arguments start at index 2.

void gh_lua_launch(lua_State *L, gh_stream *stream);

// values.c

// False if the value can be no kernel's argument. The argument borrows from the value.
bool gh_lua_to_argument(lua_State *L, int index, gh_argument *out);
// gpu.struct { n = 0 } is the empty struct. This puts in its place the other reading, with a member n.
void gh_lua_prefer_names(lua_State *L, int index);
// Pushes an empty gpu.struct, and returns it to be filled.
gh_struct *gh_lua_push_struct(lua_State *L);
const gh_scalar *gh_lua_test_scalar(lua_State *L, int index);

// stream.c, event.c and callback.c

extern const gh_lua_class gh_stream_class, gh_event_class, gh_gate_class, gh_callback_class;
gh_stream *gh_lua_check_stream(lua_State *L, int index);
// The callback object at `index`; or pushes a new one, for a function with its options after it.
gh_callback *gh_lua_to_callback(lua_State *L, int index);

// transfer_guard.c

// Closes the scopes that were opened after the one numbered `last`.
void gh_lua_close_guard_scopes(lua_State *L, uint64_t last);

// triton.c: methods of a stream and of a device.

int gh_lua_replay(lua_State *L);
int gh_lua_load_triton(lua_State *L);

// npy.c

typedef struct gh_lua_shape {
    bool is_known;
    size_t rank;
    uint64_t sizes[GH_NPY_MAX_RANK];
} gh_lua_shape;

// The shape that the value at `array` was loaded with, if it is an array that has one.
gh_lua_shape gh_lua_array_shape(lua_State *L, int array);
// The `shape` of the options at `options`; failing that, the array's.
gh_lua_shape gh_lua_find_shape(lua_State *L, int options, int array);
