// Storage: the memory behind views, with what is known about it.
//
// A storage is one allocation, and a view is a typed range of one. Its class says which kind it is: an array in host
// memory, a buffer in device memory, a module's variable, or host memory that is mapped for kernels. This layer counts
// references and keeps records (addresses, slices, the targets of pointers, past accesses). It allocates no memory for
// data, and queues no work.
//
// Invariants:
// - Every view that a client holds, every unfinished operation's use and every pointer in a table is one reference.
//   So references >= uses, and both `held_uses` and `own_uses` are at most `uses`.
// - A storage with an owner has no count of its own, and lives exactly as long as the owner.
// - A storage is destroyed only when no operation uses it and the device has its memory back.
// - Freeing a buffer does not destroy its storage: views of it stay valid, so that a later use can be reported.
#pragma once

#include "runtime/base/partition.h"
#include "runtime/core/pointers.h"
#include "runtime/core/state/lock.h"
#include "runtime/core/state/state.h"
#include "runtime/core/storage/history.h"

// Bytes [begin, end) of a table hold addresses within `target`.
typedef struct gh_pointee {
    uint64_t begin, end;
    gh_view target;
} gh_pointee;

typedef struct gh_slice {
    gh_identity *identity;
    uint64_t offset;  // in the storage
    uint64_t address; // that kernels get for its start
    struct gh_slice *next;
} gh_slice;

// What differs between the kinds of storage. The layer that makes a kind defines its class. Any function may be NULL.
typedef struct gh_storage_class {
    const char *noun; // for messages: "a buffer"
    // For a storage with an `owner`: a reference to the storage is a reference to that.
    void (*retain_owner)(void *owner);
    void (*release_owner)(void *owner);
    // A reference has just been dropped. This may take a new one, to put off the storage's end.
    void (*released)(gh_storage *storage);
    // Frees the memory, as the storage is destroyed.
    void (*destroy)(gh_storage *storage);
} gh_storage_class;

struct gh_storage {
    const gh_storage_class *class;
    void *owner; // NULL, or the object that the storage is part of, and that destroys it
    gh_runtime *runtime;
    size_t references;
    size_t uses, held_uses; // by operations that have not finished, and that have not been submitted
    size_t own_uses; // those of `uses` on the harness's own stream; a free is queued behind them, so it need not wait
    gh_identity *identity; // its name, type and size, which reports and the backend may keep for longer
    gh_history history;
    GH_VEC(gh_pointee) pointees;
    uint64_t pointees_end; // none of them lies beyond this byte
    uint64_t stamp;        // `runtime->stamp` when a traversal last saw it

    // What a program holds by address. Mapped memory has `host` and the same in `memory.address`, but no `device`.
    gh_memory_kind kind; // GH_MEMORY_PLAIN for anything else
    struct gh_owned *owned;
    unsigned reservations; // see operations/reservation.c
    bool is_vacant;
    bool is_from_stream;                           // its allocation was ordered by one
    bool is_watchable, is_watched, has_stale_wire; // see schedule/host_watch.h
    unsigned tripwire;
    uint64_t guarded; // the latest launch whose access to it the transfer guard has seen

    // Host memory. `host` is NULL for a storage that has none.
    uint8_t *host;
    bool is_pinned;
    gh_marks marks; // which bytes are undefined

    // Device memory. `device` is NULL for a storage that has none.
    gh_device *device;
    gh_memory memory;
    gh_allocator *allocator; // while it counts as live there
    bool holds_memory;       // it is in the device's list
    gh_storage *previous, *next;
    uint64_t front, rear, pattern;   // the sizes of its redzones, and what fills them
    struct gh_address_range *ranges; // its entries in the index of addresses
    gh_slice *slices;                // a list
    gh_map slices_by_key;
    bool *was_read; // NULL, or for each byte whether a kernel has read or updated it; whoever sets this frees it
    gh_partition *partition;    // NULL unless a program has suballocated it
    bool is_freed;              // the client has freed it, though the memory may not have gone yet
    bool is_freed_in_order;     // by a stream
    const gh_op_label *freeing; // that stream's operation, once it has been submitted
};

// Whether both the host and kernels can use its address.
static inline bool gh_is_mapped(const gh_storage *storage) { return storage->kind > GH_MEMORY_DEVICE; }

// It has one reference, and no memory yet.
gh_storage *gh_storage_create(const gh_storage_class *class, gh_runtime *runtime, const char *name, gh_type type,
                              uint64_t bytes);
void gh_storage_retain(gh_storage *storage);
void gh_storage_release(gh_storage *storage);
// Only an `owner` calls this. Any other storage is destroyed with its last reference.
void gh_storage_destroy(gh_storage *storage);
// A view of all of it, which holds no reference of its own.
gh_view gh_whole_view(gh_storage *storage);
GH_MUST_USE gh_status gh_size_in_bytes(gh_type type, int64_t count, uint64_t *out);
