// Moving matrices between memory and the registers of a whole warp.
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/effects.h"
#include "runtime/emu/isa/values/containers.h"
#include "runtime/emu/isa/values/fragment.h"
#include "runtime/emu/isa/values/scalar.h"
#include "runtime/emu/machine/stop.h"

enum { TILE_BYTES = 1024, ROW_BYTES = 16, SIDE = 8, MAX_FRAGMENT_ALIGNMENT = 32 };

// A matrix as memory holds it, or one register of every lane after another.
typedef struct tile {
    _Alignas(64) uint8_t bytes[TILE_BYTES];
    emu_mark marks[TILE_BYTES];
    bool has_marks;
} tile;

static emu_mark *marks_of(tile *t) {
    if (!t->has_marks) emu_set_marks(t->marks, TILE_BYTES, EMU_DEFINED);
    t->has_marks = true;
    return t->marks;
}

static void from_registers(tile *t, const emu_frame *frame, const emu_operand *operands, unsigned count,
                           emu_lanes lanes) {
    size_t bytes = emu_operand_bytes(operands[0]), size = bytes / EMU_LANES;
    t->has_marks = false;
    for (unsigned i = 0; i < count; i++) {
        memcpy(t->bytes + i * bytes, emu_lanes_of(frame, operands[i]), bytes);
        EMU_EACH_OF (lane, emu_undefined_lanes(frame, operands[i], lanes)) {
            emu_marks_from_lane(frame, operands[i], lane, marks_of(t) + i * bytes + lane * size, size);
        }
    }
}

static void to_registers(const tile *t, emu_frame *frame, const emu_operand *operands, unsigned count,
                         emu_lanes lanes) {
    size_t bytes = emu_operand_bytes(operands[0]), size = bytes / EMU_LANES;
    for (unsigned i = 0; i < count; i++) {
        if (lanes == EMU_ALL_LANES && bytes == EMU_SLOT_BYTES)
            emu_copy_slot(frame->routine->level, emu_lanes_of(frame, operands[i]), t->bytes + i * bytes);
        else
            emu_write_lanes(frame, operands[i], t->bytes + i * bytes, lanes);
        emu_define(frame, operands[i], lanes);
        EMU_EACH_OF (lane, t->has_marks ? lanes : 0) {
            emu_origin origin = {0};
            uint64_t bits = emu_bits_from_marks(frame, t->marks + i * bytes + lane * size, size, &origin);
            emu_undefine(frame, operands[i], lane, bits, origin);
        }
    }
}

// Each lane moves the access's size, and lane 0's part is at `start` in the tile.
static bool run_on_tile(emu_access *access, tile *t, size_t start) {
    size_t size = access->size;
    emu_payload payload;
    emu_payload_init(&payload);
    payload.bytes = t->bytes + start;
    *(access->kind == EMU_READ ? (const emu_payload **)&access->loaded : &access->stored) = &payload;
    EMU_EACH_OF (lane, access->stored && t->has_marks ? access->lanes : 0) {
        memcpy(payload.marks + lane * size, t->marks + start + lane * size, size * sizeof(emu_mark));
        if (emu_count_undefined(payload.marks + lane * size, size)) payload.undefined |= emu_lane_bit(lane);
    }
    if (!emu_access_run(access)) return false;
    EMU_EACH_OF (lane, access->loaded ? payload.undefined : 0) {
        memcpy(marks_of(t) + start + lane * size, payload.marks + lane * size, size * sizeof(emu_mark));
    }
    return true;
}

// Interleaving the two halves three times over swaps the three bits of the row with those of the column.
#define TRANSPOSE(type, matrix) \
    for (int round = 0; round < 3; round++) { \
        type old[SIDE * SIDE], *elements = (type *)(matrix); \
        memcpy(old, elements, sizeof old); \
        for (size_t k = 0; k < SIDE * SIDE / 2; k++) { \
            elements[2 * k] = old[k]; \
            elements[2 * k + 1] = old[k + SIDE * SIDE / 2]; \
        } \
    }

typedef struct element_marks {
    emu_mark of_byte[2];
} element_marks;

// A register holds an 8 x 8 matrix of 16-bit elements, row by row.
static void transpose(tile *t, unsigned count) {
    for (size_t i = 0; i < count; i++) {
        TRANSPOSE(uint16_t, t->bytes + i * EMU_SLOT_BYTES)
        if (t->has_marks) TRANSPOSE(element_marks, t->marks + i * EMU_SLOT_BYTES)
    }
}

// Rearranges the first `size` bytes: byte i comes from `source(i)`, or goes there if `is_inverse`.
static void permute(tile *t, size_t size, size_t source(size_t), bool is_inverse) {
    const tile old = *t;
    for (size_t i = 0; i < size; i++) {
        size_t to = is_inverse ? source(i) : i, from = is_inverse ? i : source(i);
        t->bytes[to] = old.bytes[from];
        if (t->has_marks) t->marks[to] = old.marks[from];
    }
}

// In a transposed 16 x 16 matrix of bytes, register r of lane 4g + t has column 8r + g of the rows 4t to 4t + 3.
static size_t place_in_square(size_t i) {
    return i / 256 * 256 + i % 16 * ROW_BYTES + i / EMU_SLOT_BYTES % 2 * SIDE + i / 16 % SIDE;
}

// In one of 8 rows, lane 4g + t has column g of the rows 2t and 2t + 1, and then column g + 8.
static size_t place_in_half_square(size_t i) {
    return i / 128 * 128 + (i / 4 % 4 * 2 + i % 2) * ROW_BYTES + i / 2 % 2 * SIDE + i / 16 % SIDE;
}

typedef struct matrix_modifiers {
    ptx_space space;
    bool transposes;     // for wmma: columns are contiguous
    bool has_bytes;      // and not 16-bit elements
    uint8_t packed_bits; // of an element that ldmatrix widens to a byte, or 0
    // Only wmma's.
    char matrix;         // 'a', 'b' or 'c'
    uint8_t shape, type; // its place in `shapes`, and a ptx_type
} matrix_modifiers;

static matrix_modifiers modifiers_of(const emu_instruction *instruction) {
    return *EMU_OWN_MODIFIERS(const matrix_modifiers, instruction);
}

static matrix_modifiers *own(emu_decoder *decoder) {
    return EMU_OWN_MODIFIERS(matrix_modifiers, &decoder->instruction);
}

static bool load_matrices(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    unsigned count = instruction->result_count;
    emu_access access;
    tile t;
    if (!emu_converges(warp, instruction, lanes)) return false;
    emu_access_begin(&access, warp, instruction, lanes & emu_lane_range(0, count * SIDE), instruction->operands[count],
                     instruction->displacement);
    emu_access_shape(&access, modifiers_of(instruction).space, EMU_READ, ROW_BYTES);
    t.has_marks = false;
    if (lanes != EMU_ALL_LANES) memset(t.bytes, 0, sizeof t.bytes);
    if (!run_on_tile(&access, &t, 0)) return false;
    matrix_modifiers given = modifiers_of(instruction);
    if (given.packed_bits) emu_unpack_chunks(t.bytes, t.has_marks ? t.marks : NULL, count * SIDE, given.packed_bits, 0);
    if (given.transposes && given.has_bytes) permute(&t, count * EMU_SLOT_BYTES, place_in_square, false);
    if (given.transposes && !given.has_bytes) transpose(&t, count);
    to_registers(&t, warp->frame, instruction->operands, count, lanes);
    return true;
}

static bool store_matrices(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    unsigned count = instruction->operand_count - 1;
    emu_access access;
    tile t;
    if (!emu_converges(warp, instruction, lanes)) return false;
    from_registers(&t, warp->frame, instruction->operands + 1, count, lanes);
    if (modifiers_of(instruction).has_bytes) {
        permute(&t, count * EMU_SLOT_BYTES, place_in_half_square, true);
    } else if (modifiers_of(instruction).transposes) {
        transpose(&t, count);
    }
    emu_access_begin(&access, warp, instruction, lanes & emu_lane_range(0, count * SIDE), instruction->operands[0],
                     instruction->displacement);
    emu_access_shape(&access, modifiers_of(instruction).space, EMU_WRITE, ROW_BYTES);
    return run_on_tile(&access, &t, 0);
}

static bool move_matrix(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    tile t;
    if (!emu_converges(warp, instruction, lanes)) return false;
    from_registers(&t, warp->frame, instruction->operands + 1, 1, lanes);
    transpose(&t, 1);
    to_registers(&t, warp->frame, instruction->operands, 1, lanes);
    return true;
}

// Returns how many registers there are.
static unsigned take_matrix_modifiers(emu_decoder *decoder, const char *choices) {
    matrix_modifiers *given = own(decoder);
    emu_take(decoder, "sync");
    emu_take(decoder, "aligned");
    unsigned shape = emu_take_choice(decoder, choices), choice = emu_take_choice(decoder, "x1 x2 x4");
    unsigned count = choice ? 1U << (choice - 1) : 1;
    if (!shape) emu_refuse(decoder, "its shape must be one of: %s", choices);
    given->space = emu_take_space(decoder);
    given->transposes = emu_take(decoder, "trans");
    given->has_bytes = shape > 1;
    bool is_square = ptx_has_modifier(decoder->text->spelling, "m16n16");
    bool is_wide = ptx_has_modifier(decoder->text->spelling, "m8n16");
    if (is_wide || (is_square && ptx_has_modifier(decoder->text->spelling, "b8x16"))) {
        emu_require_choice(decoder, "b8x16");
        given->packed_bits = emu_require_choice(decoder, "b4x16_p64 b6x16_p32") ? 6 : 4;
    } else {
        emu_take_type(decoder, EMU_TYPE(given->has_bytes ? PTX_B8 : PTX_B16));
    }
    if (given->has_bytes && given->transposes == is_wide)
        emu_reject(decoder, "it %s .trans", is_wide ? "cannot have" : "needs");
    if (is_square && count > 2) emu_reject(decoder, "it can load at most two such matrices");
    return count << is_square;
}

static void decode_ldmatrix(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_results(decoder, PTX_B32, take_matrix_modifiers(decoder, "m8n8 m16n16 m8n16"));
    emu_address(decoder, own(decoder)->space);
    emu_acts(decoder, load_matrices);
}

static void decode_stmatrix(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    unsigned count = take_matrix_modifiers(decoder, "m8n8 m16n8");
    emu_address(decoder, own(decoder)->space);
    emu_sources(decoder, PTX_B32, count);
    emu_acts(decoder, store_matrices);
}

static void decode_movmatrix(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    take_matrix_modifiers(decoder, "m8n8");
    emu_result(decoder, PTX_B32);
    emu_source(decoder, PTX_B32);
    emu_acts(decoder, move_matrix);
}

#define SHAPES "m16n16k16 m8n32k16 m32n8k16 m16n16k8 m8n8k4 m8n8k32 m8n8k128"
static const uint8_t shapes[][3] = {{16, 16, 16}, {8, 32, 16}, {32, 8, 16}, {16, 16, 8},
                                    {8, 8, 4},    {8, 8, 32},  {8, 8, 128}};

typedef struct layout {
    emu_fragment fragment;
    bool by_column;
    unsigned lines, line_length; // rows or columns, and the elements in each
    unsigned bits;               // of an element
} layout;

static layout layout_of(matrix_modifiers given) {
    const uint8_t *shape = shapes[given.shape];
    emu_fragment fragment = {given.matrix, shape[0], shape[1], shape[2], given.type};
    unsigned rows = fragment.matrix == 'b' ? fragment.k : fragment.m,
             columns = fragment.matrix == 'a' ? fragment.k : fragment.n;
    return (layout){fragment, given.transposes, given.transposes ? columns : rows, given.transposes ? rows : columns,
                    ptx_type_bits(given.type)};
}

static void copy_element(tile *to, unsigned to_bit, const tile *from, unsigned from_bit, unsigned bits) {
    if (bits >= 8) {
        for (unsigned i = 0; i < bits / 8; i++) to->bytes[to_bit / 8 + i] = from->bytes[from_bit / 8 + i];
    } else {
        to->bytes[to_bit / 8] |=
            (uint8_t)((from->bytes[from_bit / 8] >> from_bit % 8 & ((1U << bits) - 1)) << to_bit % 8);
    }
    for (unsigned i = 0; from->has_marks && i < (bits + 7) / 8; i++) {
        if (from->marks[from_bit / 8 + i]) marks_of(to)[to_bit / 8 + i] = from->marks[from_bit / 8 + i];
    }
}

// In bits. An element's place is that of the lane's first element, plus its own in lane 0.
static unsigned place_in_matrix(const layout *l, unsigned lane, unsigned element) {
    unsigned row, column;
    emu_fragment_place(&l->fragment, lane, element, &row, &column);
    return (l->by_column ? column * l->line_length + row : row * l->line_length + column) * l->bits;
}

// The places of one element in all lanes, in bits.
typedef struct places {
    unsigned in_matrix, by_member, by_group; // of lane 0; from one lane of a quad to the next; and from quad to quad
    unsigned in_registers, by_lane;
} places;

GH_INLINE void copy_elements(const places *at, tile *registers, tile *matrix, bool to_matrix, unsigned bits,
                             bool is_plain) {
    for (unsigned group = 0; group < EMU_LANES / 4; group++) {
        for (unsigned member = 0; member < 4; member++) {
            unsigned in_matrix = at->in_matrix + group * at->by_group + member * at->by_member;
            unsigned in_registers = at->in_registers + (4 * group + member) * at->by_lane;
            tile *to = to_matrix ? matrix : registers, *from = to_matrix ? registers : matrix;
            unsigned to_bit = to_matrix ? in_matrix : in_registers, from_bit = to_matrix ? in_registers : in_matrix;
            if (is_plain)
                memcpy(to->bytes + to_bit / 8, from->bytes + from_bit / 8, bits / 8);
            else
                copy_element(to, to_bit, from, from_bit, bits);
        }
    }
}

GH_INLINE void rearrange(const layout *l, tile *registers, tile *matrix, bool to_matrix) {
    unsigned register_bits = GH_MAX(l->bits, 32), per_register = register_bits / l->bits;
    unsigned count = emu_fragment_registers(&l->fragment) * per_register;
    tile *to = to_matrix ? matrix : registers;
    memset(to->bytes, 0, sizeof to->bytes);
    to->has_marks = false;
    // A register whose elements are neighbours in the matrix moves as a whole.
    unsigned together = per_register > 1 && place_in_matrix(l, 0, 1) == l->bits ? per_register : 1,
             bits = together * l->bits;
    bool is_plain = !(to_matrix ? registers : matrix)->has_marks;
    places at = {.by_member = place_in_matrix(l, 1, 0), .by_group = place_in_matrix(l, 4, 0), .by_lane = register_bits};
    for (unsigned element = 0; element < count; element += together) {
        at.in_matrix = place_in_matrix(l, 0, element);
        at.in_registers = element / per_register * EMU_LANES * register_bits + element % per_register * l->bits;
        if (is_plain && bits == 32)
            copy_elements(&at, registers, matrix, to_matrix, 32, true);
        else if (is_plain && bits == 16)
            copy_elements(&at, registers, matrix, to_matrix, 16, true);
        else
            copy_elements(&at, registers, matrix, to_matrix, bits, false);
    }
}

// The manual asks the same of the stride, but its own default strides break that rule. So a stride need only keep each
// piece aligned, which is what the CUDA programming guide asks.
static unsigned alignment_of(const layout *l) {
    return GH_MIN(emu_fragment_registers(&l->fragment) * GH_MAX(l->bits, 32) / 8, MAX_FRAGMENT_ALIGNMENT);
}

// The lanes share out the matrix in equal pieces. They have all just met, which orders their earlier accesses.
static bool access_matrix(emu_warp *warp, const emu_instruction *instruction, const layout *l, tile *matrix,
                          emu_access_kind kind) {
    emu_operand address = instruction->operands[instruction->result_count],
                stride = instruction->operands[instruction->operand_count - 1];
    unsigned first = emu_first_lane(warp->live), line_bytes = l->line_length * l->bits / 8,
             bytes = l->lines * line_bytes;
    unsigned size = GH_MIN(bytes / EMU_LANES, ROW_BYTES);
    int64_t stride_bytes = (int64_t)(int32_t)emu_value(warp->frame, stride, first) * l->bits / 8;
    emu_access access;
    emu_order_warp_barrier(warp, warp->live);
    emu_require_defined(warp, instruction, stride, warp->live, "is used as a stride");
    emu_access_begin(&access, warp, instruction, warp->live, address, instruction->displacement);
    emu_access_shape(&access, modifiers_of(instruction).space, kind, size);
    uint64_t base = access.address[first];
    // What is not even aligned for a piece gets the usual report, which names the buffer.
    if (base % alignment_of(l) && !(base % size) && !access.reported) {
        return emu_stop_at(warp, instruction, first,
                           gh_fail(GH_MISALIGNED, "the matrix that wmma %s is not aligned to %u bytes",
                                   kind == EMU_READ ? "loads" : "stores", alignment_of(l)));
    }
    for (unsigned start = 0; start < bytes; start += size * EMU_LANES) {
        for (unsigned lane = 0, at = start; lane < EMU_LANES; lane++, at += size) {
            access.address[lane] = base + (uint64_t)(at / line_bytes * stride_bytes) + at % line_bytes;
        }
        access.is_race_checked = false;
        if (!run_on_tile(&access, matrix, start)) return false;
    }
    return true;
}

static bool load_fragment(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    layout l = layout_of(modifiers_of(instruction));
    tile matrix, registers;
    if (!emu_converges(warp, instruction, lanes)) return false;
    memset(matrix.bytes, 0, sizeof matrix.bytes);
    matrix.has_marks = false;
    if (!access_matrix(warp, instruction, &l, &matrix, EMU_READ)) return false;
    rearrange(&l, &registers, &matrix, false);
    to_registers(&registers, warp->frame, instruction->operands, instruction->result_count, lanes);
    return true;
}

static bool store_fragment(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    layout l = layout_of(modifiers_of(instruction));
    tile matrix, registers;
    if (!emu_converges(warp, instruction, lanes)) return false;
    from_registers(&registers, warp->frame, instruction->operands + 1, instruction->operand_count - 2, lanes);
    rearrange(&l, &registers, &matrix, true);
    return access_matrix(warp, instruction, &l, &matrix, EMU_WRITE);
}

static void decode_fragment(emu_decoder *decoder, bool is_store) {
    unsigned matrix = emu_take_choice(decoder, is_store ? "d" : "c a b"), order = emu_take_choice(decoder, "row col");
    unsigned shape = emu_take_choice(decoder, SHAPES);
    emu_take(decoder, "sync");
    emu_take(decoder, "aligned");
    *own(decoder) =
        (matrix_modifiers){.matrix = "ccab"[matrix], .transposes = order == 2, .shape = shape ? shape - 1 : 0};
    own(decoder)->space = emu_take_space(decoder);
    own(decoder)->type = emu_take_type(decoder, EMU_ANY_TYPE);
    layout l = layout_of(*own(decoder));
    unsigned count = emu_fragment_registers(&l.fragment);
    if (!matrix || !order || !shape || !count) emu_refuse(decoder, "there is no such fragment");
    ptx_type type = own(decoder)->type == PTX_F64 ? PTX_F64 : PTX_B32;
    if (!is_store) emu_results(decoder, type, count);
    emu_address(decoder, own(decoder)->space);
    if (is_store) emu_sources(decoder, type, count);
    if (emu_next_operand(decoder)) {
        emu_source(decoder, PTX_S32);
    } else {
        emu_add_source(decoder, emu_constant(decoder, l.line_length, 32));
    }
    emu_acts(decoder, is_store ? store_fragment : load_fragment);
}

static void decode_wmma_load(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    decode_fragment(decoder, false);
}

static void decode_wmma_store(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    decode_fragment(decoder, true);
}

static const emu_opcode rows[] = {
    {"ldmatrix", decode_ldmatrix, "all"},
    {"stmatrix", decode_stmatrix, "all"},
    {"movmatrix", decode_movmatrix, "all"},
    {"wmma.load", decode_wmma_load, "every shape, type and layout"},
    {"wmma.store", decode_wmma_store, "every shape, type and layout"},
    {0},
};

const emu_opcode_group emu_matrix_memory_opcodes = {"Moving matrices", rows};
