// Locks that are taken without an acquire. A run shows such a race only if the careless thread comes second, so in
// strict mode the careless thread also gives no order when it comes first: its unlock releases nothing.
//
// A lock is a word that a thread changes by compare-and-swap, and later gives its old value back. Each lane remembers
// its latest swap.
#include "runtime/emu/checks/locks.h"
#include "runtime/emu/checks/order.h"

typedef struct emu_lock {
    uint64_t address, free_value;
    bool is_shared;
} emu_lock;

static emu_lock word_at(const emu_access *access, unsigned lane, const emu_payload *payload) {
    uint64_t address = access->address[lane];
    bool is_shared = (access->space == PTX_GENERIC ? emu_space_of(address) : access->space) == PTX_SHARED;
    emu_lock word = {.address = is_shared ? (uint32_t)address : address, .is_shared = is_shared};
    memcpy(&word.free_value, payload->bytes + lane * access->size, GH_MIN(access->size, sizeof word.free_value));
    return word;
}

void emu_locks_note_swap(const emu_access *access, const emu_payload *expected) {
    emu_warp_order *order = &access->warp->order;
    emu_lanes taken = 0;
    if (!order->locks) order->locks = gh_alloc(EMU_LANES, sizeof *order->locks);
    EMU_EACH_OF (lane, access->lanes) {
        emu_lock old = word_at(access, lane, access->loaded);
        if (old.free_value != word_at(access, lane, expected).free_value) continue;
        if (old.free_value == word_at(access, lane, access->stored).free_value) continue;
        order->locks[lane] = old;
        taken |= emu_lane_bit(lane);
    }
    for (int scope = 0; scope < EMU_SCOPES; scope++) {
        order->unfenced[scope] |= taken;
        order->careless[scope] &= ~taken;
    }
    emu_locks_note_acquire(access->warp, taken, access->ordering);
}

void emu_locks_note_acquire(emu_warp *warp, emu_lanes lanes, unsigned ordering) {
    for (int scope = 0; ordering & EMU_ACQUIRES && scope < emu_scopes_of(ordering); scope++) {
        warp->order.unfenced[scope] &= ~lanes;
    }
}

void emu_locks_note_store(const emu_access *access) {
    emu_warp_order *order = &access->warp->order;
    if (!access->warp->worker->launch->request->is_strict) return;
    EMU_EACH_OF (lane, access->lanes & order->unfenced[EMU_DEVICE_SCOPE]) {
        uint64_t address = access->address[lane];
        emu_lock word = word_at(access, lane, access->stored);
        bool is_local = (access->space == PTX_GENERIC ? emu_space_of(address) : access->space) == PTX_LOCAL;
        const emu_lock *lock = &order->locks[lane];
        if (is_local || word.is_shared != lock->is_shared || word.address == lock->address) continue;
        for (int scope = 0; scope < EMU_SCOPES; scope++) {
            order->careless[scope] |= order->unfenced[scope] & emu_lane_bit(lane);
        }
    }
}

bool emu_locks_withhold(const emu_access *access, unsigned lane, emu_scope scope) {
    const emu_warp_order *order = &access->warp->order;
    if (!(order->careless[scope] >> lane & 1)) return false;
    emu_lock word = word_at(access, lane, access->stored);
    return word.address == order->locks[lane].address && word.free_value == order->locks[lane].free_value;
}
