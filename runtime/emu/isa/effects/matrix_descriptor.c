#include "runtime/emu/isa/effects/matrix_descriptor.h"
#include "runtime/emu/isa/values/containers.h"

enum { ATOM_ROWS = 8, CHUNK_BITS = 8 * EMU_CHUNK_BYTES };

static uint32_t byte_field(uint64_t descriptor, unsigned first) {
    return (uint32_t)(descriptor >> first & 0x3FFF) << 4;
}

emu_matrix_layout emu_wgmma_layout(uint64_t descriptor, bool is_transposed) {
    static const uint32_t spans[] = {EMU_CHUNK_BYTES, 128, 64, 32};
    return (emu_matrix_layout){.start = byte_field(descriptor, 0),
                               .leading = byte_field(descriptor, 16),
                               .stride = byte_field(descriptor, 32),
                               .span = spans[descriptor >> 62],
                               .base_offset = descriptor >> 49 & 7,
                               .is_transposed = is_transposed};
}

gh_status emu_tcgen05_layout(uint64_t descriptor, bool is_transposed, emu_matrix_layout *out) {
    unsigned mode = (unsigned)(descriptor >> 61);
    *out = emu_wgmma_layout(descriptor, is_transposed);
    out->moves_pairs = mode == 1;
    if (out->moves_pairs) out->span = 128;
    if (mode % 2 && mode != 1)
        return gh_fail(GH_INVALID_OPERATION, "a matrix descriptor has the swizzle mode %u", mode);
    if ((descriptor >> 46 & 7) != 1)
        return gh_fail(GH_INVALID_OPERATION, "bits 46 to 48 of a matrix descriptor must be 1 for tcgen05");
    if (descriptor >> 52 & 1) return gh_fail(GH_UNSUPPORTED, "an absolute leading dimension is not supported");
    return NULL;
}

void emu_factor_begin_in(emu_factor *factor, const emu_matrix_layout *layout, ptx_type type, unsigned lines,
                         unsigned depth, unsigned bits) {
    emu_factor_begin(factor, type, lines, depth, layout->is_transposed ? 32 : bits);
}

static uint32_t swizzle(const emu_matrix_layout *layout, uint32_t offset) {
    uint32_t address = layout->start + offset, row = (address >> 7) - layout->base_offset;
    return address ^ (layout->moves_pairs ? (row & 3) << 5 : row << 4 & (layout->span - 1));
}

static void list_by_line(const emu_matrix_layout *layout, unsigned per_line, emu_chunks *out) {
    uint32_t step = layout->span == EMU_CHUNK_BYTES ? layout->leading : EMU_CHUNK_BYTES, *to = out->addresses;
    // If the stride keeps to the swizzle's period, each atom repeats the first.
    unsigned listed = layout->stride % (ATOM_ROWS * layout->span) ? out->lines : ATOM_ROWS;
    for (unsigned line = out->first_line; line < out->first_line + listed; line++) {
        uint32_t offset = line / ATOM_ROWS * layout->stride + line % ATOM_ROWS * layout->span;
        for (unsigned i = 0; i < per_line; i++) *to++ = swizzle(layout, offset + i * step);
    }
    for (uint32_t atom = listed / ATOM_ROWS, stride = layout->stride; atom < out->lines / ATOM_ROWS; atom++) {
        for (size_t i = 0; i < per_line * ATOM_ROWS; i += ATOM_ROWS, to += ATOM_ROWS) {
            EMU_INDEPENDENT_ITERATIONS for (size_t j = 0; j < ATOM_ROWS; j++) to[j] =
                out->addresses[i + j] + atom * stride;
        }
    }
}

static void list_by_depth(const emu_matrix_layout *layout, unsigned depth, unsigned bits, emu_chunks *out) {
    bool is_swizzled = layout->span > EMU_CHUNK_BYTES;
    uint32_t across = is_swizzled ? layout->leading : layout->stride;
    uint32_t along = is_swizzled ? layout->stride : layout->leading, *to = out->addresses;
    unsigned rows = layout->moves_pairs ? ATOM_ROWS / 2 : ATOM_ROWS, span_bits = (unsigned)__builtin_ctz(layout->span);
    unsigned begin = out->first_line * bits / 8, end = begin + out->lines * bits / 8;
    for (unsigned k = 0; k < depth; k++) {
        uint32_t offset = k / rows * along + k % rows * layout->span;
        for (unsigned at = begin; at < end; at += EMU_CHUNK_BYTES)
            *to++ = swizzle(layout, offset + (at >> span_bits) * across + (at & (layout->span - 1)));
    }
}

gh_status emu_list_chunks(const emu_matrix_layout *layout, unsigned depth, unsigned bits, emu_chunks *out) {
    unsigned per_line = depth * bits / CHUNK_BITS;
    out->count = out->lines * per_line;
    GH_ASSERT(out->count <= EMU_MAX_CHUNKS && (!layout->is_transposed || out->lines * bits % CHUNK_BITS == 0));
    if (layout->is_transposed) {
        list_by_depth(layout, depth, bits, out);
        return NULL;
    }
    if (layout->moves_pairs || (layout->span > EMU_CHUNK_BYTES && layout->span < per_line * EMU_CHUNK_BYTES))
        return gh_fail(GH_UNSUPPORTED, "this swizzle is not supported for K-major rows of %u bytes", depth * bits / 8);
    list_by_line(layout, per_line, out);
    return NULL;
}

typedef uint32_t quad __attribute__((vector_size(EMU_CHUNK_BYTES)));

// Transposes the chunks of four lines at a time.
static void fill_by_line(emu_factor *factor, unsigned line, unsigned lines, const uint8_t *bytes) {
    size_t per_line = factor->depth * factor->pitch / CHUNK_BITS;
    for (size_t chunk = 0; chunk < per_line; chunk++) {
        for (size_t i = 0; i < lines; i += 4) {
            const quad *from = (const quad *)bytes + i * per_line + chunk;
            quad a = from[0], b = from[per_line], c = from[2 * per_line], d = from[3 * per_line];
            quad ab[] = {{a[0], b[0], a[1], b[1]}, {a[2], b[2], a[3], b[3]}};
            quad cd[] = {{c[0], d[0], c[1], d[1]}, {c[2], d[2], c[3], d[3]}};
            for (size_t half = 0; half < 2; half++) {
                quad x = ab[half], y = cd[half];
                *(quad *)&factor->words[4 * chunk + 2 * half][line + i] = (quad){x[0], x[1], y[0], y[1]};
                *(quad *)&factor->words[4 * chunk + 2 * half + 1][line + i] = (quad){x[2], x[3], y[2], y[3]};
            }
        }
    }
}

static void fill_by_depth(emu_factor *factor, unsigned line, size_t lines, const uint8_t *bytes, size_t size) {
    for (unsigned k = 0; k < factor->depth; k++, bytes += lines * size) {
        uint32_t *to = factor->words[k] + line;
        if (size == 4) memcpy(to, bytes, 4 * lines);
        for (size_t i = 0; size == 2 && i < lines; i++) to[i] = ((const uint16_t *)bytes)[i];
        for (size_t i = 0; size == 1 && i < lines; i++) to[i] = bytes[i];
    }
}

void emu_factor_fill(emu_factor *factor, unsigned line, const emu_matrix_layout *layout, const emu_chunks *chunks,
                     uint8_t *bytes, emu_mark *marks) {
    size_t total = chunks->count * EMU_CHUNK_BYTES, size = ptx_type_size(factor->type);
    unsigned packed_bits = factor->pitch == 4 ? 0 : emu_packed_bits(factor->type);
    if (packed_bits) emu_unpack_chunks(bytes, marks, chunks->count, packed_bits, emu_inset_of(factor->type, 8));
    if (layout->is_transposed) {
        fill_by_depth(factor, line, chunks->lines, bytes, size);
    } else {
        fill_by_line(factor, line, chunks->lines, bytes);
    }
    for (size_t i = 0; marks && i < total; i++) {
        if (!marks[i]) continue;
        factor->marks[line + (layout->is_transposed ? i / size % chunks->lines : i / (total / chunks->lines))] =
            marks[i];
    }
}
