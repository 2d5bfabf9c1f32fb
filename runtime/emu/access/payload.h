// Between registers, which hold one element of every lane, and payloads, which hold every element of one lane together.
#pragma once

#include "runtime/emu/access/access.h"

// Fills in a payload from `count` operands of `size` bytes each.
void emu_payload_gather(emu_payload *payload, const emu_frame *frame, const emu_operand *operands, unsigned count,
                        unsigned size, emu_lanes lanes);
void emu_payload_scatter(const emu_payload *payload, emu_frame *frame, const emu_operand *operands, unsigned count,
                         ptx_type type, emu_lanes lanes);

// Prepares for a load that emu_payload_scatter will hand to the same operands.
static inline void emu_payload_aim(emu_payload *payload, const emu_frame *frame, const emu_operand *operands,
                                   unsigned count, unsigned size) {
    emu_payload_init(payload);
    if (count == 1 && size >= sizeof(uint32_t)) payload->bytes = emu_lanes_of(frame, operands[0]);
}
