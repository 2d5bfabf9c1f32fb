// A run shows that a lock was taken without an acquire only if the careless thread comes second. So in strict mode the
// stores that a thread makes between taking a lock and its fence are kept out of the unlock's release, as if that
// thread had come second. If its fence covered only its block, the unlock releases nothing to other blocks.
//
// A lock is a word that a thread changes by compare-and-swap, and later gives its old value back. Each lane remembers
// its latest swap.
#include "runtime/emu/checks/locks.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/race.h"

enum { MAX_EARLY_STORES = 4 };

typedef struct word {
    uint64_t address, value;
    bool is_shared;
} word;

typedef struct early_store {
    const emu_instruction *instruction;
    emu_access_kind kind;
    emu_span span; // of one lane
    uint64_t barrier_time;
} early_store;

typedef struct emu_lock {
    word free; // the lock, with the value that it had before it was taken
    early_store stores[MAX_EARLY_STORES];
    unsigned store_count;
    bool is_narrow; // the thread stored after a fence that covers only its block
} emu_lock;

static word word_at(const emu_access *access, unsigned lane, const emu_payload *payload) {
    uint64_t address = access->address[lane];
    bool is_shared = (access->space == PTX_GENERIC ? emu_space_of(address) : access->space) == PTX_SHARED;
    uint64_t value = emu_bits_at(payload->bytes + lane * access->size, GH_MIN(access->size, sizeof value));
    return (word){is_shared ? (uint32_t)address : address, value, is_shared};
}

void emu_locks_note_swap(const emu_access *access, const emu_payload *expected) {
    emu_warp_order *order = &access->warp->order;
    emu_lanes taken = 0;
    if (!order->locks) order->locks = gh_alloc(EMU_LANES, sizeof *order->locks);
    EMU_EACH_OF (lane, access->lanes) {
        word old = word_at(access, lane, access->loaded);
        if (old.value != word_at(access, lane, expected).value) continue;
        if (old.value == word_at(access, lane, access->stored).value) continue;
        order->locks[lane].free = old;
        order->locks[lane].store_count = 0;
        order->locks[lane].is_narrow = false;
        taken |= emu_lane_bit(lane);
    }
    for (int scope = 0; scope < EMU_SCOPES; scope++) order->unfenced[scope] |= taken;
    order->careless &= ~taken;
    emu_locks_note_acquire(access->warp, taken, access->ordering);
}

void emu_locks_note_acquire(emu_warp *warp, emu_lanes lanes, unsigned ordering) {
    for (int scope = 0; ordering & EMU_ACQUIRES && scope < emu_scopes_of(ordering); scope++) {
        warp->order.unfenced[scope] &= ~lanes;
    }
}

void emu_locks_note_store(const emu_access *access, const emu_span *span) {
    emu_warp_order *order = &access->warp->order;
    EMU_EACH_OF (lane, emu_lane_range(span->lane, span->count) & order->unfenced[EMU_DEVICE_SCOPE]) {
        emu_lock *lock = &order->locks[lane];
        word stored = word_at(access, lane, access->stored);
        if (stored.address == lock->free.address) continue;
        order->careless |= emu_lane_bit(lane);
        if (!(order->unfenced[EMU_BLOCK_SCOPE] >> lane & 1)) {
            lock->is_narrow |= !stored.is_shared;
        } else if (lock->store_count < MAX_EARLY_STORES) {
            uint32_t skipped = (lane - span->lane) * access->size;
            emu_span own = *span;
            own.lane = lane;
            own.count = 1;
            own.length = GH_MIN(access->size, span->length);
            own.offset += skipped;
            own.at += skipped;
            lock->stores[lock->store_count++] =
                (early_store){access->instruction, access->kind, own, access->warp->block->order.barrier_time};
        }
    }
}

// The lock that the lane took carelessly, if this write gives it back; else NULL.
static emu_lock *careless_unlock(const emu_access *access, unsigned lane) {
    const emu_warp_order *order = &access->warp->order;
    if (!(order->careless >> lane & 1)) return NULL;
    word written = word_at(access, lane, access->stored);
    emu_lock *lock = &order->locks[lane];
    return written.address == lock->free.address && written.value == lock->free.value ? lock : NULL;
}

bool emu_locks_withhold(const emu_access *access, unsigned lane) {
    const emu_lock *lock = careless_unlock(access, lane);
    return lock && lock->is_narrow;
}

// Records the careless stores again, which dates them after the unlock, so the next holder is not ordered after them.
// One from before a __syncthreads keeps its date, or it would race with the threads that the barrier ordered after it.
void emu_locks_note_release(const emu_access *access, unsigned lane) {
    emu_lock *lock = careless_unlock(access, lane);
    if (!lock) return;
    access->warp->order.careless &= ~emu_lane_bit(lane);
    for (const early_store *store = lock->stores; store < lock->stores + lock->store_count; store++) {
        if (store->barrier_time != access->warp->block->order.barrier_time) continue;
        emu_access again = {
            .warp = access->warp, .instruction = store->instruction, .kind = store->kind, .size = store->span.length};
        if (!(again.size & (again.size - 1))) emu_race_record(&again, &store->span);
    }
}
