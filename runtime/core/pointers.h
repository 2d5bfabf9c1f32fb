// Memory that a program holds by address, and copies between addresses.
//
// The runtime keeps such memory until it is freed, and the record of it for a while longer, so that a second free or a
// late copy can say where the first was. An address that the runtime does not know is the program's pageable memory.
#pragma once

#include "runtime/base/texture.h"
#include "runtime/core/allocator.h"
#include "runtime/core/stream.h"

typedef enum gh_memory_kind {
    GH_MEMORY_PLAIN,      // pageable host memory, as far as a program can tell
    GH_MEMORY_DEVICE,     // a buffer, or a module's variable
    GH_MEMORY_PINNED,     // host memory that the runtime provides; kernels reach it at the same address
    GH_MEMORY_REGISTERED, // the same, but the program's own
    GH_MEMORY_MANAGED,    // as pinned, but it may stand on either side of a copy
} gh_memory_kind;

typedef struct gh_pointer_request {
    gh_memory_kind kind;
    gh_allocator *allocator; // gives the device; only device memory counts in its statistics
    uint64_t bytes;          // not 0
    const char *name;        // may be NULL
    void *host;              // what is registered
    bool is_read_only;       // the host cannot write that
    gh_stream *stream;       // if given, a use that is not ordered after its work so far is a race
    unsigned flags;          // the caller's, which gh_pointer_describe gives back
} gh_pointer_request;

GH_MUST_USE gh_status gh_pointer_alloc(const gh_pointer_request *request, uint64_t *out_address);
// Frees what starts at `address`, which must be of a kind in `kinds`, a set of bits. With a `stream` the free is queued
// there. Without, it first waits for the device that has the memory, or for all if that is host memory; but
// what a stream allocated is freed with no wait, and a use that is not ordered before that is a finding.
GH_MUST_USE gh_status gh_pointer_free(gh_runtime *runtime, uint64_t address, unsigned kinds, gh_stream *stream);
// Frees all that was allocated for the device.
GH_MUST_USE gh_status gh_pointers_free_all(gh_device *device);
// Empties the heap that its kernels allocate from, and sets its size, unless a driver keeps it.
void gh_device_reset_heap(gh_device *device, uint64_t bytes);
// A texture or surface object, which kernels know by its address. Only the emulator has them.
GH_MUST_USE gh_status gh_texture_create(gh_device *device, const gh_texture *texture, gh_view *out);
// Whether the host is not yet ordered after some launch that uses it.
bool gh_texture_is_in_use(gh_view object);
// Never waits. It releases the view.
void gh_texture_destroy(gh_view *object);
// Says that a module's variable is managed, so that its address is one of the host's too.
void gh_pointer_note_managed(gh_view variable);

// A reservation is device memory with one address for many lifetimes, as a graph allocates. It starts vacant. Occupying
// it poisons it, and gh_pointer_free makes it vacant again. If it is occupied at its last release, it lives on as an
// ordinary allocation.
GH_MUST_USE gh_status gh_reservation_create(const gh_pointer_request *request, gh_view *out);
void gh_reservation_retain(gh_view reservation);
void gh_reservation_release(gh_view reservation);
GH_MUST_USE gh_status gh_reservation_occupy(gh_stream *stream, gh_view reservation);
// Frees it, unless it is vacant.
GH_MUST_USE gh_status gh_reservation_vacate(gh_stream *stream, gh_view reservation);
uint64_t gh_reserved_bytes(gh_device *device);

// An address that is kept for later work, with a reference to what it meant then.
typedef struct gh_held_pointer {
    uint64_t address;
    gh_view view;
} gh_held_pointer;

// False, with a finding, if that has been freed and the address now means something else.
bool gh_pointer_is_still_held(const gh_held_pointer *held);

typedef struct gh_pointer_info {
    gh_memory_kind kind; // GH_MEMORY_PLAIN, with nothing else set, for a freed or unknown address
    gh_device *device;
    uint64_t start, bytes; // of the whole allocation
    uint64_t serial;       // no other allocation has it
    unsigned flags;
    bool is_variable;
} gh_pointer_info;

gh_pointer_info gh_pointer_describe(gh_runtime *runtime, uint64_t address);
// Whether any of these bytes are in a live allocation.
bool gh_pointer_range_is_taken(gh_runtime *runtime, uint64_t address, uint64_t bytes);
// Why the host cannot touch `address`: it is device memory, or has been freed. NULL if the runtime knows no reason.
gh_report *gh_explain_host_fault(gh_runtime *runtime, uint64_t address);
// The bytes of live device and managed memory.
uint64_t gh_pointer_bytes_in_use(gh_device *device);

// Whether the device's kernels could use the memory of `peer`, and lets them or stops them. Stopping waits for them.
GH_MUST_USE gh_status gh_device_can_reach(gh_device *device, gh_device *peer, bool *out);
GH_MUST_USE gh_status gh_device_set_reach(gh_device *device, gh_device *peer, bool is_allowed);

// `depth` layers of `height` rows of `width` bytes.
typedef struct gh_box {
    uint64_t width, height, depth;
} gh_box;

typedef enum gh_residence { GH_ANYWHERE, GH_ON_HOST, GH_ON_DEVICE } gh_residence;

// Where a box lies. Its rows do not overlap.
typedef struct gh_box_place {
    uint64_t address, row_pitch, layer_pitch;
    gh_residence said; // where the caller says that it is
} gh_box_place;

// Both follow CUDA's rules for when the host waits, for a call with or without "Async" in its name. Pageable memory is
// not touched after they return. A fill sets the byte at address a to `pattern >> 8 * (a % 4)`.
GH_MUST_USE gh_status gh_pointer_copy(gh_stream *stream, gh_box_place to, gh_box_place from, gh_box box, bool is_async);
GH_MUST_USE gh_status gh_pointer_fill(gh_stream *stream, gh_box_place to, uint32_t pattern, gh_box box, bool is_async);
// Until it is next called, this thread's copies and fills that start in one of these arrays must also end there. The
// caller keeps the list and the arrays alive.
void gh_lend_arrays(const gh_view *arrays, size_t count);
// Waits for the device, as a sync that no rule counts.
GH_MUST_USE gh_status gh_pointer_await_device(gh_device *device);

// Gives the program's line, interned, for a racing access of the host. It is called in the handler of a fault at `pc`,
// or with 0 in a call of the program's. One serves the whole process.
typedef const char *(*gh_host_locator)(uintptr_t pc);
void gh_set_host_locator(gh_host_locator locator);
