// An action first *admits* its access: it finds that all lanes lie in one variable or one buffer, and takes each
// check's fast path. Only then does it move the bytes. If any step declines, the general action starts afresh.
//
// Each shape has a lean action for shared memory and one for global memory, which take only a whole warp of defined
// values, and a third for the rest. AVX-512 runs this code too: its time goes to loads and branches, not to vectors.
#include "runtime/emu/isa/effects/direct.h"
#include "runtime/emu/isa/effects/load_store.h"

#ifdef __x86_64__
#include "runtime/emu/access/one_way.h"
#include "runtime/emu/access/plain.h"
#include "runtime/emu/access/quick.h"
#include "runtime/emu/access/vectors.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/shared_watch.h"
#include "runtime/emu/machine/strands.h"

typedef struct transfer {
    emu_warp *warp;
    const emu_instruction *instruction;
    emu_lanes lanes;
    emu_access_kind kind;
    uint32_t size; // of all of a lane's elements
    emu_survey survey;
    // Once it has been admitted:
    uint8_t *bytes;
    emu_places *places; // from `bytes`
    emu_page *locked;   // may be NULL
} transfer;

EMU_AVX2 bool take_survey(transfer *t, emu_operand base) {
    return emu_take_survey(&t->survey, t->warp->frame, base, t->instruction->displacement, t->lanes, t->size);
}

// Of the nearest variable, if the kernel's shared addresses are compact.
__attribute__((noinline)) static uint64_t compact_number(const emu_warp *warp, uint32_t address) {
    emu_storage storage;
    emu_find_compact_storage(warp, address, &storage);
    return storage.variable ? storage.number : UINT64_MAX;
}

// `spare` is room for the places. No call is made while the survey is in use, which keeps it in registers.
EMU_AVX2 bool admit_shared(transfer *t, emu_operand base, emu_places *spare) {
    emu_warp *warp = t->warp;
    emu_block *block = warp->block;
    uint32_t first =
        (uint32_t)(emu_value(warp->frame, base, emu_first_lane(t->lanes)) + (uint64_t)t->instruction->displacement);
    uint64_t number = block->is_compact ? compact_number(warp, first) : emu_variable_number(first);
    if (number >= block->variable_count || block->async) return false;
    emu_deferred *item = warp->checks & GH_CHECK_RACE ? emu_watch_next(block) : NULL;
    if (!take_survey(t, base)) return false;

    const emu_variable *variable = &block->variables[number];
    uint32_t start = block->is_compact ? emu_cluster_address(block->rank, variable->address)
                                       : (uint32_t)emu_variable_address(number) + emu_skew_of(variable);
    uint32_t offset = (uint32_t)t->survey.address - start, place = variable->start + offset;
    if ((uint64_t)offset + t->survey.length > variable->size) return false;
    t->bytes = block->shared;
    t->places = item ? &item->places : spare;
    emu_place_survey(&t->survey, place, t->lanes, t->size, t->places);
    uint32_t end = place + t->survey.length;
    if (t->kind == EMU_READ && !emu_learn_defined(block, number, end) &&
        !emu_places_are_defined(block->shared_marks, t->places, t->size))
        return false;
    if (item) emu_watch_label(item, warp, t->instruction, t->kind);
    if (item && !emu_watch_defers(block, item, t->kind)) return false;
    if (t->kind == EMU_WRITE && !emu_is_known_defined(block, number, end))
        emu_define_places(block->shared_marks, t->places, t->size);
    warp->worker->changes += t->kind == EMU_WRITE;
    return true;
}

EMU_AVX2 bool admit_local(transfer *t, uint64_t address, emu_places *places) {
    emu_storage storage;
    uint32_t place;
    if (!emu_find_place(t->warp, PTX_LOCAL, address, t->survey.length, &storage, &place)) return false;
    t->bytes = storage.bytes;
    t->places = places;
    emu_place_survey(&t->survey, place, t->lanes, t->size, places);
    emu_list_places(places);
    emu_spread_places(places, storage.lane_stride);
    if (t->kind == EMU_WRITE && storage.marks) emu_define_places(storage.marks, places, t->size);
    return t->kind == EMU_WRITE || !storage.marks || emu_places_are_defined(storage.marks, places, t->size);
}

// Lanes that cannot be read in place are copied to `staging`, which is NULL if they are dense in one page.
EMU_AVX2 bool admit_one_way(transfer *t, const emu_reach *reach, uint8_t *staging) {
    enum { MAX_SEARCHED = 1024 };
    emu_places *places = t->places;
    uint64_t start = t->survey.address - places->lowest;
    if (!staging || places->end <= EMU_PAGE_BYTES) {
        const emu_page *page = emu_entered_page(t->warp->worker, reach, start);
        if (!page) return false;
        t->bytes = page->bytes;
        if (!staging || places->pattern != EMU_SCATTERED)
            return emu_seen_range(t->warp, page, places->lowest, places->end, true);
        if (t->survey.length <= MAX_SEARCHED && emu_seen_range(t->warp, page, places->lowest, places->end, false))
            return true;
    }
    emu_list_places(places);
    if (!emu_read_one_way(t->warp, reach, start, places, true, staging)) return false;
    t->bytes = staging;
    places->lowest = 0;
    places->lanes = EMU_ALL_LANES;
    places->pattern = EMU_DENSE;
    return true;
}

// A whole warp that fills sectors of one page. access/plain.c takes the rest.
EMU_AVX2 bool admit_sectors(transfer *t, const emu_reach *reach) {
    emu_warp *warp = t->warp;
    uint32_t at = t->places->lowest, length = t->size * EMU_LANES;
    if (t->survey.pattern != EMU_DENSE || t->lanes != EMU_ALL_LANES || at % EMU_SECTOR_BYTES ||
        at + length > EMU_PAGE_BYTES || (t->kind == EMU_WRITE && !reach->is_writable))
        return false;
    emu_page *page = emu_page_in(reach, t->survey.address);
    if (!page) return false;
    if (warp->worker->launch->is_parallel) emu_page_lock(t->locked = page);
    emu_recorder recorder =
        emu_recorder_for(warp, t->instruction, t->kind, t->size, t->instruction->memory.is_read_only);
    bool records = warp->checks & GH_CHECK_RACE;
    if (!emu_page_suits(warp, page, t->kind, records ? &recorder : NULL) ||
        (t->kind == EMU_READ && !emu_page_is_defined(page, at, length)) ||
        (records &&
         !emu_record_sectors(&recorder, page->shadow, 0, at / EMU_SECTOR_BYTES, length / EMU_SECTOR_BYTES))) {
        if (t->locked) emu_page_unlock(page);
        return false;
    }
    if (t->kind == EMU_WRITE) emu_page_define(page, at, length);
    warp->worker->changes += t->kind == EMU_WRITE;
    t->bytes = page->bytes;
    return true;
}

EMU_AVX2 bool admit_global(transfer *t, emu_places *spare, uint8_t *staging) {
    const emu_reach *reach = emu_reach_of(t->warp->worker, t->survey.address, t->survey.length);
    if (!reach) return false;
    emu_place_survey(&t->survey, t->survey.address % EMU_PAGE_BYTES, t->lanes, t->size, t->places = spare);
    return t->kind == EMU_READ && emu_is_only_read(reach) ? admit_one_way(t, reach, staging) : admit_sectors(t, reach);
}

// The most common access of all needs no more of a survey than this.
EMU_AVX2 bool is_dense_in_page(transfer *t, emu_operand base) {
    const __m256i *addresses = emu_lanes_of(t->warp->frame, base);
    t->survey.address = *(const uint64_t *)addresses + (uint64_t)t->instruction->displacement;
    t->survey.length = t->size * EMU_LANES;
    t->survey.pattern = EMU_DENSE;
    return emu_has_stride(addresses, true, t->size) && t->survey.address % t->size == 0 &&
           t->survey.address % EMU_PAGE_BYTES + t->survey.length <= EMU_PAGE_BYTES;
}

// `lean_space` is PTX_GENERIC for the action that takes the rest.
EMU_AVX2 bool admit(transfer *t, ptx_space lean_space, emu_operand base, emu_places *spare, uint8_t *staging) {
    const emu_instruction *instruction = t->instruction;
    const emu_frame *frame = t->warp->frame;
    if (t->kind == EMU_WRITE && !emu_stores_unwatched(t->warp, t->lanes)) return false;
    if (lean_space == PTX_SHARED) return admit_shared(t, base, spare);
    if (lean_space == PTX_GLOBAL) return admit_global(t, spare, NULL);

    if (!t->warp->takes_shortcuts || instruction->idioms & (EMU_GUESSES | EMU_IS_POSTPONED)) return false;
    for (uint32_t i = instruction->result_count; frame->undefined_slots && i < instruction->operand_count; i++) {
        if (emu_suspect_lanes(frame, instruction->operands[i]) & t->lanes) return false;
    }
    ptx_space space = instruction->memory.space;
    bool is_generic = space == PTX_GENERIC;
    if (is_generic)
        space = emu_space_of(emu_value(frame, base, emu_first_lane(t->lanes)) + (uint64_t)instruction->displacement);
    if (space == PTX_SHARED) return admit_shared(t, base, spare);
    if (space == PTX_PARAM || !take_survey(t, base)) return false;
    if (space != PTX_LOCAL) return admit_global(t, spare, staging);
    return admit_local(t, t->survey.address - (is_generic ? emu_generic_base(PTX_LOCAL) : 0), spare);
}

EMU_AVX2 bool suits_lean_action(transfer *t, ptx_space space, emu_operand base, emu_lanes lanes) {
    const unsigned idioms = EMU_GUESSES | EMU_IS_POSTPONED | EMU_POLLS;
    if (lanes != EMU_ALL_LANES || !t->warp->takes_shortcuts || t->warp->frame->undefined_slots ||
        t->instruction->idioms & idioms)
        return false;
    return space == PTX_SHARED || (emu_is_wide(base) && is_dense_in_page(t, base));
}

EMU_AVX2 void begin(transfer *t, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                    emu_access_kind kind, uint32_t size) {
    t->warp = warp;
    t->instruction = instruction;
    t->lanes = lanes;
    t->kind = kind;
    t->size = size;
    t->locked = NULL;
}

EMU_AVX2 void note_poll(const transfer *t, emu_operand base) {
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
    transfer t;
    begin(&t, warp, instruction, rest ? EMU_ALL_LANES : lanes, EMU_READ, size * count);
    if (rest && !suits_lean_action(&t, space, operands[count], lanes)) return rest(warp, instruction, lanes);
    if (!admit(&t, space, operands[count], &spare, staging)) return emu_load(warp, instruction, lanes);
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
    transfer t;
    begin(&t, warp, instruction, rest ? EMU_ALL_LANES : lanes, EMU_WRITE, size * count);
    if (rest && !suits_lean_action(&t, space, instruction->operands[0], lanes)) return rest(warp, instruction, lanes);
    if (!admit(&t, space, instruction->operands[0], &spare, NULL)) return emu_store(warp, instruction, lanes);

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
#endif

emu_action *emu_action_for(const emu_memory_modifiers *memory, GH_UNUSED gh_vector_level level) {
    bool loads = emu_is_among(memory->kind, EMU_LOAD_KINDS);
#ifdef __x86_64__
    for (size_t i = 0; level >= GH_AVX2 && !memory->ordering && i < GH_COUNT(shapes); i++) {
        if (shapes[i].size != ptx_type_size(memory->type) || shapes[i].count != memory->count) continue;
        const actions *three = loads ? &shapes[i].load : &shapes[i].store;
        return memory->space == PTX_SHARED ? three->shared : memory->space == PTX_GLOBAL ? three->global : three->rest;
    }
#endif
    return loads ? emu_load : emu_store;
}
