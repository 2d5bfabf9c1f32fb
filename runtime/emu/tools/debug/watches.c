// Watchpoints. A store or an atomic operation shows by its addresses which lanes hit the element. Any other action,
// such as a bulk copy, shows only if the element changes.
#include "runtime/emu/tools/debug/session.h"

// A slice, or the host's own address, is another name for the same bytes.
static uint64_t plain_address(const emu_memory *memory, uint64_t address) {
    address = emu_device_address(memory, address);
    const emu_allocation *whole = emu_whole_at(memory, address);
    return whole ? emu_window_middle(emu_window_of(whole->address)) + (uint64_t)emu_window_offset(address) : address;
}

// Freed memory keeps the value that it had.
static void read_element(const emu_session *session, const gh_point *point, uint8_t *out) {
    gh_report_free(emu_debug_peek(&session->machine->memory, point->address, out, gh_type_size(point->type)));
}

static emu_watched *state_of(emu_session *session, const gh_point *point) {
    GH_EACH (known, &session->watched) {
        if (known->point == point->number) return known;
    }
    emu_watched added = {.point = point->number};
    read_element(session, point, added.bytes);
    GH_PUSH(&session->watched, added);
    return &session->watched.items[session->watched.count - 1];
}

// The lanes of a warp that are about to store to the element. Other warps may run before they do.
static emu_lanes *storing_lanes(emu_session *session, const gh_point *point, const emu_warp *warp) {
    uintptr_t key[] = {point->number, (uintptr_t)warp};
    emu_lanes *lanes = gh_map_get(&session->storing, key, sizeof key);
    if (!lanes) gh_map_set(&session->storing, key, sizeof key, lanes = GH_NEW(emu_lanes));
    return lanes;
}

static bool is_swap(const emu_instruction *action) {
    return action->effect == EMU_ATOMIC && ptx_has_modifier(action->text->spelling, "cas");
}

static bool shows_addresses(const emu_instruction *action) {
    return action->effect == EMU_STORE || action->effect == EMU_ATOMIC;
}

// Its values follow its address. A compare-and-swap has two of each, and stores one.
static uint64_t bytes_stored(const emu_instruction *action) {
    uint64_t bits = 0;
    for (uint32_t i = action->result_count + 1; i < action->operand_count; i++) bits += action->operands[i].bits;
    return bits / (is_swap(action) ? 16 : 8);
}

static emu_lanes lanes_storing(const emu_session *session, const gh_point *point, const emu_instruction *action) {
    if (!shows_addresses(action) || (action->memory.space != PTX_GLOBAL && action->memory.space != PTX_GENERIC))
        return 0;
    const emu_memory *memory = &session->machine->memory;
    const emu_frame *frame = session->latest.frame;
    uint64_t element = plain_address(memory, point->address), size = bytes_stored(action);
    emu_lanes storing = 0;
    EMU_EACH_OF (lane, emu_lanes_passing(frame, action, session->latest.lanes)) {
        uint64_t given =
            emu_value(frame, action->operands[action->result_count], lane) + (uint64_t)action->displacement;
        uint64_t address = plain_address(memory, given);
        if (address < element + gh_type_size(point->type) && element < address + size) storing |= emu_lane_bit(lane);
    }
    return storing;
}

void emu_watch_ahead(emu_session *session, const emu_instruction *action) {
    GH_EACH (point, &session->debugger->plan->points) {
        if (!point->address) continue;
        state_of(session, point);
        emu_lanes *storing = storing_lanes(session, point, session->latest.warp);
        *storing = (*storing & ~session->latest.lanes) | lanes_storing(session, point, action);
    }
}

// A compare-and-swap stores only if it found what it expected. Without its result, a change is all that tells.
static emu_lanes successful(const emu_frame *frame, const emu_instruction *swap, emu_lanes lanes, bool has_changed) {
    if (swap->result_count != 1) return has_changed && lanes ? emu_lane_bit(emu_first_lane(lanes)) : 0;
    uint64_t mask = UINT64_MAX >> (64 - swap->operands[2].bits);
    EMU_EACH_OF (lane, lanes) {
        if ((emu_value(frame, swap->operands[0], lane) ^ emu_value(frame, swap->operands[2], lane)) & mask)
            lanes &= ~emu_lane_bit(lane);
    }
    return lanes;
}

bool emu_watch_behind(emu_session *session, const emu_instruction *action) {
    emu_standing here = session->latest;
    const gh_point *next;
    for (uint64_t number = 0; (next = emu_point_after(session, number));) {
        gh_point point = *next;
        number = point.number;
        if (!point.address) continue;
        emu_watched *watched = state_of(session, &point), before = *watched;
        read_element(session, &point, watched->bytes);
        gh_stop stop = {GH_AT_WATCHPOINT, .point = number, .old_value = gh_number_load(point.type, before.bytes),
                        .new_value = gh_number_load(point.type, watched->bytes)};
        bool has_changed = memcmp(before.bytes, watched->bytes, sizeof before.bytes);
        emu_lanes *storing = storing_lanes(session, &point, here.warp), lanes = *storing & here.lanes;
        *storing &= ~here.lanes;
        if (is_swap(action)) lanes = successful(here.frame, action, lanes, has_changed);
        emu_lanes acting = emu_lanes_passing(here.frame, action, here.lanes);
        if (has_changed && !shows_addresses(action)) lanes = emu_lane_bit(emu_first_lane(acting ? acting : here.lanes));
        EMU_EACH_OF (lane, lanes) {
            next = emu_point_after(session, number - 1);
            if (!next || next->number != number || !emu_point_concerns(session, &point, here.warp, lane)) continue;
            if (!emu_stop_lane(session, here.warp, lane, stop)) return false;
        }
    }
    return true;
}

void emu_watches_refresh(emu_session *session) {
    GH_EACH (point, &session->debugger->plan->points) {
        if (point->address) read_element(session, point, state_of(session, point)->bytes);
    }
}
