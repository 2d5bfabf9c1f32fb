// Doubts about integer arithmetic, as the interpreter's loop calls them.
#pragma once

#include "runtime/emu/checks/checks.h"

// Whether emu_trace_computation would have nothing to do for a quick instruction of the running lanes.
bool emu_needs_no_trace(const emu_warp *warp, const emu_instruction *instruction);
// Gives the results their histories, before the handler runs on `values`.
void emu_trace_computation(emu_warp *warp, emu_frame *frame, const emu_instruction *instruction, void *const *values,
                           emu_lanes lanes);
// After a guarded value instruction.
void emu_trace_guard(emu_warp *warp, const emu_instruction *instruction);
// Reports what a branch or an action is about to use.
void emu_trace_uses(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);

static inline bool emu_watches_wraps(const emu_warp *warp) {
    return warp->worker->launch->request->is_strict && warp->checks & GH_CHECK_BOUNDS;
}

// Which of `lanes` give a division a divisor of zero.
static inline emu_lanes emu_zero_divisors(const emu_frame *frame, const emu_instruction *division, emu_lanes lanes) {
    emu_operand divisor = division->operands[2];
    if (divisor.bank == EMU_CONSTANTS) return emu_value(frame, divisor, 0) << (64 - divisor.bits) ? 0 : lanes;
    const void *values = emu_lanes_of(frame, divisor);
    uint32_t mask = divisor.bits < 32 ? UINT16_MAX : UINT32_MAX;
    _Alignas(64) uint32_t is_zero[EMU_LANES];
    if (emu_is_wide(divisor)) {
        EMU_EACH_LANE (i) is_zero[i] = !((const uint64_t *)values)[i];
    } else {
        EMU_EACH_LANE (i) is_zero[i] = !(((const uint32_t *)values)[i] & mask);
    }
    return lanes & emu_true_lanes(is_zero);
}
