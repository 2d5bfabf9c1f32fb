// One call of a routine by some lanes of a warp: its registers, their definedness, and its local memory.
#pragma once

#include "runtime/emu/memory/image.h"
#include "runtime/emu/program.h"

enum { EMU_MAX_READINGS = 4 };

// What checks/arithmetic.c knows of one lane of a register. Sites are counted from 1 here, so all zeros is nothing.
typedef struct emu_history {
    int64_t exact[EMU_MAX_READINGS]; // what a 32-bit value would be if nothing had wrapped; PTX leaves signs open
    uint32_t exact_count;            // 0 if the bits tell as much
    uint32_t wrapped_at[2];          // by is_signed: where the exact value left that type's range
    uint32_t reduced_from;           // it is a quotient, field or the like of a value that wrapped there
    uint32_t widened_from;           // it is offset by a value that wrapped there, and was then widened
    uint32_t divided_at;             // it depends on a division by zero there
} emu_history;

// A lane that has branched on an undefined value, and has yet to reach the place where the arms join.
typedef struct emu_choice {
    const emu_instruction *branch, *join;
    emu_origin origin;
} emu_choice;

typedef struct emu_frame {
    uint8_t *banks[EMU_BANKS];
    emu_lanes lanes;          // those that have neither returned nor exited
    uint32_t undefined_slots; // while this is 0, definedness costs nothing
    emu_lanes *undefined;     // by slot: the lanes with an undefined bit
    // Both are made when first needed, and hold only for the lanes above.
    uint64_t (*undefined_bits)[EMU_LANES];
    emu_origin (*origins)[EMU_LANES];
    uint32_t traced_slots;    // while this is 0, histories cost nothing
    bool has_divided_by_zero; // some history has had a `divided_at`
    emu_lanes choosing;       // the lanes that have a choice
    // These are made when first needed too.
    emu_lanes *traced; // by slot: the lanes that have a history
    emu_history (*histories)[EMU_LANES];
    emu_choice *choices; // by lane

    const emu_routine *routine;
    struct emu_frame *caller;
    const emu_instruction *call;
    uint32_t depth;
    const uint32_t *user_site; // of the innermost call in the user's own source, or NULL
    uint32_t first_local;      // the number of its first local variable, after those of its callers
    uint32_t stack_bytes;      // with those of its callers
    uint8_t *locals;           // one lane's after another's
    emu_mark *local_marks;
    struct emu_frame *next_spare;
} emu_frame;

// Frames for reuse. It owns them all, in use or not.
typedef struct emu_frame_pool {
    const emu_program *program;
    emu_frame **spare; // by routine
    GH_VEC(emu_frame *) all;
    uint64_t bytes;
} emu_frame_pool;

// A frame whose local memory is unwritten, and whose unset registers are 0. NULL if the host has no room. The caller
// sets its bank of constants.
emu_frame *emu_frame_take(emu_frame_pool *pool, const emu_routine *routine, emu_lanes lanes);
// Takes the lanes out of the frame, which goes back to the pool with the last of them.
void emu_frame_leave(emu_frame_pool *pool, emu_frame *frame, emu_lanes lanes);
void emu_frame_pool_free(emu_frame_pool *pool);

static inline void *emu_lanes_of(const emu_frame *frame, emu_operand operand) {
    return frame->banks[operand.bank] + operand.offset;
}

static inline size_t emu_operand_bytes(emu_operand operand) {
    return emu_is_wide(operand) ? 2 * EMU_SLOT_BYTES : EMU_SLOT_BYTES;
}

// All of the lane, of which a narrow type uses only the low bits.
static inline uint64_t emu_get_lane(const void *lanes, emu_operand operand, unsigned lane) {
    return emu_is_wide(operand) ? ((const uint64_t *)lanes)[lane] : ((const uint32_t *)lanes)[lane];
}

static inline void emu_set_lane(void *lanes, emu_operand operand, unsigned lane, uint64_t value) {
    if (emu_is_wide(operand)) {
        ((uint64_t *)lanes)[lane] = value;
    } else {
        ((uint32_t *)lanes)[lane] = (uint32_t)value;
    }
}

static inline uint64_t emu_value(const emu_frame *frame, emu_operand operand, unsigned lane) {
    return emu_get_lane(emu_lanes_of(frame, operand), operand, lane);
}

// Whether writing all 32 lanes of a register does the same as writing only these.
static inline bool emu_fills_frame(const emu_frame *frame, emu_lanes lanes) { return !(frame->lanes & ~lanes); }

// Writes some lanes of a register, and leaves its definedness alone.
void emu_write_lanes(const emu_frame *frame, emu_operand to, const void *values, emu_lanes lanes);
// Copies some lanes with their definedness and history. The operands are equally wide.
void emu_copy_lanes(emu_frame *to_frame, emu_operand to, const emu_frame *from_frame, emu_operand from,
                    emu_lanes lanes);

// The lanes that may have undefined bits, if only beyond the operand's type.
static inline emu_lanes emu_suspect_lanes(const emu_frame *frame, emu_operand operand) {
    return operand.bank == EMU_REGISTERS ? frame->undefined[operand.offset / EMU_SLOT_BYTES] : 0;
}

// Those within the operand's type.
static inline uint64_t emu_undefined_bits(const emu_frame *frame, emu_operand operand, unsigned lane) {
    if (!(emu_suspect_lanes(frame, operand) >> lane & 1)) return 0;
    return frame->undefined_bits[operand.offset / EMU_SLOT_BYTES][lane] & UINT64_MAX >> (64 - operand.bits);
}

// Which of `lanes` have undefined bits within the operand's type.
static inline emu_lanes emu_undefined_lanes(const emu_frame *frame, emu_operand operand, emu_lanes lanes) {
    if (!frame->undefined_slots) return 0;
    if (operand.bits >= 32) return lanes & emu_suspect_lanes(frame, operand);
    emu_lanes undefined = 0;
    EMU_EACH_OF (lane, lanes & emu_suspect_lanes(frame, operand)) {
        if (emu_undefined_bits(frame, operand, lane)) undefined |= emu_lane_bit(lane);
    }
    return undefined;
}

// Only for an undefined lane.
static inline emu_origin emu_origin_of(const emu_frame *frame, emu_operand operand, unsigned lane) {
    return frame->origins[operand.offset / EMU_SLOT_BYTES][lane];
}

static inline void emu_define(emu_frame *frame, emu_operand operand, emu_lanes lanes) {
    if (!frame->undefined_slots) return;
    emu_lanes *undefined = &frame->undefined[operand.offset / EMU_SLOT_BYTES];
    if (*undefined && !(*undefined &= frame->lanes & ~lanes)) frame->undefined_slots--;
}

// Gives a defined lane undefined bits, unless `bits` is 0.
void emu_undefine(emu_frame *frame, emu_operand operand, unsigned lane, uint64_t bits, emu_origin origin);
// These make lanes wholly undefined, with one origin or with one each.
void emu_undefine_lanes(emu_frame *frame, emu_operand operand, emu_lanes lanes, emu_origin origin);
void emu_undefine_each(emu_frame *frame, emu_operand operand, emu_lanes lanes, const emu_origin *origins);

// These turn the undefined bits of a lane's low `size` bytes into marks, and back. The second keeps the offset of
// `origin` if that is where the bits came from.
void emu_marks_from_lane(const emu_frame *frame, emu_operand operand, unsigned lane, emu_mark *marks, size_t size);
uint64_t emu_bits_from_marks(const emu_frame *frame, const emu_mark *marks, size_t size, emu_origin *origin);

static inline emu_lanes emu_traced_lanes(const emu_frame *frame, emu_operand operand) {
    return frame->traced_slots && operand.bank == EMU_REGISTERS ? frame->traced[operand.offset / EMU_SLOT_BYTES] : 0;
}

// Never NULL.
const emu_history *emu_history_of(const emu_frame *frame, emu_operand operand, unsigned lane);
void emu_set_history(emu_frame *frame, emu_operand operand, unsigned lane, const emu_history *history);
void emu_forget_history(emu_frame *frame, emu_operand operand, emu_lanes lanes);
// Frees what emu_set_history has made.
void emu_free_histories(emu_frame *frame);

// Changes if anything in the frame does.
uint64_t emu_frame_hash(const emu_frame *frame);
