// Reading, changing and fencing tensor maps. Their bytes move by ordinary accesses, which the other checks see.
#include "runtime/emu/isa/effects/tensor_map.h"

#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/tensor_maps.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/load_store.h"
#include "runtime/emu/memory/tensor_map.h"

enum { PART_BYTES = EMU_MAX_ACCESS_BYTES };

// One lane's access to `size` bytes, at `offset` from the address in `operand`. It uses that lane's part of the
// payload.
static bool access_part(emu_issuer issuer, unsigned operand, ptx_space space, uint32_t offset, uint32_t size,
                        emu_access_kind kind, emu_payload *payload) {
    emu_access access;
    emu_access_begin(&access, issuer.warp, issuer.instruction, emu_lane_bit(issuer.lane),
                     issuer.instruction->operands[operand], (int64_t)emu_issuer_value(issuer, operand + 1) + offset);
    emu_access_shape(&access, space, kind, size);
    if (kind == EMU_READ) {
        emu_payload_init(payload);
        access.loaded = payload;
    } else {
        access.stored = payload;
    }
    return emu_access_run(&access);
}

static bool check_place(emu_issuer issuer, uint64_t address) {
    ptx_space space = emu_space_of(address);
    if (space == PTX_LOCAL || space == PTX_SHARED) {
        return emu_issuer_fails(issuer, GH_INVALID_OPERATION, "a copy's tensor map is in %s memory%s",
                                ptx_space_name(space),
                                space == PTX_LOCAL ? "; declare the parameter `const __grid_constant__`" : "");
    }
    if (address % GH_TENSOR_MAP_ALIGN == 0) return true;
    return emu_issuer_fails(issuer, GH_MISALIGNED, "a tensor map must be aligned to %d bytes, but is %u past that",
                            GH_TENSOR_MAP_ALIGN, (unsigned)(address % GH_TENSOR_MAP_ALIGN));
}

bool emu_fetch_tensor_map(emu_issuer issuer, unsigned operand, gh_tensor_map *out) {
    emu_warp *warp = issuer.warp;
    uint64_t address = emu_issuer_address(issuer, operand);
    if (!check_place(issuer, address)) return false;
    emu_tensor_map encoded;
    emu_payload part;
    for (uint32_t at = 0; at < sizeof encoded; at += PART_BYTES) {
        if (!access_part(issuer, operand, PTX_GENERIC, at, PART_BYTES, EMU_READ, &part)) return false;
        memcpy((char *)&encoded + at, part.bytes + issuer.lane * PART_BYTES, PART_BYTES);
        if (part.undefined) {
            emu_report_use(warp, emu_witness_in(warp, warp->frame, issuer.instruction, issuer.lane),
                           part.origins[issuer.lane], "is used as a tensor map");
        }
    }
    emu_maps_check_use(warp, issuer.instruction, issuer.lane, address);
    *out = emu_tensor_map_decode(&encoded);
    const emu_launch *launch = warp->worker->launch;
    gh_status status =
        gh_tensor_map_check(out, GH_MAX(launch->machine->arch, (int)launch->program->image->module->arch));
    if (!status) return true;
    emu_issuer_fails(issuer, GH_INVALID_OPERATION, "a copy is given what is no valid tensor map: %s", status->message);
    gh_report_free(status);
    return false;
}

typedef struct field_modifiers {
    uint8_t space, offset, size;
    bool is_size; // it is kept less one
} field_modifiers;

static bool replace_field(emu_issuer issuer) {
    field_modifiers field = *EMU_OWN_MODIFIERS(const field_modifiers, issuer.instruction);
    uint64_t address = emu_issuer_address(issuer, 0), value = emu_issuer_value(issuer, 2) - field.is_size;
    if (field.space != PTX_SHARED) emu_maps_check_change(issuer.warp, issuer.instruction, issuer.lane, address);
    emu_payload payload;
    emu_payload_init(&payload);
    memcpy(payload.bytes + issuer.lane * field.size, &value, field.size);
    return access_part(issuer, 0, field.space, field.offset, field.size, EMU_WRITE, &payload);
}

static bool replace(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    return emu_for_each_issuer(warp, instruction, lanes, replace_field);
}

#define FIELD_NAMES \
    "global_address rank box_dim global_dim global_stride element_stride elemtype interleave_layout swizzle_mode " \
    "swizzle_atomicity fill_mode"
#define SIZE_OF(member) sizeof(((emu_tensor_map *)NULL)->member)
#define NUMBER(member) \
    { offsetof(emu_tensor_map, member), SIZE_OF(member), 0, 0 }
#define LIST(member) \
    { offsetof(emu_tensor_map, member), SIZE_OF(member[0]), SIZE_OF(member) / SIZE_OF(member[0]), 0 }
#define CODE(member, codes) \
    { offsetof(emu_tensor_map, member), SIZE_OF(member), 0, codes }

// In the order of those names.
static const struct field {
    uint8_t offset, size;
    uint8_t items; // of a list
    uint8_t codes; // how many values it has, if it takes a literal
} fields[] = {NUMBER(address),
              NUMBER(last_dimension),
              LIST(box),
              LIST(shape),
              LIST(strides),
              LIST(element_strides),
              CODE(element, GH_TENSOR_ELEMENT_COUNT),
              CODE(interleave, 3),
              CODE(swizzle, 4),
              CODE(atomicity, 4),
              CODE(fill, 2)};

static void add_code(emu_decoder *decoder, const struct field *field) {
    uint64_t code = emu_literal(decoder);
    if (code >= field->codes) emu_refuse(decoder, "that value of the field is not supported");
    if (field->offset == offsetof(emu_tensor_map, element)) code = gh_tensor_element_of_ptx((unsigned)code);
    emu_add_source(decoder, emu_constant(decoder, code, 32));
}

static void decode_replace(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    unsigned choice = emu_take_choice(decoder, FIELD_NAMES);
    if (!emu_take(decoder, "tile") || !emu_take(decoder, "b1024") || !choice) {
        emu_refuse(decoder, "it names no field of a tiled map");
        return;
    }
    const struct field *field = &fields[choice - 1];
    ptx_space space = emu_take_space(decoder);
    ptx_type type = emu_take_type(decoder, EMU_TYPE(field->size == sizeof(uint64_t) ? PTX_B64 : PTX_B32));
    emu_add_split_address(decoder, emu_take_operand(decoder), space);
    uint64_t item = field->items ? emu_literal(decoder) : 0;
    if (item && item >= field->items) emu_refuse(decoder, "the field has no item of that number");
    if (field->codes)
        add_code(decoder, field);
    else
        emu_source(decoder, type);
    *EMU_OWN_MODIFIERS(field_modifiers, &decoder->instruction) =
        (field_modifiers){(uint8_t)space, (uint8_t)(field->offset + item * field->size), field->size,
                          field->offset == offsetof(emu_tensor_map, shape)};
    emu_acts(decoder, replace);
}

static bool publish_map(emu_issuer issuer) {
    enum { DESTINATION = 0, SOURCE = 2 };
    uint64_t address = emu_issuer_address(issuer, DESTINATION);
    emu_maps_check_change(issuer.warp, issuer.instruction, issuer.lane, address);
    emu_payload part;
    for (uint32_t at = 0; at < GH_TENSOR_MAP_BYTES; at += PART_BYTES) {
        if (!access_part(issuer, SOURCE, PTX_SHARED, at, PART_BYTES, EMU_READ, &part) ||
            !access_part(issuer, DESTINATION, PTX_GLOBAL, at, PART_BYTES, EMU_WRITE, &part)) {
            return false;
        }
    }
    emu_maps_note_copy(issuer.warp, address);
    return true;
}

// The warp makes one copy, together.
static bool publish(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    emu_order_warp_barrier(warp, lanes);
    if (!emu_for_each_issuer(warp, instruction, emu_lane_bit(emu_first_lane(lanes)), publish_map)) return false;
    emu_order_warp_barrier(warp, lanes);
    return true;
}

static void take_map_size(emu_decoder *decoder) {
    if (emu_literal(decoder) != GH_TENSOR_MAP_BYTES) emu_reject(decoder, "its size must be %d", GH_TENSOR_MAP_BYTES);
}

static void decode_publish(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    while (emu_take_choice(decoder, "global shared::cta tensormap::generic release sync aligned")) continue;
    emu_take_scope(decoder);
    emu_add_split_address(decoder, emu_take_operand(decoder), PTX_GLOBAL);
    emu_add_split_address(decoder, emu_take_operand(decoder), PTX_SHARED);
    take_map_size(decoder);
    emu_acts(decoder, publish);
}

static bool acquire_map(emu_issuer issuer) {
    emu_maps_note_acquire(issuer.warp, issuer.instruction, issuer.lane, emu_issuer_address(issuer, 0));
    return true;
}

static bool acquire(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    return emu_for_each_issuer(warp, instruction, lanes, acquire_map);
}

static bool release(emu_warp *warp, GH_UNUSED const emu_instruction *instruction, GH_UNUSED emu_lanes lanes) {
    emu_maps_note_release(warp);
    return true;
}

static void decode_fence(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_take_scope(decoder);
    bool acquires = emu_take_choice(decoder, "acquire release") == 1;
    if (acquires) {
        emu_add_split_address(decoder, emu_take_operand(decoder), PTX_GENERIC);
        take_map_size(decoder);
    }
    emu_acts(decoder, acquires ? acquire : release);
}

static const emu_opcode rows[] = {
    {"tensormap.replace", decode_replace, "every field; not the swizzle of 96 bytes"},
    {"tensormap.cp_fenceproxy", decode_publish, "all"},
    {"fence.proxy.tensormap::generic", decode_fence, "`.acquire` and `.release`"},
    {0},
};

const emu_opcode_group emu_tensor_map_opcodes = {"Tensor maps", rows};
