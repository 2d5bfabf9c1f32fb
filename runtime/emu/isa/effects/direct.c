// Each shape has a lean action for shared memory and one for global memory, which take only a whole warp of defined
// values, and a third for the rest. AVX-512 runs this code too, but for the loads of direct_avx512.c.
#include "runtime/emu/isa/effects/direct.h"
#include "runtime/emu/isa/effects/load_store.h"

#ifdef __x86_64__
#include "runtime/emu/isa/effects/admission.h"
#include "runtime/emu/machine/strands.h"

EMU_AVX2 void note_poll(const emu_transfer *t, emu_operand base) {
    const emu_places *places = t->places;
    unsigned lane = emu_first_lane(t->lanes);
    uint32_t at = places->pattern == EMU_SCATTERED                                 ? places->at[lane]
                  : places->lanes == EMU_ALL_LANES && places->pattern == EMU_DENSE ? places->lowest + lane * t->size
                                                                                   : places->lowest;
    uint64_t value = 0, address = emu_value(t->warp->frame, base, lane) + (uint64_t)t->instruction->displacement;
    memcpy(&value, t->bytes + at, GH_MIN(t->size, sizeof value));
    emu_note_poll(t->warp, t->instruction, emu_is_wide(base) ? address : (uint32_t)address, value);
}

// `rest` is NULL in the action that takes the rest.
EMU_AVX2 bool load(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, uint32_t size, uint32_t count,
                   ptx_space space, emu_action *rest) {
    _Alignas(64) uint8_t staging[EMU_LANES * 16];
    const emu_operand *operands = instruction->operands;
    emu_places spare;
    emu_transfer t;
    emu_begin_transfer(&t, warp, instruction, rest ? EMU_ALL_LANES : lanes, EMU_READ, size * count);
    if (rest && !emu_suits_lean_action(&t, space, operands[count], lanes)) return rest(warp, instruction, lanes);
    if (!emu_admit(&t, space, operands[count], &spare, staging)) return emu_load(warp, instruction, lanes);
    if (!rest && instruction->idioms & EMU_POLLS) note_poll(&t, operands[count]);

    emu_frame *frame = warp->frame;
    const emu_places *places = t.places;
    bool is_partial = !rest && !emu_fills_frame(frame, lanes) && !(count == 1 && operands[0].is_transient);
    uint32_t sign = size < 4 && ptx_type_is_signed(instruction->memory.type) ? 1U << (8 * size - 1) : 0;
    void *to[EMU_MAX_ELEMENTS];
    for (uint32_t i = 0; i < count; i++)
        to[i] = is_partial ? warp->worker->scratch[i] : emu_lanes_of(frame, operands[i]);
    if (places->pattern == EMU_UNIFORM) {
        emu_load_uniform(to, t.bytes + places->lowest, size, count, sign);
    } else if (places->pattern == EMU_DENSE && places->lanes == EMU_ALL_LANES) {
        emu_load_lanes(to, t.bytes + places->lowest, NULL, size, count, sign);
    } else {
        emu_load_lanes(to, t.bytes, places->at, size, count, sign);
    }
    if (t.locked) emu_page_unlock(t.locked);
    for (uint32_t i = 0; is_partial && i < count; i++) emu_write_lanes(frame, operands[i], to[i], lanes);
    for (uint32_t i = 0; !rest && i < count; i++) emu_define(frame, operands[i], lanes);
    return true;
}

EMU_AVX2 bool store(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, uint32_t size, uint32_t count,
                    ptx_space space, emu_action *rest) {
    _Alignas(64) uint8_t staging[EMU_LANES * 16];
    emu_places spare;
    emu_transfer t;
    emu_begin_transfer(&t, warp, instruction, rest ? EMU_ALL_LANES : lanes, EMU_WRITE, size * count);
    if (rest && !emu_suits_lean_action(&t, space, instruction->operands[0], lanes))
        return rest(warp, instruction, lanes);
    if (!emu_admit(&t, space, instruction->operands[0], &spare, NULL)) return emu_store(warp, instruction, lanes);

    const emu_places *places = t.places;
    void *from[EMU_MAX_ELEMENTS];
    for (uint32_t i = 0; i < count; i++) from[i] = emu_lanes_of(warp->frame, instruction->operands[1 + i]);
    bool is_whole = places->pattern == EMU_DENSE && t.lanes == EMU_ALL_LANES, is_packed = count == 1 && size >= 4;
    if (is_whole || !is_packed) emu_pack_lanes(is_whole ? t.bytes + places->lowest : staging, from, size, count);
    const uint8_t *values = is_packed ? from[0] : staging;
    if (places->pattern == EMU_UNIFORM) {
        memcpy(t.bytes + places->lowest, values + emu_last_lane(lanes) * t.size, t.size);
    } else if (!is_whole) {
        emu_store_places(t.bytes, places, values, t.size);
    }
    if (t.locked) emu_page_unlock(t.locked);
    return true;
}

// The size of an element, and how many a lane has.
#define EACH_SHAPE(X) X(1, 1) X(1, 4) X(2, 1) X(2, 2) X(2, 4) X(4, 1) X(4, 2) X(4, 4) X(8, 1) X(8, 2)

#define DEFINE_ACTION(name, verb, size, count, space, rest) \
    GH_FOR_AVX2 __attribute__((noinline)) static bool name(emu_warp *warp, const emu_instruction *at, \
                                                           emu_lanes lanes) { \
        return verb(warp, at, lanes, size, count, space, rest); \
    }
#define DEFINE_THREE(name, verb, size, count) \
    DEFINE_ACTION(name, verb, size, count, PTX_GENERIC, NULL) \
    DEFINE_ACTION(name##_shared, verb, size, count, PTX_SHARED, name) \
    DEFINE_ACTION(name##_global, verb, size, count, PTX_GLOBAL, name)
#define DEFINE_SHAPE(size, count) \
    DEFINE_THREE(load_##count##x##size, load, size, count) DEFINE_THREE(store_##count##x##size, store, size, count)
#define THREE(name) \
    { name##_shared, name##_global, name }
#define ROW(size, count) {size, count, THREE(load_##count##x##size), THREE(store_##count##x##size)},

EACH_SHAPE(DEFINE_SHAPE)

typedef struct actions {
    emu_action *shared, *global, *rest;
} actions;

static const struct {
    unsigned size, count;
    actions load, store;
} shapes[] = {EACH_SHAPE(ROW)};

emu_action *const emu_other_word_loads[3] = {load_1x4, load_2x4, load_4x4};
#endif

emu_action *emu_action_for(const emu_memory_modifiers *memory, GH_UNUSED gh_vector_level level) {
    bool loads = emu_is_among(memory->kind, EMU_LOAD_KINDS);
#ifdef __x86_64__
    for (size_t i = 0; level >= GH_AVX2 && !memory->ordering && i < GH_COUNT(shapes); i++) {
        if (shapes[i].size != ptx_type_size(memory->type) || shapes[i].count != memory->count) continue;
        const actions *three = loads ? &shapes[i].load : &shapes[i].store;
        emu_action *wide = loads && level == GH_AVX512 ? emu_avx512_load_for(memory) : NULL;
        if (wide) return wide;
        return memory->space == PTX_SHARED ? three->shared : memory->space == PTX_GLOBAL ? three->global : three->rest;
    }
#endif
    return loads ? emu_load : emu_store;
}
