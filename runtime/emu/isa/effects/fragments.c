#include "runtime/emu/isa/effects/fragments.h"
#include "runtime/emu/isa/effects/products.h"

typedef struct metadata_place {
    unsigned lane, shift;
} metadata_place;

// One, two or all four lanes of a quad have the metadata of its two rows.
static metadata_place metadata_of(unsigned row, unsigned group, unsigned groups, unsigned bits, unsigned selector) {
    unsigned first = row % 8 * 4 + selector * groups / 4;
    if (bits >= 16) return (metadata_place){first + group / 4, row / 8 * 16 + group % 4 * 4};
    return (metadata_place){first + group / 8 * 2 + row / 8, group % 8 * 4};
}

// A register holds four words of each of eight lines. The registers go through the lines first.
void emu_read_fragment(const emu_frame *frame, const emu_operand *registers, emu_factor *factor) {
    unsigned tiles = factor->lines / 8, count = tiles * factor->depth * factor->pitch / 128;
    for (unsigned i = 0; i < count; i++) {
        const uint32_t *words = emu_lanes_of(frame, registers[i]);
        unsigned word = i / tiles * 4, line = i % tiles * 8;
        EMU_EACH_LANE (lane) factor->words[word + lane % 4][line + lane / 4] = words[lane];
        EMU_EACH_OF (lane, emu_undefined_lanes(frame, registers[i], EMU_ALL_LANES))
            factor->marks[line + lane / 4] = emu_mark_of_lane(frame, registers[i], lane, UINT32_MAX);
    }
}

void emu_read_metadata(emu_warp *warp, const emu_instruction *instruction, emu_operand metadata, unsigned selector,
                       bool is_ordered, emu_factor *a) {
    const uint32_t *words = emu_lanes_of(warp->frame, metadata);
    unsigned groups = a->depth / emu_factor_group(a);
    for (unsigned row = 0; row < a->lines; row++) {
        for (unsigned group = 0; group < groups; group++) {
            metadata_place at = metadata_of(row, group, groups, ptx_type_bits(a->type), selector);
            emu_mark mark = emu_mark_of_lane(warp->frame, metadata, at.lane, UINT64_C(0xF) << at.shift);
            if (!emu_factor_place(a, row, group, words[at.lane] >> at.shift & 0xF, mark, is_ordered))
                emu_report_misuse(warp, instruction, at.lane, "the metadata of a sparse matrix is not valid");
        }
    }
}

// Pair number 2j + h holds, in lane 4g + t, the columns 8j + 2t and 8j + 2t + 1 of row 8h + g. It is two registers, or
// the halves of one.
#define PAIR_IN(matrix, pair, lane) (&(matrix)[(pair) % 2 * 8 + (lane) / 4][(pair) / 2 * 8 + (lane) % 4 * 2])

typedef uint32_t quad __attribute__((vector_size(16)));

static void load_sums(const emu_frame *frame, const emu_operand *d, const emu_sums *sums, emu_workspace *room) {
    bool is_packed = sums->type == PTX_F16;
    for (unsigned pair = 0; pair < sums->columns / 4; pair++) {
        const quad *even = emu_lanes_of(frame, d[is_packed ? pair : 2 * pair]);
        const quad *odd = is_packed ? even : emu_lanes_of(frame, d[2 * pair + 1]);
        for (unsigned g = 0; g < 8; g++) {
            quad x = even[g], y = is_packed ? odd[g] >> 16 : odd[g], *to = (quad *)PAIR_IN(room->sums, pair, 4 * g);
            to[0] = (quad){x[0], y[0], x[1], y[1]};
            to[1] = (quad){x[2], y[2], x[3], y[3]};
        }
    }
}

static void store_sums(const emu_frame *frame, const emu_operand *d, const emu_sums *sums, const emu_workspace *room) {
    bool is_packed = sums->type == PTX_F16;
    for (unsigned pair = 0; pair < sums->columns / 4; pair++) {
        quad *even = emu_lanes_of(frame, d[is_packed ? pair : 2 * pair]);
        quad *odd = is_packed ? NULL : emu_lanes_of(frame, d[2 * pair + 1]);
        for (unsigned g = 0; g < 8; g++) {
            const quad *from = (const quad *)PAIR_IN(room->sums, pair, 4 * g), left = from[0], right = from[1];
            quad x = {left[0], left[2], right[0], right[2]}, y = {left[1], left[3], right[1], right[3]};
            even[g] = odd ? x : x | y << 16;
            if (odd) odd[g] = y;
        }
    }
}

static bool has_undefined(const emu_frame *frame, const emu_operand *operands, unsigned count) {
    for (unsigned i = 0; frame->undefined_slots && i < count; i++)
        if (emu_suspect_lanes(frame, operands[i])) return true;
    return false;
}

static void pass_on_marks(emu_frame *frame, const emu_instruction *instruction, const emu_operand *old,
                          const emu_sums *sums, emu_workspace *room) {
    const emu_operand *d = instruction->operands;
    unsigned step = sums->type == PTX_F16 ? 1 : 2;
    for (unsigned pair = 0; pair < sums->columns / 4; pair++) {
        EMU_EACH_OF (lane, EMU_ALL_LANES) {
            emu_mark *marks = PAIR_IN(room->marks, pair, lane);
            marks[0] = emu_mark_of_lane(frame, old[step * pair], lane, step == 1 ? 0x0000FFFF : UINT32_MAX);
            marks[1] = emu_mark_of_lane(frame, old[step * pair + step - 1], lane, step == 1 ? 0xFFFF0000 : UINT32_MAX);
        }
    }
    emu_multiply_marks(&room->a, &room->b, sums);
    for (unsigned i = 0; i < instruction->result_count; i++) {
        emu_define(frame, d[i], EMU_ALL_LANES);
        EMU_EACH_OF (lane, EMU_ALL_LANES) {
            const emu_mark *marks = PAIR_IN(room->marks, i / step, lane) + i % step;
            emu_undefine_halves(frame, d[i], lane, marks[0], marks[step == 1]);
        }
    }
}

void emu_multiply_into_fragment(emu_warp *warp, const emu_instruction *instruction, const emu_operand *old,
                                emu_sums *sums) {
    emu_workspace *room = emu_workspace_of(warp->worker);
    unsigned count = instruction->result_count;
    for (unsigned row = 0; row < EMU_WARP_ROWS; row++) {
        sums->rows[row] = room->sums[row];
        sums->marks[row] = room->marks[row];
    }
    if (sums->weight != 0) load_sums(warp->frame, old, sums, room);
    emu_multiply_factors(&room->a, &room->b, sums, warp->level);
    store_sums(warp->frame, instruction->operands, sums, room);
    if (emu_factor_has_marks(&room->a) || emu_factor_has_marks(&room->b) ||
        (sums->weight != 0 && has_undefined(warp->frame, old, count))) {
        pass_on_marks(warp->frame, instruction, old, sums, room);
        return;
    }
    for (unsigned i = 0; i < count; i++) emu_define(warp->frame, instruction->operands[i], EMU_ALL_LANES);
}
