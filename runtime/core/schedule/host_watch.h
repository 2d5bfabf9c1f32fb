// Watching a program's own accesses to pinned, mapped and managed memory.
//
// While work that uses such memory is held, or has run but is not ordered before the host, the bytes that it uses lie
// under a tripwire. A trip is checked against the storage's history and the held work, byte for byte. The timing of
// the device plays no part, so a missing sync is found every time.
//
// Invariants:
// - A storage is in `runtime->watched`, which holds a reference, exactly while `is_watched` is set.
// - Wires are set only as the lock is given up. Whoever holds it may touch the memory, which lifts the wire until then.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Work that uses the storage has been created, or is about to run. Memory that kernels cannot reach is ignored.
void gh_watch_storage(gh_storage *storage);
// The operation is about to run.
void gh_watch_operation(const gh_op *op);
// The host has been ordered after more work.
void gh_watch_review(gh_runtime *runtime);
// The memory is about to go.
void gh_unwatch_storage(gh_storage *storage);
