// Blackwell's products, which one thread issues and which accumulate in tensor memory.
//
// Each block of a pair has its own rows of A and D, and half of B. If a block has fewer than 128 rows, either they take
// 16 lanes of each quarter, or the columns are cut into parts, which lie one below another. Each part then has its own
// copy of an A in tensor memory.
#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/isa/effects/instruction_descriptor.h"
#include "runtime/emu/isa/effects/tcgen05.h"
#include "runtime/emu/isa/values/real.h"
#include "runtime/emu/machine/stop.h"

enum { QUARTER = EMU_TENSOR_LANES / 4, A_COLUMNS = 8, MAX_WEIGHT_SHIFT = 15 };

// One thread's instruction, with the values of its operands.
typedef struct job {
    emu_operation operation;
    const emu_product_modifiers *given;
    emu_product p;
    emu_matrix_layout layouts[2];
    uint32_t d, a, metadata, scales[2]; // in tensor memory
    uint32_t disabled[8];
    bool adds;
    unsigned parts;
    bool is_spread; // over 16 lanes of each quarter
    emu_workspace *room;
} job;

static bool stop(const job *j, gh_report *report) {
    return emu_stop_at(j->operation.warp, j->operation.instruction, emu_first_lane(j->operation.lanes), report);
}

static void report_misuse(const job *j, const char *message) {
    emu_report_misuse(j->operation.warp, j->operation.instruction, emu_first_lane(j->operation.lanes), message);
}

static unsigned lane_of(const job *j, unsigned part, unsigned row) {
    return j->is_spread ? row / 16 * QUARTER + row % 16 + emu_tensor_lane(j->d) : part * j->p.rows + row;
}

// Of the lanes that D has.
static bool observe(const job *j, emu_block *block, uint32_t address, uint32_t columns, bool writes) {
    uint8_t lanes = !j->is_spread ? UINT8_MAX : emu_tensor_lane(j->d) ? 0xAA : 0x55;
    return emu_tensor_operate(&j->operation, block, (emu_tensor_area){emu_tensor_column(address), columns, lanes},
                              writes);
}

static bool read_b(job *j, emu_block *const *blocks, unsigned count) {
    unsigned share = j->p.columns / count, depth = j->p.depth << j->given->is_sparse;
    emu_factor_begin_in(&j->room->b, &j->layouts[1], j->p.types[1], j->p.columns, depth, j->p.bits);
    for (unsigned i = 0; i < count; i++) {
        emu_shared_lines from = {j->layouts[1], blocks[i]->rank, 0, share, depth, j->p.bits};
        if (!emu_read_factor(&j->operation, &from, &j->room->b, i * share)) return false;
    }
    return true;
}

static bool read_a(job *j, emu_block *block, unsigned part) {
    emu_factor *a = &j->room->a;
    emu_factor_begin_in(a, &j->layouts[0], j->p.types[0], j->p.rows, j->p.depth, j->p.bits);
    a->is_negated = j->p.is_negated;
    if (!j->given->has_tensor_a) {
        emu_shared_lines from = {j->layouts[0], block->rank, 0, j->p.rows, j->p.depth, j->p.bits};
        return emu_read_factor(&j->operation, &from, a, 0);
    }
    if (!observe(j, block, j->a, A_COLUMNS, false)) return false;
    const emu_tensor_cells *cells = emu_tensor_cells_of(block);
    for (unsigned row = 0; row < a->lines; row++) {
        for (unsigned lane = lane_of(j, part, row), i = 0, column = emu_tensor_column(j->a); i < A_COLUMNS; i++) {
            a->words[i][row] = cells->words[lane][column + i];
            if (cells->marks[lane][column + i]) a->marks[row] = cells->marks[lane][column + i];
        }
    }
    return true;
}

// A row of narrow elements has two columns of its own lane. For wider ones, it shares two lanes with the row 8 away.
static bool read_metadata(const job *j, emu_block *block) {
    emu_factor *a = &j->room->a;
    unsigned groups = a->depth / emu_factor_group(a), first = emu_tensor_column(j->metadata) + j->p.selector;
    bool is_wide = j->p.bits > 8;
    if (!observe(j, block, first, groups / 8, false)) return false;
    const emu_tensor_cells *cells = emu_tensor_cells_of(block);
    for (unsigned row = 0; row < a->lines; row++) {
        for (unsigned group = 0; group < groups; group++) {
            unsigned lane = lane_of(j, 0, is_wide ? (row & ~8U) + group / 4 * 8 : row), column = first + group / 8;
            unsigned shift = is_wide ? (row & 8) * 2 + group % 4 * 4 : group % 8 * 4;
            if (!emu_factor_place(a, row, group, cells->words[lane][column] >> shift & 0xF, cells->marks[lane][column],
                                  false))
                report_misuse(j, "the metadata of a sparse matrix is not valid");
        }
    }
    return true;
}

static void scale_line(const job *j, unsigned which, unsigned line, uint32_t word) {
    emu_factor *factor = which ? &j->room->b : &j->room->a;
    unsigned length = factor->depth / j->given->scales;
    for (unsigned i = 0; i < j->given->scales; i++)
        emu_factor_scale(factor, line, i * length, length,
                         emu_real_value(j->p.scale_type, word >> 8 * (j->p.scale_bytes[which] + i)));
}

// Line i has its scales in lane i % 32 of column i / 32, in each quarter that needs them.
static bool scale(const job *j, emu_block *block, unsigned part) {
    unsigned columns = j->p.columns / j->parts;
    if (!observe(j, block, j->scales[0], j->p.rows / QUARTER, false) ||
        !observe(j, block, j->scales[1], (columns + QUARTER - 1) / QUARTER, false))
        return false;
    const emu_tensor_cells *cells = emu_tensor_cells_of(block);
    for (unsigned row = 0; row < j->p.rows; row++) {
        unsigned lane = lane_of(j, part, row), column = emu_tensor_column(j->scales[0]) + row / QUARTER;
        scale_line(j, 0, row, cells->words[lane][column]);
        if (cells->marks[lane][column]) j->room->a.marks[row] = cells->marks[lane][column];
    }
    uint32_t used = (uint32_t)emu_low_bits(8U * j->given->scales) << 8 * j->p.scale_bytes[1];
    for (unsigned i = 0; i < columns; i++) {
        unsigned first = lane_of(j, part, i % QUARTER), column = emu_tensor_column(j->scales[1]) + i / QUARTER;
        emu_mark *mark = &j->room->b.marks[part * columns + i];
        scale_line(j, 1, part * columns + i, cells->words[first][column]);
        for (unsigned lane = first; lane < first + j->p.rows; lane += QUARTER) {
            if (cells->marks[lane][column]) *mark = cells->marks[lane][column];
            if (!*mark && (cells->words[lane][column] ^ cells->words[first][column]) & used)
                report_misuse(j, "the scale factors of B must be the same in each quarter of tensor memory");
        }
    }
    return true;
}

static void multiply_part(const job *j, emu_block *block, unsigned part, const uint32_t *disabled) {
    emu_tensor_cells *cells = emu_tensor_cells_of(block);
    emu_workspace *room = j->room;
    unsigned columns = j->p.columns / j->parts, column = emu_tensor_column(j->d);
    emu_sums sums = {.type = j->p.d_type,
                     .saturates = j->p.saturates,
                     .weight = j->adds ? ldexp(1, -j->given->weight_shift) : 0,
                     .first_line = part * columns,
                     .columns = columns};
    for (unsigned row = 0; row < j->p.rows; row++) {
        unsigned lane = lane_of(j, part, row);
        bool is_kept = !(disabled[lane / 32] >> lane % 32 & 1);
        sums.rows[row] = is_kept ? &cells->words[lane][column] : room->sums[0];
        sums.marks[row] = is_kept ? &cells->marks[lane][column] : room->marks[0];
    }
    emu_multiply_factors(&room->a, &room->b, &sums, j->operation.warp->level);
    if (!j->adds || emu_factor_has_marks(&room->a) || emu_factor_has_marks(&room->b))
        emu_multiply_marks(&room->a, &room->b, &sums);
}

static bool multiply_in_blocks(job *j, emu_block *const *blocks, unsigned count) {
    gh_vector_level level = j->operation.warp->level;
    if (!read_b(j, blocks, count)) return false;
    for (unsigned i = 0; i < count; i++) {
        if (!i || j->given->scales) emu_factor_decode(&j->room->b, level);
        if (!observe(j, blocks[i], j->d, j->p.columns / j->parts, true)) return false;
        for (unsigned part = 0; part < j->parts; part++) {
            if (!read_a(j, blocks[i], part) || (j->given->is_sparse && !read_metadata(j, blocks[i]))) return false;
            emu_factor_decode(&j->room->a, level);
            if (j->given->scales && !scale(j, blocks[i], part)) return false;
            multiply_part(j, blocks[i], part, j->disabled + i * EMU_TENSOR_LANES / 32);
        }
    }
    return true;
}

// Takes one lane's operands in order.
typedef struct reader {
    emu_warp *warp;
    const emu_instruction *instruction;
    const emu_operand *next;
    unsigned lane;
} reader;

static uint64_t next_value(reader *r) {
    emu_require_defined(r->warp, r->instruction, *r->next, emu_lane_bit(r->lane), "steers the tensor cores");
    return emu_value(r->warp->frame, *r->next++, r->lane);
}

static uint32_t next_address(reader *r) {
    r->next += 2;
    return emu_tensor_address_of(r->warp, r->instruction, r->next - 2, r->lane);
}

static gh_status read_layout(job *j, unsigned which, uint64_t descriptor) {
    emu_matrix_layout *layout = &j->layouts[which];
    GH_RETURN_IF_FAILED(emu_tcgen05_layout(descriptor, j->p.transposes[which], layout));
    if (!layout->is_transposed || layout->moves_pairs == (j->p.bits == 32)) return NULL;
    return gh_fail(GH_INVALID_OPERATION,
                   "a transposed matrix has the swizzle of 32-byte atoms if, and only if, it holds tf32");
}

static gh_status check_lanes(const job *j) {
    uint32_t lane = emu_tensor_lane(j->d);
    if (lane && !(j->is_spread && lane == 16))
        return gh_fail(GH_INVALID_OPERATION, "an accumulator of this shape cannot start at lane %u of tensor memory",
                       lane);
    if ((j->given->has_tensor_a && emu_tensor_lane(j->a) != lane) ||
        (j->given->is_sparse && emu_tensor_lane(j->metadata) != lane))
        return gh_fail(GH_INVALID_OPERATION, "A and its metadata must start at the same lane of tensor memory as D");
    return NULL;
}

static gh_status read_operands(job *j, reader *r) {
    const emu_product_modifiers *given = j->given;
    j->d = next_address(r);
    if (given->has_tensor_a) j->a = next_address(r);
    uint64_t a = given->has_tensor_a ? 0 : next_value(r), b = next_value(r);
    if (given->is_sparse) j->metadata = next_address(r);
    GH_RETURN_IF_FAILED(emu_describe_product(given, (uint32_t)next_value(r), &j->p));
    for (unsigned i = 0; given->scales && i < 2; i++) j->scales[i] = next_address(r);
    for (unsigned i = 0; i < given->mask_words; i++) j->disabled[i] = (uint32_t)next_value(r);
    j->adds = next_value(r);
    if (given->has_column_mask && next_value(r) & (UINT64_C(1) << 39 | UINT64_C(0x3F) << 56))
        return gh_fail(GH_UNSUPPORTED, "masking or shifting the columns of B is not supported");
    bool has_parts = given->is_weight_stationary || (given->is_pair && !given->is_sparse);
    j->parts = has_parts ? EMU_TENSOR_LANES / j->p.rows : 1;
    j->is_spread = j->parts * j->p.rows < EMU_TENSOR_LANES;
    if (!given->has_tensor_a) GH_RETURN_IF_FAILED(read_layout(j, 0, a));
    GH_RETURN_IF_FAILED(read_layout(j, 1, b));
    return check_lanes(j);
}

static bool multiply(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    EMU_EACH_OF (lane, lanes) {
        job j = {.given = EMU_OWN_MODIFIERS(const emu_product_modifiers, instruction),
                 .room = emu_workspace_of(warp->worker)};
        emu_block *blocks[2];
        emu_begin_in_group(&j.operation, warp, instruction, emu_lane_bit(lane), "tcgen05.mma", EMU_TENSOR_QUEUE);
        gh_status status = read_operands(&j, &(reader){warp, instruction, instruction->operands, lane});
        if (status) return stop(&j, status);
        unsigned count = emu_blocks_in_group(warp, instruction, lane, j.given->is_pair, blocks);
        if (!count || !multiply_in_blocks(&j, blocks, count)) return false;
    }
    return true;
}

// A collector only lets the hardware keep a factor that it may also read again.
static void take_collector(emu_decoder *decoder) {
    const ptx_spelling *spelling = decoder->text->spelling;
    for (uint32_t i = 0; i < spelling->modifier_count; i++)
        if (!strncmp(spelling->modifiers[i], "collector::", strlen("collector::")))
            emu_take(decoder, spelling->modifiers[i]);
}

static void take_scaling(emu_decoder *decoder, emu_product_modifiers *given) {
    uint8_t usual = given->kind == EMU_KIND_MXF8F6F4 ? 1 : 2;
    const uint8_t counts[] = {given->kind == EMU_KIND_MXF4NVF4 ? 0 : usual, 1, 2, 4, 4, usual};
    emu_require_choice(decoder, "block_scale");
    given->scales = counts[emu_take_choice(decoder, "scale_vec::1X scale_vec::2X scale_vec::4X block16 block32")];
    if (given->scales != usual && (given->scales != 4 || given->kind != EMU_KIND_MXF4NVF4))
        emu_reject(decoder, "its number of scales does not suit its .kind");
}

static bool next_is(const emu_decoder *decoder, ptx_operand_kind kind) {
    return emu_next_operand(decoder) && emu_next_operand(decoder)->kind == kind;
}

static void take_operands(emu_decoder *decoder, emu_product_modifiers *given) {
    emu_tensor_address(decoder);
    given->has_tensor_a = next_is(decoder, PTX_OPERAND_ADDRESS);
    if (given->has_tensor_a) {
        emu_tensor_address(decoder);
    } else {
        emu_source(decoder, PTX_B64);
    }
    emu_source(decoder, PTX_B64);
    if (given->is_sparse) emu_tensor_address(decoder);
    emu_source(decoder, PTX_B32);
    for (int i = 0; given->scales && i < 2; i++) emu_tensor_address(decoder);
    if (next_is(decoder, PTX_OPERAND_VECTOR)) emu_sources(decoder, PTX_B32, given->mask_words = given->is_pair ? 8 : 4);
    emu_source(decoder, PTX_PRED);
    given->has_column_mask = given->is_weight_stationary && emu_next_operand(decoder);
    if (given->has_column_mask) emu_source(decoder, PTX_B64);
    uint64_t shift = given->kind <= EMU_KIND_TF32 && emu_next_operand(decoder) ? emu_literal(decoder) : 0;
    if (shift > MAX_WEIGHT_SHIFT) emu_reject(decoder, "its scale-input-d is over %d", MAX_WEIGHT_SHIFT);
    given->weight_shift = (uint8_t)shift;
}

static void decode_multiply(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_product_modifiers *given = EMU_OWN_MODIFIERS(emu_product_modifiers, &decoder->instruction);
    emu_begin_tcgen05(decoder, multiply);
    given->is_pair = emu_take_block_group(decoder);
    given->kind = (uint8_t)emu_require_choice(decoder, EMU_PRODUCT_KINDS);
    given->is_sparse = emu_take(decoder, "sp");
    given->is_weight_stationary =
        !given->is_sparse && !given->is_pair && given->kind < EMU_KIND_MXF8F6F4 && emu_take(decoder, "ws");
    take_collector(decoder);
    if (given->kind >= EMU_KIND_MXF8F6F4) take_scaling(decoder, given);
    take_operands(decoder, given);
}

static const emu_opcode rows[] = {
    {"tcgen05.mma", decode_multiply,
     "every kind, shape and layout; pairs of blocks; block scaling; `.sp`; dense `.ws` without a mask or shift of B's "
     "columns; not `.ashift` or K = 96"},
    {0},
};

const emu_opcode_group emu_tensor_product_opcodes = {"Products in tensor memory", rows};
