#include "runtime/emu/access/payload.h"

GH_INLINE void interleave(uint8_t *to, const void *from, unsigned count, unsigned size) {
    for (unsigned lane = 0; lane < EMU_LANES; lane++) {
        memcpy(to + lane * count * size, (const uint8_t *)from + lane * GH_MAX(size, sizeof(uint32_t)), size);
    }
}

static void gather_element(uint8_t *to, const void *from, unsigned count, unsigned size) {
    switch (size) {
    case 1: interleave(to, from, count, 1); break;
    case 2: interleave(to, from, count, 2); break;
    case 4: interleave(to, from, count, 4); break;
    default: interleave(to, from, count, 8); break;
    }
}

void emu_payload_gather(emu_payload *payload, const emu_frame *frame, const emu_operand *operands, unsigned count,
                        unsigned size, emu_lanes lanes) {
    emu_payload_aim(payload, frame, operands, count, size);
    for (unsigned i = 0; i < count; i++) {
        const void *values = emu_lanes_of(frame, operands[i]);
        if (payload->bytes == payload->storage) gather_element(payload->bytes + i * size, values, count, size);
        payload->undefined |= emu_undefined_lanes(frame, operands[i], lanes);
    }
    EMU_EACH_OF (lane, payload->undefined) {
        for (unsigned i = 0; i < count; i++)
            emu_marks_from_lane(frame, operands[i], lane, payload->marks + (lane * count + i) * size, size);
    }
}

GH_INLINE void pick_out(uint32_t *to, const uint8_t *from, size_t count, unsigned size, uint32_t sign) {
    EMU_EACH_LANE (lane) {
        size_t i = lane * count;
        uint32_t value = size == 1 ? from[i] : size == 2 ? ((const uint16_t *)from)[i] : ((const uint32_t *)from)[i];
        to[lane] = (value ^ sign) - sign;
    }
}

GH_INLINE void scatter_element(void *to, const uint8_t *from, unsigned count, ptx_type type, unsigned size) {
    bool is_signed = size < sizeof(uint32_t) && ptx_type_is_signed(type);
    switch (size) {
    case 1: pick_out(to, from, count, 1, is_signed ? 0x80 : 0); break;
    case 2: pick_out(to, from, count, 2, is_signed ? 0x8000 : 0); break;
    case 4: pick_out(to, from, count, 4, 0); break;
    default:
        for (unsigned lane = 0; lane < EMU_LANES; lane++) memcpy((uint64_t *)to + lane, from + lane * count * 8, 8);
    }
}

static void scatter_marks(const emu_payload *payload, emu_frame *frame, emu_operand operand, uint32_t start,
                          ptx_type type, unsigned lane) {
    unsigned size = ptx_type_size(type);
    emu_origin origin = payload->origins[lane];
    uint64_t bits = emu_bits_from_marks(frame, payload->marks + start, size, &origin);
    if (size < 4 && ptx_type_is_signed(type) && bits >> (8 * size - 1)) bits |= UINT32_MAX << 8 * size;
    emu_undefine(frame, operand, lane, bits, origin);
}

void emu_payload_scatter(const emu_payload *payload, emu_frame *frame, const emu_operand *operands, unsigned count,
                         ptx_type type, emu_lanes lanes) {
    unsigned size = operands[0].bits / 8;
    for (unsigned i = 0; i < count; i++) {
        if (payload->bytes == payload->storage) {
            _Alignas(64) uint64_t partial[EMU_LANES];
            void *to = emu_fills_frame(frame, lanes) ? emu_lanes_of(frame, operands[i]) : partial;
            // A constant count lets the compiler vectorise.
            if (count == 1) scatter_element(to, payload->bytes, 1, type, size);
            if (count > 1) scatter_element(to, payload->bytes + i * size, count, type, size);
            if (to == partial) emu_write_lanes(frame, operands[i], partial, lanes);
        }
        emu_define(frame, operands[i], lanes);
        EMU_EACH_OF (lane, payload->undefined & lanes) {
            scatter_marks(payload, frame, operands[i], (lane * count + i) * size, type, lane);
        }
    }
}
