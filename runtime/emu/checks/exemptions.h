// Every reason for which the race check lets two unordered accesses pass. docs/checks.md lists them by the same names.
#pragma once

#include "runtime/emu/checks/shadow.h"

// The patterns that the decoder has found an instruction to be part of: bits of its `idioms`.
enum {
    EMU_DRAWS_TICKET = 1,  // an atomic addition whose result is used, and which states no order
    EMU_GUESSES = 2,       // a plain load whose value a compare-and-swap then expects
    EMU_POLLS = 4,         // its result decides whether a loop around it goes on
    EMU_DECIDES = 8,       // its result decides a branch or a guard
    EMU_IS_RETURNED = 16,  // its result reaches the function's, so it also has the call's uses
    EMU_IS_POSTPONED = 32, // a load whose value only guarded stores use, or one of those stores
    EMU_IS_STORED = 64,    // its result reaches the value of a store
    EMU_TESTS_ZERO = 128,  // its result is only compared with 0
};

// What occurs anywhere in a kernel: bits of its `traits`. They spare other kernels some bookkeeping.
enum {
    EMU_HAS_VOLATILE = 1,
    EMU_HAS_RELAXED_STORES = 2,  // volatile ones included
    EMU_HAS_ACQUIRES = 4,        // accesses that acquire, as opposed to fences
    EMU_HAS_RELEASES = 8,        // accesses or fences
    EMU_HAS_ASYNC = 16,          // asynchronous operations, other than cp.async
    EMU_HAS_SMALL_ASYNC = 32,    // some of which access less than 16 bytes
    EMU_HAS_PEER_DATA = 64,      // loads, stores or atomic operations that may reach another block's shared memory
    EMU_HAS_CLUSTER_SCOPE = 128, // accesses with that scope
};

// An access in hand, and an earlier one that is not ordered before it.
typedef struct emu_conflict {
    const emu_access *access;
    const emu_span *span;
    const emu_visit *visit;
    const emu_clash *clash;
} emu_conflict;

typedef enum emu_ruling { EMU_EXEMPT, EMU_DOUBTFUL, EMU_RACY } emu_ruling;

emu_ruling emu_rule_on(const emu_conflict *conflict);
// The same for an access that meets a cp.async in flight, which is never doubtful.
bool emu_is_exempt_from_copy(const emu_conflict *conflict);
// The same for a free, which has no `access`.
bool emu_is_exempt_from_free(const emu_conflict *conflict);

// The instruction's idioms, with those that it has through the running frame's calls.
unsigned emu_idioms_of(const emu_warp *warp, const emu_instruction *instruction);
// The kind of access that a load of kind `stated` counts as.
emu_access_kind emu_load_counts_as(const emu_warp *warp, const emu_instruction *instruction, emu_access_kind stated);
// Whether an atomic update that adds something other than 0 acquires, although it does not say so.
bool emu_ticket_acquires(const emu_warp *warp, const emu_instruction *instruction);

// Remembers that the span's words are polled. That may come after their doubts, so ask again when the launch ends.
void emu_note_flags(emu_worker *worker, const emu_span *span);
bool emu_is_flag(emu_launch *launch, const gh_identity *identity, int64_t offset);
