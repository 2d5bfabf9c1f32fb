#include "runtime/emu/machine/frame.h"
#include "runtime/emu/machine/machine.h"

#include "runtime/base/rng.h"

static size_t local_bytes(const emu_routine *routine) { return (size_t)routine->local_bytes * EMU_LANES; }

static emu_frame *create(emu_frame_pool *pool, const emu_routine *routine) {
    size_t register_bytes = (size_t)routine->slots * EMU_SLOT_BYTES;
    size_t bytes = register_bytes + local_bytes(routine) * (1 + sizeof(emu_mark)) + routine->slots * sizeof(emu_lanes);
    if (pool->bytes + bytes > pool->program->image->memory->host_limit / 2) return NULL;
    pool->bytes += bytes;

    emu_frame *frame = emu_alloc_lanes(sizeof *frame);
    frame->routine = routine;
    frame->banks[EMU_REGISTERS] = emu_alloc_lanes(bytes);
    frame->locals = frame->banks[EMU_REGISTERS] + register_bytes;
    frame->local_marks = (emu_mark *)(frame->locals + local_bytes(routine));
    frame->undefined = (emu_lanes *)(frame->local_marks + local_bytes(routine));
    GH_PUSH(&pool->all, frame);
    return frame;
}

static void reset_locals(emu_frame *frame, emu_mark mark) {
    size_t size = frame->routine->local_bytes, first = emu_first_lane(frame->lanes);
    size_t count = emu_last_lane(frame->lanes) + 1 - first;
    memset(frame->locals + first * size, EMU_POISON, count * size);
    emu_set_marks(frame->local_marks + first * size, count * size, mark);
}

emu_frame *emu_frame_take(emu_frame_pool *pool, const emu_routine *routine, emu_lanes lanes) {
    if (!pool->spare) pool->spare = gh_alloc(pool->program->routines.count, sizeof *pool->spare);
    emu_frame *frame = pool->spare[routine->index] ? pool->spare[routine->index] : create(pool, routine);
    if (!frame) return NULL;
    pool->spare[routine->index] = frame->next_spare;
    frame->lanes = lanes;
    if (frame->undefined_slots) memset(frame->undefined, 0, routine->slots * sizeof *frame->undefined);
    if (frame->traced_slots) memset(frame->traced, 0, routine->slots * sizeof *frame->traced);
    frame->undefined_slots = frame->traced_slots = frame->choosing = 0;
    frame->has_divided_by_zero = false;
    GH_EACH (unset, &routine->unset) memset(emu_lanes_of(frame, unset->operand), 0, emu_operand_bytes(unset->operand));
    if (routine->local_bytes) reset_locals(frame, EMU_UNWRITTEN);
    return frame;
}

void emu_frame_leave(emu_frame_pool *pool, emu_frame *frame, emu_lanes lanes) {
    if (frame->lanes &= ~lanes) return;
    frame->next_spare = pool->spare[frame->routine->index];
    pool->spare[frame->routine->index] = frame;
}

void emu_frame_pool_free(emu_frame_pool *pool) {
    GH_EACH (frame, &pool->all) {
        free((*frame)->banks[EMU_REGISTERS]);
        free((*frame)->undefined_bits);
        free((*frame)->origins);
        free((*frame)->choices);
        emu_free_histories(*frame);
        free(*frame);
    }
    GH_VEC_FREE(&pool->all);
    free(pool->spare);
}

EMU_VECTORISED(blend_32) {
    uint32_t *to = operand[0];
    const uint32_t *from = operand[1];
    EMU_EACH_LANE (i) to[i] ^= (to[i] ^ from[i]) & -(uint32_t)((active & emu_lane_bits[i]) != 0);
}

EMU_VECTORISED(blend_64) {
    uint64_t *to = operand[0];
    const uint64_t *from = operand[1];
    EMU_EACH_LANE (i) to[i] ^= (to[i] ^ from[i]) & (uint64_t)(int64_t) - ((active & emu_lane_bits[i]) != 0);
}

void emu_write_lanes(const emu_frame *frame, emu_operand to, const void *values, emu_lanes lanes) {
    void *operands[] = {emu_lanes_of(frame, to), (void *)values};
    if (lanes == EMU_ALL_LANES) {
        memmove(operands[0], values, emu_operand_bytes(to));
        return;
    }
    (emu_is_wide(to) ? blend_64 : blend_32)[frame->routine->level](NULL, operands, lanes);
}

void emu_copy_lanes(emu_frame *to_frame, emu_operand to, const emu_frame *from_frame, emu_operand from,
                    emu_lanes lanes) {
    emu_write_lanes(to_frame, to, emu_lanes_of(from_frame, from), lanes);
    emu_define(to_frame, to, lanes);
    EMU_EACH_OF (lane, emu_undefined_lanes(from_frame, from, lanes)) {
        emu_undefine(to_frame, to, lane, emu_undefined_bits(from_frame, from, lane),
                     emu_origin_of(from_frame, from, lane));
    }
    if (to_frame->traced_slots) emu_forget_history(to_frame, to, lanes);
    EMU_EACH_OF (lane, lanes & emu_traced_lanes(from_frame, from))
        emu_set_history(to_frame, to, lane, emu_history_of(from_frame, from, lane));
}

const emu_history *emu_history_of(const emu_frame *frame, emu_operand operand, unsigned lane) {
    static const emu_history none;
    return emu_traced_lanes(frame, operand) >> lane & 1 ? &frame->histories[operand.offset / EMU_SLOT_BYTES][lane]
                                                        : &none;
}

void emu_set_history(emu_frame *frame, emu_operand operand, unsigned lane, const emu_history *history) {
    if (!frame->traced) {
        frame->traced = gh_alloc(frame->routine->slots, sizeof *frame->traced);
        frame->histories = gh_alloc(frame->routine->slots, sizeof *frame->histories);
    }
    uint32_t slot = operand.offset / EMU_SLOT_BYTES;
    frame->traced_slots += !frame->traced[slot];
    frame->traced[slot] |= emu_lane_bit(lane);
    frame->histories[slot][lane] = *history;
    frame->has_divided_by_zero |= history->divided_at != 0;
}

void emu_forget_history(emu_frame *frame, emu_operand operand, emu_lanes lanes) {
    if (!emu_traced_lanes(frame, operand)) return;
    emu_lanes *traced = &frame->traced[operand.offset / EMU_SLOT_BYTES];
    if (!(*traced &= frame->lanes & ~lanes)) frame->traced_slots--;
}

void emu_free_histories(emu_frame *frame) {
    free(frame->traced);
    free(frame->histories);
}

// Notes that some lanes are undefined, and returns the slot in which to say how.
static uint32_t taint(emu_frame *frame, emu_operand operand, emu_lanes lanes) {
    if (!frame->origins) {
        frame->undefined_bits = gh_alloc(frame->routine->slots, sizeof *frame->undefined_bits);
        frame->origins = gh_alloc(frame->routine->slots, sizeof *frame->origins);
    }
    uint32_t slot = operand.offset / EMU_SLOT_BYTES;
    frame->undefined_slots += !frame->undefined[slot];
    frame->undefined[slot] |= lanes;
    return slot;
}

void emu_undefine(emu_frame *frame, emu_operand operand, unsigned lane, uint64_t bits, emu_origin origin) {
    if (!bits) return;
    uint32_t slot = taint(frame, operand, emu_lane_bit(lane));
    frame->undefined_bits[slot][lane] = bits;
    frame->origins[slot][lane] = origin;
}

void emu_undefine_each(emu_frame *frame, emu_operand operand, emu_lanes lanes, const emu_origin *origins) {
    if (!lanes) return;
    uint32_t slot = taint(frame, operand, lanes);
    uint64_t *bits = frame->undefined_bits[slot];
    emu_origin *to = frame->origins[slot];
    EMU_EACH_OF (lane, lanes) {
        bits[lane] = UINT64_MAX;
        to[lane] = origins[lane];
    }
}

void emu_undefine_lanes(emu_frame *frame, emu_operand operand, emu_lanes lanes, emu_origin origin) {
    emu_origin origins[EMU_LANES];
    EMU_EACH_LANE (lane) origins[lane] = origin;
    emu_undefine_each(frame, operand, lanes, origins);
}

void emu_marks_from_lane(const emu_frame *frame, emu_operand operand, unsigned lane, emu_mark *marks, size_t size) {
    emu_origins *origins = &frame->routine->image->memory->origins;
    uint64_t bits = emu_undefined_bits(frame, operand, lane);
    emu_mark mark = bits ? emu_origin_of(frame, operand, lane).mark : EMU_DEFINED;
    for (size_t byte = 0; byte < size; byte++)
        marks[byte] = emu_mark_for_bits(origins, mark, (uint8_t)(bits >> 8 * byte));
}

uint64_t emu_bits_from_marks(const emu_frame *frame, const emu_mark *marks, size_t size, emu_origin *origin) {
    const emu_origins *origins = &frame->routine->image->memory->origins;
    uint64_t bits = 0;
    for (size_t byte = 0; byte < size; byte++) {
        if (bits && marks[byte]) origin->mark = emu_merge_marks(origins, (emu_mark)origin->mark, marks[byte]);
        if (!bits && marks[byte] && marks[byte] != origin->mark) *origin = (emu_origin){.mark = marks[byte]};
        bits |= (uint64_t)emu_marked_bits(origins, marks[byte]) << 8 * byte;
    }
    return bits;
}

uint64_t emu_frame_hash(const emu_frame *frame) {
    const uint64_t *word = (const uint64_t *)frame->banks[EMU_REGISTERS];
    uint64_t hash = 0, salt = 0;
    for (; word < (const uint64_t *)frame->local_marks; word++) hash += gh_scramble(*word + (salt += GH_RNG_STEP));
    return hash;
}
