// Tensor memory: allocating it, moving data to and from it, and waiting for that.
#include "runtime/emu/isa/effects/tcgen05.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/registers_in_flight.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/values/containers.h"
#include "runtime/emu/isa/values/scalar.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/stop.h"

enum { MAX_REGISTERS = 128, QUARTER = EMU_TENSOR_LANES / 4 };

// In the order of MOVE_SHAPES, and of COPY_SHAPES with MULTICASTS.
typedef enum move_shape { WHOLE_LANES, SPLIT_LANES, BITS_64, BITS_128, BITS_256 } move_shape;
typedef enum copy_shape { COPY_256, COPY_128, COPY_02_13, COPY_01_23, COPY_TO_ALL } copy_shape;

#define MOVE_SHAPES "32x32b 16x32bx2 16x64b 16x128b 16x256b"
#define COPY_SHAPES "128x256b 128x128b"
#define MULTICASTS "warpx2::02_13 warpx2::01_23"

typedef struct tensor_modifiers {
    uint8_t space, shape, packed_bits;
    bool is_pair, is_packed;
    uint16_t split; // the columns from one half of SPLIT_LANES to the other
} tensor_modifiers;

static const tensor_modifiers *modifiers_of(const emu_instruction *instruction) {
    return EMU_OWN_MODIFIERS(const tensor_modifiers, instruction);
}

static tensor_modifiers *own(emu_decoder *decoder) {
    return EMU_OWN_MODIFIERS(tensor_modifiers, &decoder->instruction);
}

uint32_t emu_tensor_address_of(emu_warp *warp, const emu_instruction *instruction, const emu_operand *operands,
                               unsigned lane) {
    emu_require_defined(warp, instruction, operands[0], emu_lane_bit(lane), "is used as an address");
    return (uint32_t)(emu_value(warp->frame, operands[0], lane) + emu_value(warp->frame, operands[1], lane));
}

unsigned emu_blocks_in_group(emu_warp *warp, const emu_instruction *instruction, unsigned lane, bool is_pair,
                             emu_block *out[2]) {
    emu_block *block = out[0] = warp->block;
    if (!is_pair) return 1;
    if (block->cluster->size % 2) {
        return emu_stop_at(warp, instruction, lane,
                           gh_fail(GH_INVALID_OPERATION, ".cta_group::2 needs a cluster of pairs of blocks, not of %u",
                                   (unsigned)block->cluster->size));
    }
    for (unsigned i = 0; i < 2; i++) out[i] = block->cluster->blocks[(block->rank & ~1U) + i];
    return 2;
}

// Allocation

// The two blocks of a pair allocate together.
typedef struct allocations {
    uint32_t count;
    uint32_t waiting_warps; // they have their columns, and wait for the peer
} allocations;

static const emu_extension pairing = {.size = sizeof(allocations)};

static bool store_address(emu_warp *warp, const emu_instruction *instruction, uint32_t column) {
    emu_access access;
    emu_payload payload;
    unsigned lane = emu_first_lane(warp->live);
    emu_payload_init(&payload);
    memcpy(payload.bytes + lane * sizeof column, &column, sizeof column);
    emu_order_warp_barrier(warp, warp->live);
    emu_access_begin(&access, warp, instruction, emu_lane_bit(lane), instruction->operands[0],
                     instruction->displacement);
    emu_access_shape(&access, modifiers_of(instruction)->space, EMU_WRITE, sizeof column);
    access.stored = &payload;
    if (!emu_access_run(&access)) return false;
    emu_order_warp_barrier(warp, warp->live);
    return true;
}

// Lets others run, and then executes the instruction again. If nothing changes, that is reported as a deadlock.
static bool try_later(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    warp->block->paused = warp->block->spinning = true;
    return emu_wait_at(warp, instruction, lanes, EMU_YIELDED, 0);
}

static bool allocate(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_block *blocks[2];
    if (!emu_converges(warp, instruction, lanes)) return false;
    unsigned count = emu_blocks_in_group(warp, instruction, 0, modifiers_of(instruction)->is_pair, blocks);
    if (!count) return false;
    allocations *made = emu_state_of(warp->block, &pairing);
    uint32_t bit = UINT32_C(1) << warp->index, column;
    if (!(made->waiting_warps & bit)) {
        uint32_t columns =
            (uint32_t)emu_uniform_operand(warp, instruction, instruction->operands[1], "the number of columns");
        if (!emu_tensor_allocate(warp, instruction, columns, &column)) return false;
        if (column == EMU_NO_COLUMNS) return try_later(warp, instruction, lanes);
        if (!store_address(warp, instruction, column)) return false;
        made->count++;
        made->waiting_warps |= bit;
        warp->worker->changes++;
    }
    for (unsigned i = 0; i < count; i++) {
        const allocations *other = emu_state_of(blocks[i], &pairing);
        if (other->count < made->count) return try_later(warp, instruction, lanes);
    }
    made->waiting_warps &= ~bit;
    return true;
}

static bool deallocate(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    uint32_t address = (uint32_t)emu_uniform_operand(warp, instruction, instruction->operands[0], "the address");
    uint32_t columns =
        (uint32_t)emu_uniform_operand(warp, instruction, instruction->operands[1], "the number of columns");
    warp->worker->changes++;
    return emu_tensor_free(warp, instruction, address, columns);
}

static bool relinquish(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    emu_tensor_relinquish(warp, instruction);
    return true;
}

// Loads and stores

// The cell of a thread's register is that of its first register, moved by that of thread 0's register.
typedef struct cell {
    unsigned lane, column;
} cell;

static cell cell_of_thread(const tensor_modifiers *given, unsigned thread) {
    unsigned step = given->is_packed ? 2 : 1;
    switch (given->shape) {
    case WHOLE_LANES: return (cell){thread, 0};
    case SPLIT_LANES: return (cell){thread % 16, thread / 16 * given->split};
    case BITS_64: return (cell){thread / 4 + thread % 2 * 8, thread / 2 % 2 * step};
    case BITS_128: return (cell){thread / 4, thread % 4 * step};
    default: return (cell){thread / 4, thread % 4 * 2 * step};
    }
}

static cell cell_of_register(const tensor_modifiers *given, unsigned number) {
    unsigned step = given->is_packed ? 2 : 1;
    switch (given->shape) {
    case BITS_64: return (cell){0, 2 * number * step};
    case BITS_128: return (cell){number % 2 * 8, number / 2 * 4 * step};
    case BITS_256: return (cell){number / 2 % 2 * 8, (number / 4 * 8 + number % 2) * step};
    default: return (cell){0, number * step};
    }
}

static size_t index_of(cell at) { return (size_t)at.lane * EMU_TENSOR_PITCH + at.column; }

// Checks a load or store of `count` registers, and gives the index of each thread's first cell. A warp reaches only its
// own quarter of the lanes, whatever the address says.
static bool begin_move(emu_warp *warp, const emu_instruction *instruction, unsigned count, uint32_t *out_load,
                       size_t out_cells[EMU_LANES]) {
    const tensor_modifiers *given = modifiers_of(instruction);
    const emu_operand *base = instruction->operands + instruction->result_count;
    uint32_t address =
        (uint32_t)(emu_uniform_operand(warp, instruction, *base, "the address") + emu_value(warp->frame, base[1], 0));
    unsigned height = given->shape == WHOLE_LANES ? QUARTER : QUARTER / 2;
    cell first = {warp->index % 4 * QUARTER + (emu_tensor_lane(address) & (QUARTER - height)),
                  emu_tensor_column(address)};
    if (first.lane != emu_tensor_lane(address)) {
        emu_report_misuse(warp, instruction, 0,
                          "the address is not in the warp's lanes of tensor memory: warp w has the 32 from 32 * (w % "
                          "4), and may start at either half");
    }
    bool is_split = given->shape == SPLIT_LANES;
    emu_tensor_area area = {first.column, (given->shape <= SPLIT_LANES ? count : 2 * count) << given->is_packed,
                            (uint8_t)((height == QUARTER ? 3 : 1) << first.lane / 16)};
    if (!emu_tensor_access(warp, instruction, area, out_load)) return false;
    area.column += given->split;
    if (is_split && given->split && !emu_tensor_access(warp, instruction, area, out_load)) return false;
    EMU_EACH_LANE (thread) out_cells[thread] = index_of(first) + index_of(cell_of_thread(given, thread));
    return true;
}

static bool load(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const tensor_modifiers *given = modifiers_of(instruction);
    size_t at[EMU_LANES];
    uint32_t number;
    if (!emu_converges(warp, instruction, lanes)) return false;
    if (!begin_move(warp, instruction, instruction->result_count, &number, at)) return false;
    const emu_tensor_cells *cells = emu_tensor_cells_of(warp->block);
    for (unsigned i = 0; i < instruction->result_count; i++) {
        size_t offset = index_of(cell_of_register(given, i));
        const uint32_t *words = (const uint32_t *)cells->words + offset;
        const emu_mark *marks = (const emu_mark *)cells->marks + offset;
        emu_operand result = instruction->operands[i];
        uint32_t *to = emu_lanes_of(warp->frame, result);
        emu_define(warp->frame, result, lanes);
        EMU_EACH_OF (thread, lanes) {
            size_t low = at[thread], high = low + given->is_packed;
            to[thread] = given->is_packed ? (words[low] & 0xFFFF) | words[high] << 16 : words[low];
            if (marks[low] | marks[high]) emu_undefine_halves(warp->frame, result, thread, marks[low], marks[high]);
        }
    }
    emu_registers_load(warp, instruction, number);
    return true;
}

static bool store(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const tensor_modifiers *given = modifiers_of(instruction);
    unsigned count = instruction->operand_count - 2, halves = given->is_packed ? 2 : 1;
    uint32_t mask = given->is_packed ? 0xFFFF : UINT32_MAX;
    size_t at[EMU_LANES];
    if (!emu_converges(warp, instruction, lanes) || !begin_move(warp, instruction, count, NULL, at)) return false;
    emu_tensor_cells *cells = emu_tensor_cells_of(warp->block);
    for (unsigned i = 0; i < count * halves; i++) {
        size_t offset = index_of(cell_of_register(given, i / halves)) + i % halves;
        emu_operand source = instruction->operands[2 + i / halves];
        const uint32_t *from = emu_lanes_of(warp->frame, source);
        unsigned shift = i % halves * 16;
        EMU_EACH_OF (thread, lanes) {
            ((uint32_t *)cells->words)[offset + at[thread]] = from[thread] >> shift & mask;
            ((emu_mark *)cells->marks)[offset + at[thread]] =
                emu_mark_of_lane(warp->frame, source, thread, mask << shift);
        }
    }
    return true;
}

static bool wait_for_loads(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    emu_tensor_complete_loads(warp, UINT32_MAX);
    return true;
}

static bool wait_for_stores(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    emu_tensor_complete_stores(warp);
    return true;
}

// Copies and commits

static unsigned row_for_lane(copy_shape shape, unsigned lane) {
    if (shape == COPY_01_23) return lane / 64 * QUARTER + lane % QUARTER;
    return lane % (shape == COPY_TO_ALL ? 32 : shape == COPY_02_13 ? 64 : 128);
}

static bool copy_in_block(emu_operation *operation, emu_block *block, const emu_matrix_layout *layout,
                          uint32_t column) {
    const tensor_modifiers *given = modifiers_of(operation->instruction);
    size_t columns = given->shape == COPY_256 ? 8 : 4;
    emu_shared_lines from = {*layout,           block->rank, 0, row_for_lane(given->shape, EMU_TENSOR_LANES - 1) + 1,
                             (unsigned)columns, 32};
    emu_gathered rows;
    if (!emu_gather_lines(operation, &from, &rows) ||
        !emu_tensor_operate(operation, block, (emu_tensor_area){column, (uint32_t)columns, UINT8_MAX}, true))
        return false;
    if (given->packed_bits) {
        emu_unpack_chunks(rows.bytes, rows.marks, rows.chunks.count, given->packed_bits,
                          given->packed_bits == 4 ? emu_inset_of(PTX_E2M1, 8) : 0);
    }
    emu_tensor_cells *cells = emu_tensor_cells_of(block);
    for (unsigned lane = 0; lane < EMU_TENSOR_LANES; lane++) {
        size_t start = row_for_lane(given->shape, lane) * columns * 4;
        memcpy(&cells->words[lane][column], rows.bytes + start, columns * 4);
        emu_set_marks(&cells->marks[lane][column], columns, EMU_DEFINED);
        for (size_t i = 0; rows.marks && i < columns * 4; i++)
            if (rows.marks[start + i]) cells->marks[lane][column + i / 4] = rows.marks[start + i];
    }
    return true;
}

static bool copy(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_require_defined(warp, instruction, instruction->operands[2], lanes, "is used as a descriptor");
    EMU_EACH_OF (lane, lanes) {
        emu_block *blocks[2];
        emu_operation operation;
        emu_matrix_layout layout;
        uint32_t address = emu_tensor_address_of(warp, instruction, instruction->operands, lane);
        unsigned count = emu_blocks_in_group(warp, instruction, lane, modifiers_of(instruction)->is_pair, blocks);
        if (!count) return false;
        gh_status status =
            emu_tensor_lane(address)
                ? gh_fail(GH_INVALID_OPERATION, "a tcgen05.cp must start at lane 0 of tensor memory")
                : emu_tcgen05_layout(emu_value(warp->frame, instruction->operands[2], lane), false, &layout);
        if (status) return emu_stop_at(warp, instruction, lane, status);
        emu_begin_in_group(&operation, warp, instruction, emu_lane_bit(lane), "tcgen05.cp", EMU_TENSOR_QUEUE);
        for (unsigned i = 0; i < count; i++)
            if (!copy_in_block(&operation, blocks[i], &layout, address)) return false;
    }
    return true;
}

// The operands are the mbarrier's address, and any mask of the blocks that have one there.
static bool commit(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    bool is_multicast = instruction->operand_count > 1;
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        emu_require_defined(warp, instruction, instruction->operands[i], lanes, "names an mbarrier");
    EMU_EACH_OF (lane, lanes) {
        uint32_t address =
            (uint32_t)(emu_value(warp->frame, instruction->operands[0], lane) + (uint64_t)instruction->displacement);
        if (!is_multicast && !emu_commit_to_mbarrier(warp, instruction, lane, EMU_TENSOR_QUEUE, address)) return false;
        EMU_EACH_OF (rank, is_multicast ? (uint16_t)emu_value(warp->frame, instruction->operands[1], lane) : 0) {
            if (!emu_commit_to_mbarrier(warp, instruction, lane, EMU_TENSOR_QUEUE,
                                        (uint32_t)emu_cluster_address(rank, address)))
                return false;
        }
    }
    return true;
}

// With these, a relaxed flag or mbarrier orders the tensor cores' work.
static bool fence_before(emu_warp *warp, GH_UNUSED const emu_instruction *instruction, emu_lanes lanes) {
    emu_order_fence(warp, lanes, EMU_RELEASES);
    return true;
}

static bool fence_after(emu_warp *warp, GH_UNUSED const emu_instruction *instruction, emu_lanes lanes) {
    emu_order_fence(warp, lanes, EMU_ACQUIRES);
    return true;
}

// Decoding

void emu_begin_tcgen05(emu_decoder *decoder, emu_action *action) {
    emu_require_target(decoder, 100, 119, "sm_100a");
    emu_note_async(decoder);
    emu_acts(decoder, action);
}

bool emu_take_block_group(emu_decoder *decoder) { return emu_require_choice(decoder, "cta_group::1 cta_group::2"); }

void emu_tensor_address(emu_decoder *decoder) {
    int64_t offset = 0;
    emu_operand base = emu_read_address(decoder, emu_take_operand(decoder), PTX_SHARED, &offset);
    base.is_address = false;
    emu_add_source(decoder, base);
    emu_add_source(decoder, emu_constant(decoder, (uint32_t)offset, 32));
}

static void begin_aligned(emu_decoder *decoder, emu_action *action) {
    emu_begin_tcgen05(decoder, action);
    emu_require_choice(decoder, "sync");
    emu_take(decoder, "aligned");
}

static void decode_alloc(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    begin_aligned(decoder, allocate);
    own(decoder)->is_pair = emu_take_block_group(decoder);
    own(decoder)->space = (uint8_t)emu_take_space(decoder);
    emu_take_type(decoder, EMU_TYPE(PTX_B32));
    emu_address(decoder, own(decoder)->space);
    emu_source(decoder, PTX_U32);
}

static void decode_dealloc(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    begin_aligned(decoder, deallocate);
    emu_take_block_group(decoder);
    emu_source(decoder, emu_take_type(decoder, EMU_TYPE(PTX_B32)));
    emu_source(decoder, PTX_U32);
}

static void decode_relinquish(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    begin_aligned(decoder, relinquish);
    emu_take_block_group(decoder);
}

// Returns how many registers it moves.
static unsigned take_move(emu_decoder *decoder, const char *packing) {
    move_shape shape = own(decoder)->shape = (uint8_t)emu_require_choice(decoder, MOVE_SHAPES);
    unsigned count = 1U << emu_require_choice(decoder, "x1 x2 x4 x8 x16 x32 x64 x128");
    count *= shape == BITS_256 ? 4 : shape == BITS_128 ? 2 : 1;
    own(decoder)->is_packed = emu_take(decoder, packing);
    emu_take_type(decoder, EMU_TYPE(PTX_B32));
    if (count > MAX_REGISTERS) emu_reject(decoder, "it can move at most %d registers", MAX_REGISTERS);
    return count;
}

static void take_move_address(emu_decoder *decoder) {
    emu_tensor_address(decoder);
    uint64_t split = own(decoder)->shape == SPLIT_LANES ? emu_literal(decoder) : 0;
    if (split > UINT16_MAX) emu_refuse(decoder, "its halves must lie in the same lanes");
    own(decoder)->split = (uint16_t)split;
}

static void decode_load(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    if (emu_take(decoder, "red")) emu_refuse(decoder, "a load with a reduction is not supported");
    begin_aligned(decoder, load);
    emu_results(decoder, PTX_B32, take_move(decoder, "pack::16b"));
    take_move_address(decoder);
}

static void decode_store(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    begin_aligned(decoder, store);
    unsigned count = take_move(decoder, "unpack::16b");
    take_move_address(decoder);
    emu_sources(decoder, PTX_B32, count);
}

static void decode_copy(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    if (emu_take(decoder, "4x256b")) emu_refuse(decoder, "the shape 4x256b is not supported");
    emu_begin_tcgen05(decoder, copy);
    own(decoder)->is_pair = emu_take_block_group(decoder);
    if (emu_take(decoder, "32x128b")) {
        own(decoder)->shape = (uint8_t)(COPY_TO_ALL + emu_require_choice(decoder, "warpx4"));
    } else if (emu_take(decoder, "64x128b")) {
        own(decoder)->shape = (uint8_t)(COPY_02_13 + emu_require_choice(decoder, MULTICASTS));
    } else {
        own(decoder)->shape = (uint8_t)emu_require_choice(decoder, COPY_SHAPES);
    }
    if (emu_take(decoder, "b8x16"))
        own(decoder)->packed_bits = emu_require_choice(decoder, "b4x16_p64 b6x16_p32") ? 6 : 4;
    emu_tensor_address(decoder);
    emu_source(decoder, PTX_B64);
}

static void decode_commit(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_begin_tcgen05(decoder, commit);
    emu_take_block_group(decoder);
    emu_require_choice(decoder, "mbarrier::arrive::one");
    emu_take_type(decoder, EMU_TYPE(PTX_B64));
    emu_address(decoder, emu_take_space(decoder));
    if (emu_take(decoder, "multicast::cluster")) emu_source(decoder, PTX_B16);
}

static void decode_wait_ld(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    begin_aligned(decoder, wait_for_loads);
}

static void decode_wait_st(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    begin_aligned(decoder, wait_for_stores);
}

static void decode_before(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_begin_tcgen05(decoder, fence_before);
}

static void decode_after(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_begin_tcgen05(decoder, fence_after);
}

static const emu_opcode rows[] = {
    {"tcgen05.alloc", decode_alloc, "all"},
    {"tcgen05.dealloc", decode_dealloc, "all"},
    {"tcgen05.relinquish_alloc_permit", decode_relinquish, "all"},
    {"tcgen05.ld", decode_load, "every shape; `.pack`; not `.red`"},
    {"tcgen05.st", decode_store, "every shape; `.unpack`"},
    {"tcgen05.wait::ld", decode_wait_ld, "all"},
    {"tcgen05.wait::st", decode_wait_st, "all"},
    {"tcgen05.cp", decode_copy, "every shape but 4x256b; multicast; 4-bit and 6-bit sources"},
    {"tcgen05.commit", decode_commit, "all"},
    {"tcgen05.fence::before_thread_sync", decode_before, "all"},
    {"tcgen05.fence::after_thread_sync", decode_after, "all"},
    {0},
};

const emu_opcode_group emu_tensor_memory_opcodes = {"Tensor memory", rows};
