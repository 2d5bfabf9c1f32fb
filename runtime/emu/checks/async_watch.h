// The race check between asynchronous operations and everything else, in a block's shared memory.
//
// A barrier neither completes an operation nor is a proxy fence, so these records outlast those of shared_watch.h.
// Memory is cut into cells of 16 bytes, or 4 in a kernel with st.async. A cell has the latest operation that wrote it,
// up to four that have read it since, and the ordinary accesses since, but for those that a later one stands for.
//
// Invariants:
// - An operation covers whole cells, so two accesses that share a cell with it share bytes with it.
// - Each function but the first two is only for a block whose `async` is set.
#pragma once

#include "runtime/emu/checks/checks.h"

// Makes or empties the block's records, if it needs any.
void emu_async_start(emu_block *block);
void emu_async_free(emu_block *block);
// Reports the operations that the block leaves in flight, after emu_order_pool_exited.
void emu_async_end_block(emu_block *block);

// An operation accesses `count` pieces of `length` bytes, at places in the owner's storage.
void emu_async_access(emu_operation *operation, emu_block *owner, const uint32_t *at, uint32_t count, uint32_t length,
                      emu_access_kind kind);
// Some lanes of an ordinary access; `at` has each one's place.
void emu_async_observe(const emu_access *access, emu_block *owner, const uint32_t *at, emu_lanes lanes);
void emu_async_observe_span(const emu_access *access, const emu_span *span);
// A cp.async becomes an ordinary write.
void emu_async_record_copy(emu_warp *warp, const emu_deferred *copy);
// Whether the warp has made an ordinary read since this was last asked.
bool emu_async_take_reads(emu_warp *warp);
