// Copies and reductions between a box of a tensor and shared memory.
#include <inttypes.h>

#include "runtime/emu/checks/tensor_maps.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/isa/effects/load_store.h"
#include "runtime/emu/isa/effects/tensor_box.h"
#include "runtime/emu/isa/effects/tensor_map.h"

// The operands. Any im2col offsets, and then any mask, follow the coordinates.
enum { MAP = 0, BOX = 2, MBARRIER = 4, COORDINATES = 6 };

enum { BOX_ALIGN = 128, FOUR_ROW_COORDINATES = 5 };

typedef struct tensor_copy {
    emu_issuer issuer;
    const char *name;
    gh_tensor_map map;
    emu_box_request request;
    emu_combination combination;
    emu_runs runs;
    uint32_t bytes, chunk_count;
    uint32_t *chunks; // their addresses
    emu_cargo cargo;  // with room for the chunks
} tensor_copy;

static unsigned count_coordinates(emu_bulk_modifiers own) {
    return own.mode == EMU_FOUR_ROWS ? FOUR_ROW_COORDINATES : own.rank;
}

static unsigned count_offsets(emu_bulk_modifiers own) {
    return own.mode == EMU_IM2COL && own.to == PTX_SHARED ? own.rank - 2U : 0;
}

static emu_box_request read_request(emu_issuer issuer, emu_bulk_modifiers own) {
    emu_box_request request = {.mode = own.mode};
    unsigned operand = COORDINATES;
    for (unsigned i = 0; i < count_coordinates(own); i++)
        request.coordinates[i] = (int32_t)emu_issuer_value(issuer, operand++);
    for (unsigned i = 0; i < count_offsets(own); i++)
        request.offsets[i] = (uint16_t)emu_issuer_value(issuer, operand++);
    return request;
}

#define REQUIRE(condition, kind, format, ...) \
    do { \
        if (!(condition)) return emu_issuer_fails(copy->issuer, kind, "a %s " format, copy->name, __VA_ARGS__); \
    } while (0)

static bool check_mode(const tensor_copy *copy, emu_bulk_modifiers own) {
    const gh_tensor_map *map = &copy->map;
    bool is_im2col = own.mode == EMU_IM2COL;
    REQUIRE(own.rank == map->rank, GH_INVALID_OPERATION, "has %u dimensions, but its tensor map has %u", own.rank,
            map->rank);
    REQUIRE(is_im2col == (map->mode == GH_TENSOR_IM2COL), GH_INVALID_OPERATION, "is %s, but its tensor map is not",
            is_im2col ? "im2col" : "tiled");
    REQUIRE(own.mode != EMU_FOUR_ROWS || map->box[1] == 1, GH_INVALID_OPERATION,
            "of four rows needs a box of one row, but it has %" PRIu64, map->box[1]);
    REQUIRE(!is_im2col || !map->interleave, GH_UNSUPPORTED, "%s",
            "with im2col of an interleaved tensor is not supported");
    REQUIRE(own.to == PTX_SHARED || map->element != GH_TENSOR_B4_PADDED, GH_INVALID_OPERATION,
            "cannot store the type %s", gh_tensor_element_names[map->element]);
    return true;
}

static bool check_pixels(const tensor_copy *copy, bool is_store) {
    const gh_tensor_map *map = &copy->map;
    int64_t offset_limit = INT64_C(1) << 16 / (map->rank - 2);
    for (uint32_t i = 0; i + 2 < map->rank; i++) {
        int64_t base = copy->request.coordinates[i + 1], last = (int64_t)map->shape[i + 1] + map->upper[i] - 1;
        REQUIRE(base >= map->lower[i] && base <= last, GH_INVALID_OPERATION,
                "starts at %" PRId64 " in dimension %u, outside the bounding box from %" PRId64 " to %" PRId64, base,
                i + 1, map->lower[i], last);
        REQUIRE(copy->request.offsets[i] < offset_limit, GH_INVALID_OPERATION,
                "has the im2col offset %" PRId64 ", but the largest is %" PRId64, copy->request.offsets[i],
                offset_limit - 1);
        REQUIRE(!is_store || (map->lower[i] >= 0 && map->upper[i] <= 0), GH_INVALID_OPERATION,
                "to global memory has a bounding box that leaves the tensor in dimension %u", i + 1);
    }
    return true;
}

static bool check_coordinates(const tensor_copy *copy, emu_bulk_modifiers own) {
    enum { PADDED_ROW = 128 };
    const gh_tensor_map *map = &copy->map;
    const int64_t *coordinates = copy->request.coordinates;
    bool is_store = own.to == PTX_GLOBAL;
    int64_t unit = gh_tensor_element_is_padded(map->element)
                       ? PADDED_ROW
                       : 8 * EMU_CHUNK_BYTES / gh_tensor_element_bits(map->element);
    REQUIRE(map->interleave || coordinates[0] % unit == 0, GH_MISALIGNED,
            "starts at element %" PRId64 " of a row, but must start at a multiple of %" PRId64, coordinates[0], unit);
    for (unsigned i = 0; is_store && i < count_coordinates(own); i++) {
        REQUIRE(coordinates[i] >= 0, GH_INVALID_OPERATION, "to global memory has the negative coordinate %" PRId64,
                coordinates[i]);
    }
    return own.mode != EMU_IM2COL || check_pixels(copy, is_store);
}

static bool choose_combination(tensor_copy *copy, unsigned reduction) {
    static const ptx_type types[GH_TENSOR_ELEMENT_COUNT] = {PTX_U8,  PTX_U16, PTX_U32, PTX_S32,  PTX_U64, PTX_S64,
                                                            PTX_F16, PTX_F32, PTX_F64, PTX_BF16, PTX_F32, PTX_F32,
                                                            PTX_F32, PTX_B8,  PTX_B8,  PTX_B8};
    gh_tensor_element element = copy->map.element;
    copy->combination =
        (emu_combination){reduction, types[element], element == GH_TENSOR_F32_FTZ || element == GH_TENSOR_TF32_FTZ};
    REQUIRE(!reduction || emu_reduces_type(reduction, types[element], PTX_GLOBAL), GH_INVALID_OPERATION,
            "has an operation that does not take the type %s", gh_tensor_element_names[element]);
    return true;
}

static bool check_box(const tensor_copy *copy, emu_bulk_modifiers own) {
    uint32_t start = (uint32_t)emu_issuer_address(copy->issuer, BOX);
    uint64_t bytes = emu_box_bytes(&copy->map, copy->request.mode);
    REQUIRE(start % BOX_ALIGN == 0, GH_MISALIGNED,
            "needs shared memory that is aligned to %d bytes, but it is %u past that", BOX_ALIGN, start % BOX_ALIGN);
    REQUIRE(bytes <= EMU_MAX_CARGO_BYTES / 2, GH_INVALID_OPERATION,
            "of %" PRIu64 " bytes is larger than any shared memory", bytes);
    REQUIRE(own.to == PTX_SHARED || emu_rank_of(start) == copy->issuer.warp->block->rank, GH_INVALID_OPERATION, "%s",
            "from .shared::cta reads another block's memory");
    return true;
}

static void fill_cargo(const tensor_copy *copy) {
    static const uint8_t nan_bytes[] = {0xF7, 0x7F}; // repeated, they are a NaN of every type
    uint32_t inside = 0;
    GH_EACH (run, &copy->runs) inside += run->length;
    if (inside == copy->bytes) return;
    memset(copy->cargo.marks, 0, copy->bytes * sizeof(emu_mark));
    memset(copy->cargo.bytes, 0, copy->bytes);
    for (uint32_t at = 0; copy->map.fill == GH_FILL_NAN && at < copy->bytes; at++)
        copy->cargo.bytes[at] = nan_bytes[at % 2];
}

// To the nearest, and in a tie to even.
static void round_to_tf32(uint8_t *bytes, uint32_t length) {
    enum { DROPPED = 13, EXPONENT = 0x7F800000 };
    for (uint32_t at = 0, bits; at < length; at += sizeof bits) {
        memcpy(&bits, bytes + at, sizeof bits);
        if ((bits & EXPONENT) == EXPONENT) continue;
        bits = (bits + (1U << (DROPPED - 1)) - 1 + (bits >> DROPPED & 1)) >> DROPPED << DROPPED;
        memcpy(bytes + at, &bits, sizeof bits);
    }
}

// Gives each 16 values of 4 or 6 bits a chunk of their own.
static void pad_chunks(const tensor_copy *copy) {
    size_t load = emu_box_chunk_load(&copy->map);
    for (size_t i = copy->chunk_count; i--;) {
        uint8_t *bytes = memmove(copy->cargo.bytes + i * EMU_CHUNK_BYTES, copy->cargo.bytes + i * load, load);
        emu_mark *marks =
            memmove(copy->cargo.marks + i * EMU_CHUNK_BYTES, copy->cargo.marks + i * load, load * sizeof *marks);
        memset(bytes + load, 0, EMU_CHUNK_BYTES - load);
        emu_set_marks(marks + load, EMU_CHUNK_BYTES - load, EMU_DEFINED);
    }
}

// Packs values of 6 bits, which a store takes from a byte each: four bytes into three.
static void pack_sixes(const tensor_copy *copy) {
    uint8_t *bytes = copy->cargo.bytes;
    emu_mark *marks = copy->cargo.marks;
    for (uint32_t from = 0, to = 0; to < copy->bytes; from += 4) {
        uint32_t bits = 0;
        for (uint32_t i = 0; i < 4; i++) bits |= (bytes[from + i] & 0x3FU) << 6 * i;
        for (uint32_t i = 0; i < 3; i++, to++) {
            bytes[to] = (uint8_t)(bits >> 8 * i);
            marks[to] = marks[from + i] || marks[from + i + 1] ? EMU_UNTRACED : EMU_DEFINED;
        }
    }
}

// With this swizzle, every other line of 128 bytes also has the halves of each chunk exchanged.
static void flip_halves(const tensor_copy *copy) {
    enum { HALF = EMU_CHUNK_BYTES / 2 };
    for (uint32_t i = 0; copy->map.swizzle == GH_SWIZZLE_128_ATOM_32_FLIP_8 && i < copy->chunk_count; i++) {
        for (uint32_t at = i * EMU_CHUNK_BYTES; copy->chunks[i] & BOX_ALIGN && at % EMU_CHUNK_BYTES < HALF; at++) {
            uint8_t byte = copy->cargo.bytes[at];
            emu_mark mark = copy->cargo.marks[at];
            copy->cargo.bytes[at] = copy->cargo.bytes[at + HALF];
            copy->cargo.marks[at] = copy->cargo.marks[at + HALF];
            copy->cargo.bytes[at + HALF] = byte;
            copy->cargo.marks[at + HALF] = mark;
        }
    }
}

static bool load(emu_operation *operation, uint32_t destination, const void *context) {
    const tensor_copy *copy = context;
    emu_cargo cargo = copy->cargo;
    bool rounds = copy->map.element == GH_TENSOR_TF32 || copy->map.element == GH_TENSOR_TF32_FTZ;
    emu_maps_note_use(operation, emu_issuer_address(copy->issuer, MAP));
    fill_cargo(copy);
    GH_EACH (run, &copy->runs) {
        if (!emu_bulk_read(operation, PTX_GLOBAL, run->address, run->length, cargo.bytes + run->offset,
                           cargo.marks + run->offset))
            return false;
        if (rounds) round_to_tf32(cargo.bytes + run->offset, run->length);
    }
    if (gh_tensor_element_is_padded(copy->map.element)) pad_chunks(copy);
    emu_box_place_chunks(&copy->map, destination, copy->chunk_count, copy->chunks);
    flip_halves(copy);
    return emu_bulk_scatter(operation, copy->chunks, copy->chunk_count, cargo.bytes,
                            operation->has_read_undefined ? cargo.marks : NULL);
}

static bool store(const tensor_copy *copy) {
    emu_issuer issuer = copy->issuer;
    emu_operation operation;
    emu_begin_in_group(&operation, issuer.warp, issuer.instruction, emu_lane_bit(issuer.lane), copy->name,
                       EMU_BULK_QUEUE);
    emu_maps_note_use(&operation, emu_issuer_address(issuer, MAP));
    emu_box_place_chunks(&copy->map, (uint32_t)emu_issuer_address(issuer, BOX), copy->chunk_count, copy->chunks);
    if (!emu_bulk_gather(&operation, copy->chunks, copy->chunk_count, copy->cargo.bytes, copy->cargo.marks))
        return false;
    flip_halves(copy);
    if (gh_tensor_element_is_padded(copy->map.element)) pack_sixes(copy);
    GH_EACH (run, &copy->runs) {
        if (!emu_unload(&operation, PTX_GLOBAL, run->address, copy->cargo, run->offset, run->length,
                        &copy->combination))
            return false;
    }
    return true;
}

static bool copy_box(emu_issuer issuer) {
    emu_bulk_modifiers own = emu_bulk_modifiers_of(issuer.instruction);
    tensor_copy copy = {issuer, own.reduction ? "tensor reduction" : "tensor copy",
                        .request = read_request(issuer, own)};
    if (!emu_fetch_tensor_map(issuer, MAP, &copy.map) || !check_mode(&copy, own) || !check_coordinates(&copy, own) ||
        !choose_combination(&copy, own.reduction) || !check_box(&copy, own)) {
        return false;
    }
    copy.bytes = (uint32_t)emu_box_bytes(&copy.map, own.mode);
    copy.chunk_count = copy.bytes / emu_box_chunk_load(&copy.map);
    copy.chunks = gh_alloc(copy.chunk_count, sizeof *copy.chunks);
    copy.cargo = emu_cargo_for(issuer.warp->block, copy.chunk_count * EMU_CHUNK_BYTES);
    emu_box_list_runs(&copy.map, &copy.request, &copy.runs);
    emu_shipment shipment = {copy.name,
                             (uint32_t)emu_issuer_address(issuer, BOX),
                             (uint32_t)emu_issuer_address(issuer, MBARRIER),
                             copy.bytes,
                             load,
                             &copy};
    bool goes_on = own.to == PTX_GLOBAL ? store(&copy) : emu_ship(issuer, &shipment);
    GH_VEC_FREE(&copy.runs);
    free(copy.chunks);
    return goes_on;
}

static bool copy_boxes(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    return emu_for_each_copy(warp, instruction, lanes, copy_box);
}

static void take_mode(emu_decoder *decoder, emu_bulk_modifiers *own) {
    static const uint8_t modes[] = {EMU_TILE, EMU_TILE, EMU_FOUR_ROWS, EMU_IM2COL};
    bool is_load = own->to == PTX_SHARED;
    own->rank = (uint8_t)emu_take_choice(decoder, "1d 2d 3d 4d 5d");
    own->mode =
        modes[emu_take_choice(decoder, is_load ? "tile tile::gather4 im2col" : "tile tile::scatter4 im2col_no_offs")];
    own->may_signal_peer = is_load && emu_take_choice(decoder, "cta_group::1 cta_group::2") == 2;
    if (own->to == own->from) emu_refuse(decoder, "it must copy between global and shared memory");
    if (!own->rank || (own->mode == EMU_IM2COL && own->rank < 3) || (own->mode == EMU_FOUR_ROWS && own->rank != 2)) {
        emu_refuse(decoder, "its mode does not take that number of dimensions");
        own->mode = EMU_TILE;
    }
}

// The coordinates follow the map's address in its brackets, as a vector or, if there is one, alone.
static void add_coordinates(emu_decoder *decoder, const ptx_operand *tensor, unsigned count) {
    if (tensor->kind != PTX_OPERAND_ADDRESS || tensor->count != 2) {
        emu_refuse(decoder, "an operand should be a tensor map with coordinates");
        return;
    }
    for (unsigned i = 0; i < count; i++)
        emu_add_source(decoder, emu_read(decoder, emu_element(decoder, &tensor->items[1], i, count), PTX_S32));
}

static void decode_either(emu_decoder *decoder, bool reduces) {
    emu_bulk_modifiers *own = emu_take_bulk_modifiers(decoder, reduces);
    take_mode(decoder, own);
    bool is_load = own->to == PTX_SHARED;
    const ptx_operand *to = emu_take_operand(decoder), *from = emu_take_operand(decoder);
    emu_add_split_address(decoder, is_load ? from : to, PTX_GENERIC);
    emu_add_split_address(decoder, is_load ? to : from, PTX_SHARED);
    // A store has no mbarrier, and repeats its source in that place.
    emu_add_split_address(decoder, is_load ? emu_take_operand(decoder) : from, PTX_SHARED);
    add_coordinates(decoder, is_load ? from : to, count_coordinates(*own));
    if (count_offsets(*own)) emu_sources(decoder, PTX_U16, count_offsets(*own));
    emu_take_bulk_tail(decoder, own);
    emu_acts(decoder, copy_boxes);
}

static void decode_copy(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) { decode_either(decoder, false); }

static void decode_reduction(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) { decode_either(decoder, true); }

static const emu_opcode rows[] = {
    {"cp.async.bulk.tensor", decode_copy,
     "`.tile`, `.im2col`, `.im2col_no_offs`, `::gather4`, `::scatter4`; `.multicast::cluster`, `.cta_group`; not "
     "`.im2col::w`"},
    {"cp.reduce.async.bulk.tensor", decode_reduction, "every mode, operation and type"},
    {"cp.async.bulk.prefetch.tensor", emu_decode_hint, "no effect"},
    {0},
};

const emu_opcode_group emu_tensor_copy_opcodes = {"Tensor copies", rows};
