// The runtime: one backend, its devices, and everything queued on them.
//
// Every function of the core may be called from any thread. Objects are reference counted: a function that returns one
// through `out` gives the caller a reference, and all references must be released before the runtime is closed.
#pragma once

#include "runtime/backend.h"
#include "runtime/core/timeline.h"

typedef struct gh_runtime gh_runtime;
typedef struct gh_device gh_device;

// How the runtime talks to the program around it. Any function may be NULL. None may call back into the runtime.
typedef struct gh_runtime_hooks {
    void *context;
    // A warning or a logged transfer, without a final newline. Without this hook it goes to standard error.
    void (*warning)(void *context, const char *message);
    // Brackets each compilation, which a timeout does not count.
    void (*compiling)(void *context, bool active);
    // NVIDIA's assembler has not judged some code that was loaded, so a GPU may refuse it. A warning says so too.
    void (*unassembled)(void *context, const char *name, const char *reason);
    // An emulated launch that is taking a while; the last call has done == total.
    void (*progress)(void *context, const char *kernel, uint64_t blocks_done, uint64_t blocks_total);
    // One event of the timeline. Without this hook nothing is timed.
    void (*trace)(void *context, const gh_trace_event *event);
} gh_runtime_hooks;

// What is added to each kernel's PTX as it is loaded on a GPU.
enum { GH_REWRITE_BOUNDS = 1, GH_REWRITE_JITTER = 2 };

typedef struct gh_runtime_options {
    unsigned rewrites; // GH_REWRITE_ bits
    int ordinal;       // of the chosen device
    bool is_strict;    // doubts count as findings or errors throughout
    gh_runtime_hooks hooks;
} gh_runtime_options;

// Takes the backend, even when it fails.
GH_MUST_USE gh_status gh_runtime_open(gh_backend *backend, const gh_runtime_options *options, gh_runtime **out);
// Drops work that is still held, and waits for the rest unless the device is lost or the stop flag is up.
void gh_runtime_close(gh_runtime *runtime);

const gh_backend *gh_runtime_backend(const gh_runtime *runtime);
// The GH_REWRITE_ bits in force.
unsigned gh_runtime_rewrites(const gh_runtime *runtime);
// The GH_CHECK_ bits in force: the backend's own, and those of rewritten code.
unsigned gh_runtime_checks(const gh_runtime *runtime);
// Whether a fault has happened. Only a new process can use the device again.
bool gh_runtime_is_lost(gh_runtime *runtime);
// That fault, or NULL. It lasts as long as the runtime.
const gh_report *gh_runtime_fault(gh_runtime *runtime);
// Whether this thread is in the middle of a call of the core, as it may be when a signal arrives.
bool gh_runtime_is_entered(gh_runtime *runtime);
// Whether a report of this kind can arise with the checks in force. `space` narrows the question, or is NULL.
bool gh_runtime_detects(const gh_runtime *runtime, gh_kind kind, const char *space);

// How many bytes outside its buffer a write can land and still be found.
uint64_t gh_runtime_reach(gh_runtime *runtime);

// Devices last as long as the runtime. NULL if there is no such ordinal.
gh_device *gh_runtime_device(gh_runtime *runtime, int ordinal);
gh_device *gh_runtime_chosen_device(gh_runtime *runtime);
int gh_device_ordinal(const gh_device *device);
const gh_device_info *gh_device_describe(const gh_device *device);

// Names the script line on whose behalf this thread's next calls are made. `where` is interned, or NULL.
void gh_set_caller(const char *where);
const char *gh_caller(void);
// Says which lines called the line `where`, as " < a.cu:13", for as long as that is the caller. Both strings last.
void gh_set_outer_callers(const char *where, const char *callers);
// Names the line that launched the graph whose nodes this thread now queues. It is interned, or NULL after the last
// node.
void gh_set_graph_launch(const char *where);
