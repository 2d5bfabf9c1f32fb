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
// Submits the copies that bring the stream's results to the host, and hands over the pages that will hold them.
gh_result_page *gh_result_pages_fetch(gh_stream *stream);
// Once those copies have finished, records the damage and recycles the pages.
void gh_result_pages_report(gh_device *device, gh_result_page *result_pages);
void gh_result_pages_free_spares(gh_device *device);
