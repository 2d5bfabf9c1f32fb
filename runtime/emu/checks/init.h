// Undefined values: passing them between memory and payloads, and reporting their use.
#pragma once

#include "runtime/emu/checks/checks.h"

void emu_init_observe_load(const emu_access *access, const emu_span *span);
// Follows emu_init_observe_load, for an update.
void emu_init_observe_store(const emu_access *access, const emu_span *span);
// Gives the unwritten among a copy of the span's marks one that names this read.
void emu_name_unwritten(emu_warp *warp, const emu_instruction *instruction, const emu_span *span, emu_mark *marks);
emu_lanes emu_report_undefined(emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction,
                               emu_operand operand, emu_lanes lanes, const char *use);
void emu_report_use(emu_warp *warp, emu_witness by, emu_origin origin, const char *use);
// The origin of values that arise at an instruction; `text` is a literal.
emu_origin emu_origin_here(emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction,
                           const char *text);

// Reports the lanes in which the operand is undefined, and returns them. `use` is a literal: "decides a branch".
static inline emu_lanes emu_require_defined(emu_warp *warp, const emu_instruction *instruction, emu_operand operand,
                                            emu_lanes lanes, const char *use) {
    if (!warp->frame->undefined_slots || !(emu_suspect_lanes(warp->frame, operand) & lanes)) return 0;
    return emu_report_undefined(warp, warp->frame, instruction, operand, lanes, use);
}
