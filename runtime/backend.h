// The seam between policy and a device. A backend allocates, fills, copies, loads, launches, records and polls.
//
// The core calls a backend from any thread, one call at a time, and has checked every size and shape. Whatever it
// submits can finish unaided, and it releases nothing that submitted work still uses. A backend may do work at once or
// later, but in order within a queue.
//
// A status for which gh_kind_loses_device() holds is sticky. `poll` always returns it; any other call may. From then on
// submitted work does not run, and the calls that release things succeed.
#pragma once

#include "runtime/base/marks.h"
#include "runtime/base/tensor_map.h"

typedef struct gh_backend gh_backend;
typedef struct gh_queue gh_queue;       // an ordered queue of work on one device
typedef struct gh_marker gh_marker;     // one point in a queue, recorded once
typedef struct gh_image gh_image;       // loaded code, with variables of its own
typedef struct gh_function gh_function; // a kernel; it lasts as long as its image
struct gh_debugger;
struct ptx_module;
struct gh_partition;

// The checks that look at every access.
enum { GH_CHECK_BOUNDS = 1, GH_CHECK_INIT = 2, GH_CHECK_RACE = 4, GH_CHECK_SYNC = 8, GH_CHECK_ALL = 15 };

typedef struct gh_device_info {
    char name[256];
    uint8_t uuid[16]; // all 0 if it has none
    int major, minor; // compute capability
    char arch_suffix; // the "a" of sm_90a, if code is to be compiled for that unless it says otherwise; else 0
    uint64_t memory_bytes;
    uint32_t multiprocessors;
    uint32_t max_threads, max_block[3], max_grid[3];
    uint32_t max_shared_bytes; // static and dynamic together, after opting in
} gh_device_info;

enum { GH_DEFAULT_HEAP_BYTES = 8 << 20 }; // that kernels can allocate

typedef enum gh_paging { GH_PAGES_NONE, GH_PAGES_BEHIND, GH_PAGES_IN_FRONT } gh_paging;

// Memory is `front` bytes, the data, then `rear` bytes, all mapped; the data is 256-byte aligned and `front` is a
// multiple of 256. With GH_PAGES_BEHIND the data is 16-byte aligned instead, `rear` pads it to a multiple of 16, and
// unmapped memory follows. With GH_PAGES_IN_FRONT `front` is 0 and unmapped memory precedes. Paged memory stays
// unmapped once freed. Any of the three sizes may be 0; the address never is.
typedef struct gh_memory_request {
    gh_identity *identity; // holds the data's size; the backend may retain it
    uint64_t front, rear;
    gh_paging paging;
    // NULL, or the caller's own memory, zones included, which every device is to reach at the same address. Such
    // memory has no paging, and no promised alignment unless it has zones.
    void *host;
} gh_memory_request;

typedef struct gh_memory {
    uint64_t address; // of the data
    void *handle;     // the backend's
} gh_memory;

// The allocation or variable that an address was derived from.
typedef struct gh_region {
    gh_identity *identity; // borrowed
    uint64_t address;      // of its data, as seen through the same slice if any
    int device;
    bool is_freed;
} gh_region;

// One side of a copy: device memory, or host memory. If the backend has `allocate_host`, that memory came from there
// or was given to `allocate`.
typedef struct gh_endpoint {
    void *host;      // NULL for device memory
    gh_marks *marks; // the host memory's definedness, which a backend that tracks it reads or updates; may be NULL
    uint64_t offset; // of `host` within `marks`
    int device;
    uint64_t address;
} gh_endpoint;

// Code in whichever forms exist. It outlives the image.
typedef struct gh_code {
    const char *name;              // for messages
    const char *ptx;               // NUL-terminated, or NULL
    const struct ptx_module *tree; // `ptx`, parsed
    const void *binary;            // a cubin or fatbin that has been checked for truncation, or NULL
    size_t binary_size;
} gh_code;

typedef struct gh_slot {
    uint32_t offset, size;
} gh_slot;

// Its pointers last as long as the image.
typedef struct gh_function_info {
    gh_function *function;
    const gh_slot *parameters;
    size_t parameter_count;
    uint32_t max_threads;
    uint32_t static_shared_bytes;
    const gh_report *refusal; // why this kernel cannot be launched here, or NULL
} gh_function_info;

typedef enum gh_access { GH_READ, GH_WRITE, GH_ATOMIC } gh_access;

// A touch of the caller's own memory counts its bytes from the multiple of this at or before the data.
enum { GH_TOUCH_ALIGNMENT = 32 };

// Bytes [begin, end) of one allocation's or variable's data. `bits` is NULL if all were touched; else it has one bit
// for each, lowest first, and lasts only for the call.
typedef struct gh_touch {
    gh_identity *identity;
    gh_access access;
    uint64_t begin, end;
    const uint8_t *bits;
} gh_touch;

// Told what a checking backend saw, on the calling thread and before `launch` returns.
typedef struct gh_launch_observer {
    void *context;
    // Takes the report. The core adds `kernel`, `where`, `quote` and `config`, to `other` too if that has a thread.
    void (*finding)(void *context, gh_report *report);
    // The same for a doubt: something that is often a bug and sometimes meant. May be NULL.
    void (*doubt)(void *context, gh_report *report);
    // The launch's exact footprint in global and constant memory; only with GH_CHECK_RACE.
    void (*touched)(void *context, const gh_touch *touch);
    // A check had to give up, or the like.
    void (*warning)(void *context, const char *message);
    // Called now and then during a launch that takes more than a second, and with done == total at its end.
    void (*progress)(void *context, uint64_t blocks_done, uint64_t blocks_total);
} gh_launch_observer;

typedef struct gh_launch {
    gh_function *function;
    uint32_t grid[3], block[3];
    uint32_t cluster[3];   // all 0 for none
    uint32_t shared_bytes; // dynamic; the backend opts in above 48 KiB
    bool cooperative;
    bool programmatic; // it may start before the launch ahead of it in the queue has ended
    // For a programmatic launch that comes straight after another, which the host has not waited for: that one's kernel
    // and script line, for reports. Otherwise NULL.
    const char *overlapped_kernel, *overlapped_where;
    bool may_await_host;      // the host may change memory meanwhile, so a kernel that only polls is not stuck
    bool is_strict;           // look also for the doubts that are too common to be worth a warning
    const uint8_t *arguments; // laid out by the function's slots; copied before `launch` returns
    uint64_t seed;            // decides the order of blocks and warps, where the backend does
    // NULL for the harness's own fills and checks. Those may touch the zones, are not checked, and store defined bytes.
    const gh_launch_observer *observer;
} gh_launch;

// The operation that the backend's present calls belong to. Its strings are literals or interned, or NULL.
typedef struct gh_work {
    const char *action; // "copy"; NULL outside any operation
    const char *where, *kernel, *config;
    bool is_own;  // it is on the harness's own stream
    void *source; // the core's record of a launch's code, which lasts as long as the image
} gh_work;

// Asks how one element of device memory came by its value.
typedef struct gh_question {
    const char *name; // for messages: "element 5"
    uint64_t address;
    gh_type type;
    uint64_t era;      // as a copy to the host noted it in gh_marks; 0 for now
    const void *value; // what the element is said to have held then; may be NULL
    bool wants_origin; // if it is a NaN or an infinity
    // Fills in the text of the report's lines, from the `source` of the launch that it names.
    void (*quote)(void *source, gh_report *place);
} gh_question;

typedef struct gh_backend_calls {
    void (*close)(gh_backend *backend);
    gh_status (*describe)(gh_backend *backend, int device, gh_device_info *out);
    // A driver's own answers, by CUDA's numbers for them; GH_INVALID_ARGUMENT for one that it does not know. All three
    // are NULL where there is no driver.
    gh_status (*device_attribute)(gh_backend *backend, int device, int attribute, int *out);
    gh_status (*function_attribute)(gh_backend *backend, int device, gh_function *function, int attribute, int *out);
    gh_status (*set_limit)(gh_backend *backend, int device, int limit, size_t value);
    // Makes the devices those of another architecture, as in gh_emu_options. NULL for hardware.
    void (*set_arch)(gh_backend *backend, int arch);
    // From now on launches stop where `debugger` asks; see runtime/debugger.h. NULL ends that. NULL for hardware.
    void (*set_debugger)(gh_backend *backend, struct gh_debugger *debugger);

    // The contents are unspecified until filled. Neither call waits for the device, except for paged memory, the
    // caller's own, and when memory has run out.
    gh_status (*allocate)(gh_backend *backend, int device, const gh_memory_request *request, gh_memory *out);
    gh_status (*release)(gh_backend *backend, int device, gh_memory memory);
    // Gives a second address for the `identity->bytes` at `address`, through which nothing beyond them can be reached.
    // It lasts as long as that memory, and may retain `identity`. Only with GH_CHECK_BOUNDS.
    gh_status (*bound)(gh_backend *backend, uint64_t address, gh_identity *identity, uint64_t *out_address);
    // From now on kernels keep to the partition, which the caller may change between launches. NULL for hardware.
    void (*divide)(gh_backend *backend, gh_memory memory, const struct gh_partition *partition);
    // Empties the heap that kernels allocate from, and sets its size. NULL where a driver keeps it.
    void (*reset_heap)(gh_backend *backend, int device, uint64_t bytes);
    // Finds a region from an address at any distance, even after its free. NULL if the backend cannot tell.
    bool (*locate)(gh_backend *backend, uint64_t address, gh_region *out);
    // Whether kernels on `device` could reach the memory of `peer`, and whether they may. At first they may not.
    gh_status (*can_reach)(gh_backend *backend, int device, int peer, bool *out);
    gh_status (*set_reach)(gh_backend *backend, int device, int peer, bool is_allowed);
    // Host memory that every device can copy to and from without blocking. Both are NULL if any memory will do.
    gh_status (*allocate_host)(gh_backend *backend, size_t bytes, void **out);
    gh_status (*release_host)(gh_backend *backend, void *memory, size_t bytes);

    gh_status (*load)(gh_backend *backend, int device, const gh_code *code, gh_image **out);
    gh_status (*unload)(gh_backend *backend, gh_image *image);
    // The mangled name of the image's kernel number `index`; NULL past the last.
    const char *(*kernel_name)(gh_backend *backend, gh_image *image, size_t index);
    // Both fail with GH_NOT_FOUND for a symbol that the image lacks. `find_variable` sets `identity->bytes`, and may
    // retain `identity` to report the variable by. The host can use a managed variable's address too.
    gh_status (*find_function)(gh_backend *backend, gh_image *image, const char *symbol, gh_function_info *out);
    gh_status (*find_variable)(gh_backend *backend, gh_image *image, const char *symbol, gh_identity *identity,
                               uint64_t *out_address);

    // Writes GH_TENSOR_MAP_BYTES, at any alignment. The second changes the tensor's address in what the first wrote.
    gh_status (*encode_tensor_map)(gh_backend *backend, int device, const gh_tensor_map *map, void *out);
    gh_status (*move_tensor_map)(gh_backend *backend, int device, void *encoded, uint64_t address);

    gh_status (*create_queue)(gh_backend *backend, int device, gh_queue **out);
    gh_status (*destroy_queue)(gh_backend *backend, gh_queue *queue);
    // Sets every byte to 0xFF and makes it undefined.
    gh_status (*poison)(gh_backend *backend, gh_queue *queue, uint64_t address, uint64_t bytes);
    // Both may be NULL. The first gives the zones of the new allocation at `address` their pattern with no launch, if
    // it can. The second says whether it did, and no launch so far has stored there.
    bool (*guard)(gh_backend *backend, uint64_t address, uint64_t pattern);
    bool (*keeps_guard)(gh_backend *backend, uint64_t address);
    // At least one side is device memory, possibly another device's. The ranges do not overlap, and are not empty.
    gh_status (*copy)(gh_backend *backend, gh_queue *queue, gh_endpoint to, gh_endpoint from, uint64_t bytes);
    // A backend that runs the kernel at once returns the fault that it caused, or GH_INTERRUPTED with the place.
    gh_status (*launch)(gh_backend *backend, gh_queue *queue, const gh_launch *launch);

    // Only `timed` markers may be given to `elapsed`, and only once both have been reached.
    gh_status (*record)(gh_backend *backend, gh_queue *queue, bool timed, gh_marker **out);
    // The marker may be another device's, and may be released as soon as this returns.
    gh_status (*wait)(gh_backend *backend, gh_queue *queue, gh_marker *marker);
    // Never blocks. Once the marker has been reached, earlier kernels' printf output is on standard output.
    gh_status (*poll)(gh_backend *backend, gh_marker *marker, bool *out_reached);
    gh_status (*elapsed)(gh_backend *backend, gh_marker *start, gh_marker *end, double *out_milliseconds);
    gh_status (*release_marker)(gh_backend *backend, gh_marker *marker);
    // The core has lost track of its work: waits for that, and then acts as after `fault`. NULL if work runs at once.
    void (*give_up)(gh_backend *backend, const gh_report *fault);

    // Both are NULL for a backend that cannot explain a value. The first begins a stretch of history, such as a test,
    // and may keep `bytes` of overwritten data for it: 0 keeps no history, and -1 what is hardly noticed.
    void (*keep_history)(gh_backend *backend, int64_t bytes);
    // Sets the report's `writer`, or adds to its message that there is none; then `origin`, or else `unexplained`.
    // Fails, with the reason, if the writer is not known.
    gh_status (*explain)(gh_backend *backend, const gh_question *question, gh_report *report);
} gh_backend_calls;

// The start of each backend's own struct.
struct gh_backend {
    const gh_backend_calls *calls;
    const char *name; // "cuda" or "emu"
    int device_count;
    unsigned checks; // the GH_CHECK_ bits in force
    // Told of each block that a kernel has allocated, and that outlives its launch. The core may set it.
    void (*allocated)(void *listener, gh_identity *identity);
    void *listener;
    bool takes_binaries; // whether a cubin is of use
    gh_work work;        // the core keeps it up to date
};

typedef struct gh_emu_options {
    unsigned checks;
    int threads;      // 0 for one a core
    int arch;         // 80 for sm_80
    char arch_suffix; // as in gh_device_info
} gh_emu_options;

GH_MUST_USE gh_status gh_emu_open(const gh_emu_options *options, gh_backend **out);
// Fails with GH_NOT_FOUND if the machine has no GPU, and with another kind if it has one that cannot be used.
GH_MUST_USE gh_status gh_cuda_open(gh_backend **out);
