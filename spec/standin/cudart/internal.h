// What the stand-in's files share.
#pragma once

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include "runtime/backend.h"
#include "runtime/base/map.h"
#include "runtime/ptx/ptx.h"
#include "spec/standin/cudart/standin.h"

enum { FIRST_ARCH_WITH_CLUSTERS = 90, UNKNOWN_ARCH = 91 };
enum { DEVICES = 2, EVERY_DEVICE = -1, WARP_SIZE = 32, PLAIN_SHARED_BYTES = 48 << 10 };

#define RETURN_IF_ERROR(call) \
    do { \
        cudaError_t error_ = (call); \
        if (error_) return error_; \
    } while (0)

// Where the driver and the runtime both have an error, it has the same number.
#define RETURN_IF_REFUSED(call) \
    do { \
        CUresult result_ = (CUresult)(call); \
        if (result_) return result_; \
    } while (0)

// machine.c: the state of the whole, and what every call begins with.

typedef struct machine {
    standin_settings settings;
    gh_backend *emulator;
    gh_device_info info;
    bool loads_eagerly, has_read_clock;
    bool has_context[DEVICES], reaches[DEVICES][DEVICES];
    cudaError_t fault; // what a kernel did, which the host may not have noticed yet
    bool fault_is_noticed;
} machine;

extern machine standin;
extern _Thread_local int current_device;

// Aborts, naming the call in progress.
_Noreturn GH_PRINTF(1, 2) void broken(const char *format, ...);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : broken(__VA_ARGS__))
// For the emulator's calls that cannot fail once the stand-in has checked their arguments.
void must(gh_status status);
// A seeded number below `limit`.
uint64_t draw(uint64_t limit);

// A call starts with one of these three. `failure` is what it returns if it is chosen to fail.
cudaError_t enter_runtime(const char *call, cudaError_t failure); // needs no driver
cudaError_t enter_driver(const char *call, cudaError_t failure);  // needs no context
cudaError_t enter(const char *call, cudaError_t failure);         // creates the current device's context
// For the driver's calls, which start nothing.
cudaError_t enter_with_context(const char *call, cudaError_t failure);
int driver_version(void);
int device_count(void);
void require_device(int ordinal);
cudaError_t create_context(int device);
// The fault, once the host has noticed it.
cudaError_t noticed_fault(void);

// entry.c: the driver's calls, which the runtime hands out by name.

typedef struct entry_point {
    const char *name; // NULL ends a list
    unsigned since;
    void (*function)(void);
} entry_point;

// The conditional makes the compiler compare each function with the toolkit's type for it.
#define ENTRY(name, since, function) \
    { #name, since, (void (*)(void))(1 ? function : (PFN_##name##_v##since)0) }

extern const entry_point kernel_entry_points[], mapping_entry_points[], tensor_map_entry_points[];

int ordinal_of(CUdevice device);

// objects.c: everything that must be released. A handle is never used twice, so a stale one is always caught.

enum kind { STREAM, EVENT, LIBRARY, KERNEL, PHYSICAL, RESERVATION, MAPPING, MEMORY, PINNED, VARIABLE };

typedef struct object {
    enum kind kind;
    void *handle;
    bool is_excused;    // from being released: that was tried, or it goes with something else
    size_t queued_uses; // by work that has not finished
    void (*destroy)(void *self);
    struct object *previous, *next;
} object;

// Zeroed memory that starts with an `object`. `destroy`, which may be NULL, releases what it holds.
void *object_create(enum kind kind, size_t size, void (*destroy)(void *self));
void object_destroy(object *self);
void *object_if_alive(const void *handle);
void *object_of(enum kind kind, const void *handle);
// A release that fails is not the caller's leak. Returns `error`.
cudaError_t excuse_if_failed(object *self, cudaError_t error);
void require_no_leaks(void);
void destroy_all_objects(void);

// work.c: queues, and when their work runs.

typedef struct queue queue;

// What was in a queue at one moment. All zeros is no work.
typedef struct point {
    queue *queue;
    uint64_t position;
} point;

typedef enum outcome { FINISHED, NEVER_FINISHES } outcome;

// The start of each kind of work's struct. The queue frees it.
typedef struct work {
    outcome (*run)(struct work *self); // may be NULL
    point after;
    object *uses[2];
    struct work *next;
} work;

queue *queue_create(void); // on the current device
point queue_end(queue *self);
void submit(queue *to, work *item);
bool is_reached(point target);
// With an odd seed, lets work run although nobody has asked after it.
void run_ahead(void);
// Lets a seeded amount of work run.
cudaError_t query(point target);
cudaError_t synchronize(point target);
cudaError_t synchronize_device(void); // the current one
// For the calls that may wait for the device, and may not.
void perhaps_synchronize(void);
bool has_hung_work(void);
void destroy_all_queues(void);

// stream.c

struct stream {
    object object;
    int device;
    queue *queue;
};

struct stream *stream_of(cudaStream_t handle);
struct stream *current_stream_of(cudaStream_t handle); // which must be the current device's

// region.c: the ranges of addresses that copies may name.

typedef struct region {
    object object;
    uint64_t address, bytes;
    int device;
    gh_memory backing;  // of MEMORY, and of PINNED if it is registered
    bool is_accessible; // false for a MAPPING until access is granted
} region;

region *region_create(enum kind kind, uint64_t address, uint64_t bytes, int device, void (*destroy)(void *self));
void region_destroy(region *self);
// NULL if the address is in none.
region *region_at(uint64_t address);
void forget_all_regions(void);

// emulated.c: the emulator's memory.

bool emulated_allocate(int device, uint64_t bytes, gh_memory *out);
// Addresses with no memory behind them.
bool emulated_reserve(uint64_t bytes, gh_memory *out);
// A number that all addresses of one allocation or reservation share, and no others.
uint64_t emulated_window(uint64_t address);
void emulated_release(gh_memory memory);
// Makes the `bytes` at `address` the only part of `memory` that exists, on `device`. Its contents are lost.
void emulated_expose(gh_memory memory, int device, uint64_t address, uint64_t bytes);
uint64_t emulated_room(int device);
void emulated_set(uint64_t address, uint8_t value, uint64_t bytes);
void emulated_spoil(uint64_t address, uint64_t bytes);
void spoil_host_memory(void *memory, size_t bytes);

// code.c: what a driver makes of PTX, a cubin or a fatbin.

// Gives the PTX that this device would run, or explains in `log`.
cudaError_t read_code(const void *code, ptx_module **out, gh_text *log);

// jit.c: the driver's compiler, which ptxas plays.

cudaError_t compile_ptx(const ptx_module *module, gh_text *log);
// What ptxas reported of a module that it accepted; NULL for any other. It lasts as long as the process.
const char *compiler_report(const ptx_module *module);

// library.c

struct library;

struct kernel {
    object object;
    struct library *library;
    const ptx_function *source;
    int dynamic_shared_limit[DEVICES];
    bool has_shared_limit[DEVICES], allows_large_clusters[DEVICES];
};

// Under lazy loading, this is where bad code fails.
cudaError_t load_kernel(const struct kernel *self);
int registers_of(const struct kernel *self);
// Runs it, and adds its cost to STANDIN_PROFILE (profile.c).
gh_status launch_profiled(const struct kernel *self, int device, const gh_launch *launch);
int ptx_arch_of(const struct kernel *self);
// Loads the kernel's library on the device, if it has not been yet.
gh_function_info kernel_on(const struct kernel *self, int device);

// output.c: what kernels print is held until a call that is documented to flush it.

gh_status launch_holding_output(int device, const gh_launch *launch);
void hold_assertion(const char *text);
void flush_output(void);
cudaError_t resize_output(size_t bytes);
void discard_output(void);
