// Filling and checking redzones.
#pragma once

#include "runtime/core/memory/memory.h"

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
