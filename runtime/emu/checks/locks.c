// Locks that are taken without an acquire. A run shows such a race only if the careless thread comes second, so in
// strict mode the careless thread also gives no order when it comes first: its unlock releases nothing.
//
// A lock is a word that a thread changes by compare-and-swap, and later gives its old value back. Each lane remembers
// its latest swap.
#include "runtime/emu/checks/checks.h"

typedef struct emu_lock {
    uint64_t address, free_value;
    bool is_shared;
} emu_lock;

static emu_lock word_at(const emu_transfer *transfer, unsigned lane, const emu_payload *payload) {
    uint64_t address = transfer->address[lane];
    bool is_shared = (transfer->space == PTX_GENERIC ? emu_space_of(address) : transfer->space) == PTX_SHARED;
    emu_lock word = {.address = is_shared ? (uint32_t)address : address, .is_shared = is_shared};
    memcpy(&word.free_value, payload->bytes + lane * transfer->size, GH_MIN(transfer->size, sizeof word.free_value));
    return word;
}

void emu_locks_note_swap(const emu_transfer *transfer, const emu_payload *expected) {
    emu_warp_order *order = &transfer->warp->order;
    emu_lanes taken = 0;
    if (!order->locks) order->locks = gh_alloc(EMU_LANES, sizeof *order->locks);
    EMU_EACH_OF (lane, transfer->lanes) {
        emu_lock old = word_at(transfer, lane, transfer->loaded);
        if (old.free_value != word_at(transfer, lane, expected).free_value) continue;
        if (old.free_value == word_at(transfer, lane, transfer->stored).free_value) continue;
        order->locks[lane] = old;
        taken |= emu_lane_bit(lane);
    }
    for (int scope = 0; scope < EMU_SCOPES; scope++) {
        order->unfenced[scope] |= taken;
        order->careless[scope] &= ~taken;
    }
    emu_locks_note_acquire(transfer->warp, taken, transfer->ordering);
}

void emu_locks_note_acquire(emu_warp *warp, emu_lanes lanes, unsigned ordering) {
    for (int scope = 0; ordering & EMU_ACQUIRES && scope < emu_scopes_of(ordering); scope++) {
        warp->order.unfenced[scope] &= ~lanes;
    }
}

void emu_locks_note_store(const emu_transfer *transfer) {
    emu_warp_order *order = &transfer->warp->order;
    if (!transfer->warp->worker->launch->request->is_strict) return;
    EMU_EACH_OF (lane, transfer->lanes & order->unfenced[EMU_DEVICE_SCOPE]) {
        uint64_t address = transfer->address[lane];
        emu_lock word = word_at(transfer, lane, transfer->stored);
        bool is_local = (transfer->space == PTX_GENERIC ? emu_space_of(address) : transfer->space) == PTX_LOCAL;
        const emu_lock *lock = &order->locks[lane];
        if (is_local || word.is_shared != lock->is_shared || word.address == lock->address) continue;
        for (int scope = 0; scope < EMU_SCOPES; scope++) {
            order->careless[scope] |= order->unfenced[scope] & emu_lane_bit(lane);
        }
    }
}

bool emu_locks_withhold(const emu_transfer *transfer, unsigned lane, emu_scope scope) {
    const emu_warp_order *order = &transfer->warp->order;
    if (!(order->careless[scope] >> lane & 1)) return false;
    emu_lock word = word_at(transfer, lane, transfer->stored);
    return word.address == order->locks[lane].address && word.free_value == order->locks[lane].free_value;
}
