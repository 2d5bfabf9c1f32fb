// Follows NaNs and infinities through a replay.
//
// The init check already carries a mark with each undefined bit through registers, shuffles, calls, every kind of
// memory and every copy. A replay has no use for its findings, so here the marks say where a non-finite value arose
// instead. All that this file adds is the rule for a value instruction: a finite result loses its mark, and one that is
// not takes the mark of the source that made it so, or gets a new one.
//
// Invariants:
// - Whatever was computed from lost data is marked so, finite or not.
// - A non-finite value with no known origin is never blamed on the instruction that first meets it.
#pragma once

#include "runtime/emu/checks/checks.h"

// The first marks of a replay.
enum {
    EMU_LOST_DATA = EMU_FIRST_TRACED, // the history does not have it
    EMU_AROSE_EARLIER,                // than the replay's first operation
    EMU_MIXED,                        // values with different origins have shared a register
};

// What an instruction's spelling says of its values.
typedef struct emu_typing {
    const ptx_spelling *spelling;
    ptx_type result, factor, source; // its first, second and last types
    bool only_moves, is_conversion;
} emu_typing;

// The text of the cause for what an instruction makes from finite values.
typedef struct emu_arising {
    const ptx_instruction *instruction;
    const char *text;
} emu_arising;

typedef struct emu_taints {
    emu_origins *origins;
    // By mark, for a NaN that was made from an infinity: that one's mark. Otherwise 0.
    emu_mark infinities[UINT16_MAX + 1];
    // By mark, for a constant: its line has tested a value that is not finite, and that another line made.
    bool is_doubted[UINT16_MAX + 1];
    struct {
        const ptx_site *site;
        emu_mark infinity, mark;
    } latest_nan;
    emu_typing typings[256];   // a cache
    emu_arising arisings[256]; // another
} emu_taints;

// The texts of causes. One that has none is a load of what came from the host, or of what nothing had written.
#define EMU_TAINT_PREFIX "it "
#define EMU_AROSE_TEXT EMU_TAINT_PREFIX "arose here"
#define EMU_CONSTANT_TEXT EMU_TAINT_PREFIX "is a constant here"
#define EMU_MOVED_TEXT EMU_TAINT_PREFIX "arose in code that may have moved: " // and the instruction's spelling
#define EMU_FIRST_SEEN_TEXT EMU_TAINT_PREFIX "was first seen here"

// `taints` must be all zeros.
void emu_taints_init(emu_taints *taints, emu_origins *origins);
// The marks that are made from now on differ from all earlier ones.
void emu_taints_start_afresh(emu_taints *taints);

bool emu_is_nonfinite(gh_type type, const void *element);
// A quick search of up to a page, in the floats of 16 bits or more. Poison does not count.
bool emu_holds_nonfinite(gh_type type, const uint8_t *bytes, size_t size);
// Does what emu_compute does, by the rule above.
void emu_compute_tainted(emu_taints *taints, emu_warp *warp, emu_frame *frame, const emu_instruction *instruction,
                         emu_lanes lanes);
// Marks what an atomic operation has just left in the span, by the same rule.
void emu_update_tainted(emu_taints *taints, const emu_access *access, const emu_span *span);
// The mark for an unmarked non-finite value that this instruction has stored.
emu_mark emu_mark_for_store(emu_warp *warp, const emu_instruction *instruction);
