// Textures and surfaces. An object's description and its texels are read like any global memory, past every check.
#include "runtime/data/minifloat.h"
#include "runtime/emu/access/payload.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/effects.h"
#include "runtime/emu/isa/effects/sampler.h"
#include "runtime/emu/machine/stop.h"

static const char geometries[] = "1d 2d 3d a1d a2d cube acube";

enum { ONE_D = 1, TWO_D, THREE_D, LAYERED_1D, LAYERED_2D, CUBE, LAYERED_CUBE };
enum { BASE = 1, LEVEL, GRADIENTS };
enum { TRAP = 1, CLAMP, ZERO };

// The sources are the object, any layer, the coordinates, and then what the modifiers call for.
typedef struct form {
    uint8_t dimensions;
    bool is_layered, is_cube;
    bool takes_integers, has_offsets;
    uint8_t mipmap;                // how a level is chosen
    uint8_t gathered;              // the channel, from 1
    uint8_t boundary, count, size; // a surface's: so many values of so many bytes
    bool stores;
} form;

// One lane's. Registers are written last, since a result may share one with a source.
typedef struct result {
    uint64_t bits[4];
    bool is_undefined[4];
    emu_origin origin;
} result;

typedef struct fetch {
    emu_warp *warp;
    const emu_instruction *instruction;
    const form *form;
    emu_lanes lanes;
    gh_texture texture;
    result *results;
} fetch;

static uint32_t source(const fetch *f, unsigned number, unsigned lane) {
    return (uint32_t)emu_value(f->warp->frame, f->instruction->operands[f->instruction->result_count + number], lane);
}

static void begin_access(const fetch *f, emu_access *access, emu_lanes lanes, emu_access_kind kind, uint32_t size) {
    emu_access_begin(access, f->warp, f->instruction, lanes, (emu_operand){.bank = EMU_CONSTANTS, .bits = 32}, 0);
    emu_access_shape(access, PTX_GLOBAL, kind, size);
}

static bool is_sound(const gh_texture *texture) {
    const gh_texels *t = &texture->texels;
    return t->size[0] && t->size[1] && t->size[2] && t->layers && t->levels && t->channels <= 4 &&
           t->channel_bytes <= 4 && __builtin_popcount(gh_texel_bytes(t)) == 1 &&
           (t->channel_bytes < 4 || !texture->reads_normalised);
}

// Returns false if it ended the launch. `f->lanes` is left empty if there is no such object and a finding says so.
static bool read_object(fetch *f, uint64_t handle, uint32_t magic) {
    unsigned lane = emu_first_lane(f->lanes);
    bool is_memory =
        emu_allocation_at(&f->warp->worker->launch->machine->memory, handle) && handle % EMU_PAGE_BYTES == 0;
    for (size_t at = 0; is_memory && at < sizeof f->texture; at += EMU_MAX_ACCESS_BYTES) {
        emu_access access;
        emu_payload payload;
        begin_access(f, &access, emu_lane_bit(lane), EMU_READ, EMU_MAX_ACCESS_BYTES);
        emu_payload_init(&payload);
        access.address[lane] = handle + at;
        access.loaded = &payload;
        if (!emu_access_run(&access)) return false;
        if (access.has_dropped) f->lanes = 0;
        if (access.has_dropped) return true;
        memcpy((char *)&f->texture + at, payload.bytes + lane * EMU_MAX_ACCESS_BYTES, EMU_MAX_ACCESS_BYTES);
    }
    if (is_memory && f->texture.magic == magic && is_sound(&f->texture)) return true;
    return emu_stop_at(f->warp, f->instruction, lane,
                       gh_fail(GH_ILLEGAL_ADDRESS, "%#llx is not a %s object", (unsigned long long)handle,
                               magic == GH_SURFACE_MAGIC ? "surface" : "texture"));
}

// Runs `step` for each set of lanes that name one object.
static bool for_each_object(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, uint32_t magic,
                            bool (*step)(const fetch *)) {
    const form *own = EMU_OWN_MODIFIERS(const form, instruction);
    const emu_operand *sources = instruction->operands + instruction->result_count;
    for (uint32_t i = 0; i < instruction->operand_count - instruction->result_count - own->stores * own->count; i++)
        emu_require_defined(warp, instruction, sources[i], lanes, "is used to find a texel");
    result results[EMU_LANES] = {0};
    for (emu_lanes left = lanes; left;) {
        uint64_t handle = emu_value(warp->frame, sources[0], emu_first_lane(left));
        fetch f = {.warp = warp, .instruction = instruction, .form = own, .results = results};
        EMU_EACH_OF (lane, left) f.lanes |= emu_value(warp->frame, sources[0], lane) == handle ? emu_lane_bit(lane) : 0;
        left &= ~f.lanes;
        if (!read_object(&f, handle, magic) || (f.lanes && !step(&f))) return false;
    }
    for (uint32_t i = 0; i < instruction->result_count; i++) {
        EMU_EACH_OF (lane, lanes) {
            emu_set_uniform(warp, instruction->operands[i], results[lane].bits[i], emu_lane_bit(lane));
            if (results[lane].is_undefined[i])
                emu_undefine_lanes(warp->frame, instruction->operands[i], emu_lane_bit(lane), results[lane].origin);
        }
    }
    return true;
}

static emu_sample read_sample(const fetch *f, unsigned lane) {
    const form *own = f->form;
    unsigned next = 1;
    emu_sample sample = {.dimensions = own->dimensions, .is_texel = own->takes_integers, .gathers = own->gathered};
    if (own->is_layered) sample.layer = source(f, next++, lane);
    for (unsigned axis = 0; axis < own->dimensions; axis++) {
        uint32_t bits = source(f, next++, lane);
        sample.coordinates[axis] = own->takes_integers ? (double)(int32_t)bits : gh_float_from_bits(bits);
    }
    if (own->mipmap == LEVEL) {
        uint32_t bits = source(f, next++, lane);
        sample.level = own->takes_integers ? (double)(int32_t)bits : gh_float_from_bits(bits);
    }
    if (own->mipmap == GRADIENTS) {
        float gradients[6];
        for (unsigned i = 0; i < 2U * own->dimensions; i++) gradients[i] = gh_float_from_bits(source(f, next++, lane));
        sample.level = emu_level_of(&f->texture, own->dimensions, gradients, gradients + own->dimensions);
    }
    for (unsigned axis = 0; own->has_offsets && axis < own->dimensions; axis++)
        sample.offsets[axis] = (int32_t)source(f, next++, lane);
    if (own->is_cube) emu_face_sample(&sample);
    return sample;
}

static gh_report *word_stray_fetch(GH_UNUSED const emu_launch *launch, const emu_finding *finding) {
    return gh_fail(finding->kind, "a fetch of texel %lld of a texture of %u over linear memory, which gives zero",
                   (long long)finding->offset, finding->size);
}

// A GPU gives zero, and some kernels count on that.
static void doubt_stray_fetch(const fetch *f, unsigned lane, const emu_sample *sample) {
    if (!(f->warp->checks & GH_CHECK_BOUNDS) || !sample->is_texel) return;
    emu_findings_add(&f->warp->worker->findings,
                     &(emu_finding){.kind = GH_OOB_READ,
                                    .is_doubt = true,
                                    .by = emu_witness_in(f->warp, f->warp->frame, f->instruction, lane),
                                    .space = PTX_GLOBAL,
                                    .offset = (int64_t)sample->coordinates[0],
                                    .size = f->texture.texels.size[0],
                                    .count = 1,
                                    .word = word_stray_fetch});
}

static gh_report *word_misfit(GH_UNUSED const emu_launch *launch, const emu_finding *finding) {
    return gh_fail(finding->kind, "the fetch does not suit the texture, which %s", finding->remark);
}

// The guide names a function for each kind of texture, and says nothing of what the others give. An array of one row
// is commonly fetched as a line, and the other way round.
static void check_geometry(const fetch *f) {
    const gh_texture *texture = &f->texture;
    const form *own = f->form;
    bool is_plain_fetch = own->takes_integers && own->dimensions == 1 && !own->is_layered;
    unsigned dimensions = texture->texels.size[2] > 1 ? 3 : texture->texels.size[1] > 1 ? 2 : 1;
    const char *misfit = NULL;
    if (own->dimensions < dimensions) misfit = "has more dimensions";
    if (own->is_layered != texture->is_layered) misfit = own->is_layered ? "has no layers" : "has layers";
    if (own->is_cube != texture->is_cube) misfit = own->is_cube ? "is no cube" : "is a cube";
    if (texture->is_buffer) misfit = is_plain_fetch ? NULL : "is over linear memory and so needs tex1Dfetch";
    if (!misfit || !(f->warp->checks & GH_CHECK_BOUNDS)) return;
    emu_findings_add(
        &f->warp->worker->findings,
        &(emu_finding){.kind = GH_INVALID_OPERATION,
                       .is_doubt = !texture->is_buffer,
                       .by = emu_witness_in(f->warp, f->warp->frame, f->instruction, emu_first_lane(f->lanes)),
                       .space = PTX_GLOBAL,
                       .count = (uint64_t)__builtin_popcount(f->lanes),
                       .word = word_misfit,
                       .remark = misfit});
}

static bool has_undefined_byte(const emu_payload *payload, unsigned lane, uint32_t size, uint32_t at, uint32_t count) {
    return payload->undefined >> lane & 1 && emu_count_undefined(payload->marks + lane * size + at, count);
}

static void add_tap(const fetch *f, const emu_taps *taps, unsigned number, const emu_payload *payload, unsigned lane,
                    result *out) {
    const gh_texels *texels = &f->texture.texels;
    emu_tap tap = taps->taps[number];
    uint32_t size = gh_texel_bytes(texels), channels[4];
    emu_decode_texel(&f->texture, tap.address ? payload->bytes + lane * size : NULL, channels);
    for (unsigned channel = 0; channel < 4; channel++) {
        if (f->form->gathered && channel + 1 != f->form->gathered) continue;
        unsigned to = f->form->gathered ? number : channel;
        float sum = gh_float_from_bits((uint32_t)out->bits[to]) + tap.weight * gh_float_from_bits(channels[channel]);
        out->bits[to] = f->form->gathered || taps->count == 1 ? channels[channel] : gh_float_bits(sum);
        if (!tap.address || channel >= texels->channels ||
            !has_undefined_byte(payload, lane, size, channel * texels->channel_bytes, texels->channel_bytes))
            continue;
        out->is_undefined[to] = true;
        out->origin = payload->origins[lane];
    }
}

static bool sample_lanes(const fetch *f) {
    emu_taps taps[EMU_LANES];
    unsigned most = 0;
    check_geometry(f);
    EMU_EACH_OF (lane, f->lanes) {
        emu_sample sample = read_sample(f, lane);
        emu_find_taps(&f->texture, &sample, &taps[lane]);
        if (f->texture.is_buffer && !taps[lane].taps[0].address) doubt_stray_fetch(f, lane, &sample);
        most = GH_MAX(most, taps[lane].count);
    }
    for (unsigned number = 0; number < most; number++) {
        emu_lanes reading = 0;
        EMU_EACH_OF (lane, f->lanes)
            reading |= number < taps[lane].count && taps[lane].taps[number].address ? emu_lane_bit(lane) : 0;
        emu_access access;
        emu_payload payload;
        emu_payload_init(&payload);
        begin_access(f, &access, reading, EMU_READ, gh_texel_bytes(&f->texture.texels));
        EMU_EACH_OF (lane, reading) access.address[lane] = taps[lane].taps[number].address;
        access.loaded = &payload;
        access.is_read_only = true;
        if (reading && !emu_access_run(&access)) return false;
        EMU_EACH_OF (lane, f->lanes) {
            if (number < taps[lane].count) add_tap(f, &taps[lane], number, &payload, lane, &f->results[lane]);
        }
    }
    return true;
}

static bool sample(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    return for_each_object(warp, instruction, lanes, GH_TEXTURE_MAGIC, sample_lanes);
}

// Sets `*out` to 0 for an access that is dropped. Returns false if it ended the launch.
static bool locate_on_surface(const fetch *f, unsigned lane, uint32_t size, uint64_t *out) {
    const gh_texels *texels = &f->texture.texels;
    const int64_t limits[] = {(int64_t)gh_row_bytes(texels) - size, texels->size[1] - 1, texels->size[2] - 1,
                              texels->layers - 1};
    int64_t at[4] = {0}, inside[4];
    if (f->form->is_layered) at[3] = source(f, 1, lane);
    for (unsigned axis = 0; axis < f->form->dimensions; axis++)
        at[axis] = (int32_t)source(f, 1 + f->form->is_layered + axis, lane);
    for (unsigned axis = 0; axis < 4; axis++) inside[axis] = GH_MAX(GH_MIN(at[axis], limits[axis]), 0);
    bool is_inside = limits[0] >= 0 && !memcmp(at, inside, sizeof at);
    *out = is_inside || (f->form->boundary == CLAMP && limits[0] >= 0)
               ? gh_texel_address(texels, (uint64_t)inside[0] / size * size, (uint64_t)inside[1], (uint64_t)inside[2],
                                  (uint64_t)inside[3])
               : 0;
    if (at[0] % size) {
        return emu_stop_at(f->warp, f->instruction, lane,
                           gh_fail(GH_MISALIGNED, "a surface's x counts bytes, and %lld is no multiple of %u",
                                   (long long)at[0], size));
    }
    if (is_inside || f->form->boundary != TRAP) return true;
    return emu_stop_at(
        f->warp, f->instruction, lane,
        gh_fail(GH_ILLEGAL_ADDRESS,
                "a %s of %u bytes at (%lld, %lld, %lld) of layer %lld, outside a surface of %llu bytes x "
                "%u x %u with %u layers",
                f->form->stores ? "write" : "read", size, (long long)at[0], (long long)at[1], (long long)at[2],
                (long long)at[3], (unsigned long long)gh_row_bytes(texels), texels->size[1], texels->size[2],
                texels->layers));
}

static bool access_lanes(const fetch *f) {
    const form *own = f->form;
    uint32_t size = (uint32_t)own->count * own->size;
    uint64_t addresses[EMU_LANES] = {0};
    emu_lanes inside = 0;
    EMU_EACH_OF (lane, f->lanes) {
        if (!locate_on_surface(f, lane, size, &addresses[lane])) return false;
        inside |= addresses[lane] ? emu_lane_bit(lane) : 0;
    }
    emu_access access;
    emu_payload payload;
    emu_payload_init(&payload);
    begin_access(f, &access, inside, own->stores ? EMU_WRITE : EMU_READ, size);
    memcpy(access.address, addresses, sizeof addresses);
    if (own->stores) {
        const emu_operand *values = f->instruction->operands + f->instruction->operand_count - own->count;
        emu_payload_gather(&payload, f->warp->frame, values, own->count, own->size, inside);
        access.stored = &payload;
        return !inside || emu_access_run(&access);
    }
    access.loaded = &payload;
    if (inside && !emu_access_run(&access)) return false;
    EMU_EACH_OF (lane, inside) {
        result *out = &f->results[lane];
        for (unsigned i = 0; i < own->count; i++) {
            memcpy(&out->bits[i], payload.bytes + lane * size + i * own->size, own->size);
            out->is_undefined[i] = has_undefined_byte(&payload, lane, size, i * own->size, own->size);
            if (out->is_undefined[i]) out->origin = payload.origins[lane];
        }
    }
    return true;
}

static bool access_surface(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    return for_each_object(warp, instruction, lanes, GH_SURFACE_MAGIC, access_lanes);
}

static form *take_geometry(emu_decoder *decoder) {
    static const uint8_t dimensions[] = {1, 1, 2, 3, 1, 2, 3, 3};
    form *own = EMU_OWN_MODIFIERS(form, &decoder->instruction);
    unsigned geometry = emu_take_choice(decoder, geometries);
    if (!geometry) emu_refuse(decoder, "its geometry is not supported");
    own->dimensions = dimensions[geometry];
    own->is_layered = geometry == LAYERED_1D || geometry == LAYERED_2D || geometry == LAYERED_CUBE;
    own->is_cube = geometry >= CUBE;
    decoder->builder->program->pointers.untraced = EMU_ANY_USE; // the object says where the texels are
    return own;
}

// Adds `count` elements of a vector, which may have one more as padding.
static void add_elements(emu_decoder *decoder, const ptx_operand *text, unsigned first, unsigned count, ptx_type type) {
    unsigned length = text->kind == PTX_OPERAND_VECTOR ? text->count : 1;
    if (first + count > length) emu_refuse(decoder, "it has too few coordinates");
    for (unsigned i = first; i < first + count && !emu_refused(decoder); i++)
        emu_add_source(decoder, emu_read(decoder, emu_element(decoder, text, i, length), type));
}

static void add_place(emu_decoder *decoder, const form *own, ptx_type type) {
    const ptx_operand *place = emu_take_operand(decoder);
    if (place->kind != PTX_OPERAND_ADDRESS || place->count != 2) {
        emu_refuse(decoder, "it needs [object, coordinates]; samplers of their own are not supported");
        return;
    }
    emu_add_source(decoder, emu_read(decoder, &place->items[0], PTX_U64));
    add_elements(decoder, &place->items[1], 0, own->is_layered, PTX_U32);
    add_elements(decoder, &place->items[1], own->is_layered, own->dimensions, type);
}

static void add_results(emu_decoder *decoder, unsigned count, ptx_type type) {
    const ptx_operand *text = emu_take_operand(decoder);
    if (text->kind == PTX_OPERAND_PAIR) emu_refuse(decoder, "sparse textures are not supported");
    for (unsigned i = 0; i < count; i++)
        emu_add_result(decoder, emu_write(decoder, emu_element(decoder, text, i, count), type));
}

static void decode_fetch(emu_decoder *decoder, form *own) {
    emu_take(decoder, "v4");
    ptx_type type = emu_take_type(decoder, EMU_TYPE(PTX_U32) | EMU_TYPE(PTX_S32) | EMU_TYPE(PTX_F32));
    ptx_type coordinate = emu_take_type(decoder, EMU_TYPE(PTX_F32) | EMU_TYPE(PTX_S32));
    own->takes_integers = coordinate == PTX_S32;
    add_results(decoder, 4, type);
    add_place(decoder, own, coordinate);
    if (own->mipmap == LEVEL) emu_source(decoder, coordinate);
    for (int i = 0; own->mipmap == GRADIENTS && i < 2; i++)
        add_elements(decoder, emu_take_operand(decoder), 0, own->dimensions, PTX_F32);
    if (own->is_cube && own->mipmap == GRADIENTS) emu_refuse(decoder, "a cube's gradients are not supported");
    own->has_offsets = decoder->next_operand < decoder->text->operand_count &&
                       decoder->text->operands[decoder->next_operand].kind == PTX_OPERAND_VECTOR;
    if (own->has_offsets) add_elements(decoder, emu_take_operand(decoder), 0, own->dimensions, PTX_S32);
    emu_acts(decoder, sample);
}

static void decode_tex(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    form *own = take_geometry(decoder);
    own->mipmap = (uint8_t)emu_take_choice(decoder, "base level grad");
    decode_fetch(decoder, own);
}

static void decode_tld4(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    form *own = take_geometry(decoder);
    own->gathered = (uint8_t)emu_take_choice(decoder, "r g b a");
    if (!own->gathered || (own->dimensions != 2 && !own->is_cube))
        emu_refuse(decoder, "it needs a channel and a plane");
    decode_fetch(decoder, own);
}

static void decode_surface(emu_decoder *decoder, bool stores) {
    form *own = take_geometry(decoder);
    emu_take_choice(decoder, "ca cg cs cv wb wt");
    own->stores = stores;
    own->count = (uint8_t)emu_take_vector(decoder);
    own->boundary = (uint8_t)emu_take_choice(decoder, "trap clamp zero");
    ptx_type type =
        emu_take_type(decoder, EMU_TYPE(PTX_B8) | EMU_TYPE(PTX_B16) | EMU_TYPE(PTX_B32) | EMU_TYPE(PTX_B64));
    own->size = (uint8_t)(ptx_type_size(type));
    if (own->is_cube || !own->boundary || own->count > 4) emu_refuse(decoder, "it is no form of a surface's access");
    if (!stores) add_results(decoder, own->count, type);
    add_place(decoder, own, PTX_S32);
    if (stores) add_elements(decoder, emu_take_operand(decoder), 0, own->count, type);
    emu_acts(decoder, access_surface);
}

static void decode_suld(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) { decode_surface(decoder, false); }

static void decode_sust(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) { decode_surface(decoder, true); }

static const emu_opcode rows[] = {
    {"tex", decode_tex,
     "On objects: `.1d`, `.2d`, `.3d`, `.a1d`, `.a2d`, `.cube`, `.acube`; `.level`, `.grad`, offsets; 32-bit results"},
    {"tld4", decode_tld4, "On objects: `.2d`, `.a2d`, `.cube`, `.acube`"},
    {"suld.b", decode_suld, "On objects: all geometries, types and boundary modes"},
    {"sust.b", decode_sust, "The same"},
    {0},
};

const emu_opcode_group emu_texture_opcodes = {"Textures and surfaces", rows};
