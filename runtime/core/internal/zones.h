// Redzones, and the harness's own kernels that fill and check them.
#pragma once

#include "kernels/abi.h"
#include "runtime/core/internal/queue.h"

// own_kernels.c

typedef enum gh_own_kernel {
    GH_OWN_FILL,
    GH_OWN_CHECK,
    GH_OWN_BATCH_POINTERS,
    GH_OWN_POKE,
    GH_OWN_FLIP_BIT,
    GH_OWN_TRAP,
    GH_OWN_KERNEL_COUNT
} gh_own_kernel;

typedef struct gh_own_launch {
    gh_own_kernel kernel;
    uint64_t threads; // wanted in x; the kernels are right for any number
    uint32_t rows;    // the grid's size in y, or 0 for 1
    const void *arguments[4];
    const gh_launch_observer *observer;
} gh_own_launch;

GH_MUST_USE gh_status gh_launch_own(gh_stream *stream, const gh_own_launch *launch);
// Runs a kernel that takes gh_zones. `damage` is the check's second argument.
GH_MUST_USE gh_status gh_launch_on_zones(gh_stream *stream, gh_own_kernel kernel, const gh_zones *zones, size_t count,
                                         uint64_t damage);
GH_MUST_USE gh_status gh_fill_range(gh_stream *stream, gh_zone range);
void gh_own_kernels_unload(gh_device *device);

// zones.c

typedef struct gh_ledger gh_ledger;

// The pattern for the zones of allocation number `serial`.
uint64_t gh_zone_pattern(gh_type type, uint64_t serial);
GH_MUST_USE gh_status gh_zones_fill(gh_stream *stream, const gh_storage *storage);
// Submits a check, and repair, of the zones of all that the running operation uses. Damage is blamed on that operation
// unless it is on the harness's own stream.
GH_MUST_USE gh_status gh_zones_check_uses(gh_op *op);
GH_MUST_USE gh_status gh_zones_check(gh_op *op, gh_storage *const *storages, size_t count);
// Queues a check of every buffer on the device's own stream.
GH_MUST_USE gh_status gh_zones_check_device(gh_device *device);

// Submits the copies that bring the stream's results to the host, and hands over the ledgers that will hold them.
gh_ledger *gh_ledgers_fetch(gh_stream *stream);
// Once those copies have finished, records the damage and recycles the ledgers.
void gh_ledgers_settle(gh_device *device, gh_ledger *ledgers);
void gh_ledgers_free_spares(gh_device *device);
