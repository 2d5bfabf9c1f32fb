// A direct action first *admits* its access: it finds that all lanes lie in one variable or one buffer, and takes each
// check's fast path. Only then does it move the bytes. If any step declines, the general action starts afresh.
//
// Only for x86-64.
#pragma once

#include "runtime/emu/access/one_way.h"
#include "runtime/emu/access/plain.h"
#include "runtime/emu/access/quick.h"
#include "runtime/emu/access/vectors.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/shared_watch.h"

typedef struct emu_transfer {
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
} emu_transfer;

EMU_AVX2 bool emu_survey_transfer(emu_transfer *t, emu_operand base) {
    return emu_take_survey(&t->survey, t->warp->frame, base, t->instruction->displacement, t->lanes, t->size);
}

// Of the nearest variable, if the kernel's shared addresses are compact.
__attribute__((noinline)) static uint64_t emu_compact_number(const emu_warp *warp, uint32_t address) {
    emu_storage storage;
    emu_find_compact_storage(warp, address, &storage);
    return storage.variable ? storage.number : UINT64_MAX;
}

// `spare` is room for the places. No call is made while the survey is in use, which keeps it in registers.
EMU_AVX2 bool emu_admit_shared(emu_transfer *t, emu_operand base, emu_places *spare) {
    emu_warp *warp = t->warp;
    emu_block *block = warp->block;
    uint32_t first =
        (uint32_t)(emu_value(warp->frame, base, emu_first_lane(t->lanes)) + (uint64_t)t->instruction->displacement);
    uint64_t number = block->is_compact ? emu_compact_number(warp, first) : emu_variable_number(first);
    if (number >= block->variable_count || block->async) return false;
    emu_deferred *item = warp->checks & GH_CHECK_RACE ? emu_watch_next(block) : NULL;
    if (!emu_survey_transfer(t, base)) return false;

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

EMU_AVX2 bool emu_admit_local(emu_transfer *t, uint64_t address, emu_places *places) {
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
EMU_AVX2 bool emu_admit_one_way(emu_transfer *t, const emu_reach *reach, uint8_t *staging) {
    enum { MAX_SEARCHED = 1024 };
    emu_places *places = t->places;
    uint64_t start = t->survey.address - places->lowest;
    if (!staging || places->end <= EMU_PAGE_BYTES) {
        const emu_page *page = emu_entered_page(t->warp->worker, reach, start);
        if (!page) return false;
        t->bytes = page->bytes;
        if (!staging) return emu_see_run(t->warp, page, places->lowest, t->size * EMU_LANES);
        if (places->pattern != EMU_SCATTERED) return emu_seen_range(t->warp, page, places->lowest, places->end, true);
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
EMU_AVX2 bool emu_admit_sectors(emu_transfer *t, const emu_reach *reach) {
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

EMU_AVX2 bool emu_admit_global(emu_transfer *t, emu_places *spare, uint8_t *staging) {
    const emu_reach *reach = emu_reach_of(t->warp->worker, t->survey.address, t->survey.length);
    if (!reach) return false;
    emu_place_survey(&t->survey, t->survey.address % EMU_PAGE_BYTES, t->lanes, t->size, t->places = spare);
    return t->kind == EMU_READ && emu_is_only_read(reach) ? emu_admit_one_way(t, reach, staging)
                                                          : emu_admit_sectors(t, reach);
}

// The most common access of all needs no more of a survey than this.
EMU_AVX2 bool emu_is_dense_in_page(emu_transfer *t, emu_operand base) {
    const __m256i *addresses = emu_lanes_of(t->warp->frame, base);
    t->survey.address = *(const uint64_t *)addresses + (uint64_t)t->instruction->displacement;
    t->survey.length = t->size * EMU_LANES;
    t->survey.pattern = EMU_DENSE;
    return emu_has_stride(addresses, true, t->size) && t->survey.address % t->size == 0 &&
           t->survey.address % EMU_PAGE_BYTES + t->survey.length <= EMU_PAGE_BYTES;
}

// `lean_space` is PTX_GENERIC for the action that takes the rest.
EMU_AVX2 bool emu_admit(emu_transfer *t, ptx_space lean_space, emu_operand base, emu_places *spare, uint8_t *staging) {
    const emu_instruction *instruction = t->instruction;
    const emu_frame *frame = t->warp->frame;
    if (t->kind == EMU_WRITE && !emu_stores_unwatched(t->warp, t->lanes)) return false;
    if (lean_space == PTX_SHARED) return emu_admit_shared(t, base, spare);
    if (lean_space == PTX_GLOBAL) return emu_admit_global(t, spare, NULL);

    if (!t->warp->takes_shortcuts || instruction->idioms & (EMU_GUESSES | EMU_IS_POSTPONED)) return false;
    for (uint32_t i = instruction->result_count; frame->undefined_slots && i < instruction->operand_count; i++) {
        if (emu_suspect_lanes(frame, instruction->operands[i]) & t->lanes) return false;
    }
    ptx_space space = instruction->memory.space;
    bool is_generic = space == PTX_GENERIC;
    if (is_generic)
        space = emu_space_of(emu_value(frame, base, emu_first_lane(t->lanes)) + (uint64_t)instruction->displacement);
    if (space == PTX_SHARED) return emu_admit_shared(t, base, spare);
    if (space == PTX_PARAM || !emu_survey_transfer(t, base)) return false;
    if (space != PTX_LOCAL) return emu_admit_global(t, spare, staging);
    return emu_admit_local(t, t->survey.address - (is_generic ? emu_generic_base(PTX_LOCAL) : 0), spare);
}

EMU_AVX2 bool emu_suits_lean_action(emu_transfer *t, ptx_space space, emu_operand base, emu_lanes lanes) {
    const unsigned idioms = EMU_GUESSES | EMU_IS_POSTPONED | EMU_POLLS;
    if (lanes != EMU_ALL_LANES || !t->warp->takes_shortcuts || t->warp->frame->undefined_slots ||
        t->instruction->idioms & idioms)
        return false;
    return space == PTX_SHARED || (emu_is_wide(base) && emu_is_dense_in_page(t, base));
}

EMU_AVX2 void emu_begin_transfer(emu_transfer *t, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                                 emu_access_kind kind, uint32_t size) {
    t->warp = warp;
    t->instruction = instruction;
    t->lanes = lanes;
    t->kind = kind;
    t->size = size;
    t->locked = NULL;
}
