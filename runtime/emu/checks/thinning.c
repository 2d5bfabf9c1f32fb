// The list is read from its end, once for each kind and size of access, and keeps for each element what the shadow
// would: the latest access, and those that are not ordered before it. Where two of those are enough (see shadow.h),
// it keeps only the ones that are further from the latest than any so far.
#include "runtime/emu/checks/thinning.h"
#include "runtime/emu/checks/exemptions.h"

typedef enum distance { NOTHING_KEPT, SAME_THREAD, SAME_WARP, OTHER_WARP } distance;

typedef struct element {
    uint32_t epoch; // of the latest access
    uint16_t thread;
    uint16_t covered; // no earlier access at this distance from it, or nearer, is needed
} element;

static bool gives_narrow_order(const ptx_instruction *text) {
    const ptx_spelling *spelling = text->spelling;
    if (!strcmp(spelling->opcode, "mbarrier")) return true;
    if (strcmp(spelling->opcode, "bar") && strcmp(spelling->opcode, "barrier")) return false;
    if (ptx_has_modifier(spelling, "warp"))
        return text->operands[0].kind != PTX_OPERAND_INTEGER || (emu_lanes)text->operands[0].bits != EMU_ALL_LANES;
    return ptx_has_modifier(spelling, "cluster") || text->operand_count > (ptx_has_modifier(spelling, "red") ? 3 : 1);
}

static bool has_only_whole_barriers(const emu_program *program) {
    if (program->is_compact || program->traits & EMU_HAS_RELEASES) return false;
    GH_EACH (routine, &program->routines) {
        const ptx_function *function = (*routine)->function;
        for (size_t i = 0; !(*routine)->refusal && i < function->instruction_count; i++) {
            if (gives_narrow_order(&function->instructions[i])) return false;
        }
    }
    return true;
}

GH_INLINE bool is_needed(element *latest, const emu_deferred *item, unsigned lane, bool two_are_enough) {
    if (latest->covered == OTHER_WARP) return false;
    uint16_t thread = (uint16_t)(item->warp * EMU_LANES + lane);
    if (!latest->covered || item->supersedes) {
        *latest = (element){item->epoch, thread, item->supersedes ? OTHER_WARP : SAME_THREAD};
        return true;
    }
    distance apart = latest->thread / EMU_LANES != item->warp ? OTHER_WARP : SAME_WARP;
    if (thread == latest->thread || (apart == SAME_WARP && item->epoch < latest->epoch)) return false;
    if (apart <= latest->covered) return false;
    if (two_are_enough) latest->covered = (uint16_t)apart;
    return true;
}

static void thin_item(emu_deferred *item, element *elements, bool two_are_enough) {
    emu_places *places = &item->places;
    unsigned size_log = (unsigned)__builtin_ctz(places->size);
    emu_lanes needed = 0;
    if (places->pattern != EMU_UNIFORM || elements[places->lowest >> size_log].covered != OTHER_WARP) {
        emu_list_places(places);
        const emu_deferred access = *item; // which no element can be taken to overlap
        for (unsigned lane = EMU_LANES; lane--;) {
            if (access.places.lanes >> lane & 1 &&
                is_needed(&elements[access.places.at[lane] >> size_log], &access, lane, two_are_enough))
                needed |= emu_lane_bit(lane);
        }
    }
    if (needed != places->lanes) places->pattern = EMU_SCATTERED;
    places->lanes = needed;
}

static void thin_alike(emu_block *block, emu_access_kind kind, uint32_t size, bool two_are_enough) {
    emu_shared_watch *watch = &block->watch;
    element *elements = gh_alloc(block->worker->launch->shared_bytes / size + 1, sizeof *elements);
    for (size_t i = watch->deferred.count; i--;) {
        emu_deferred *item = &watch->deferred.items[i];
        if (item->kind == kind && item->places.size == size) thin_item(item, elements, two_are_enough);
    }
    free(elements);
}

void emu_thin_deferred(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    if (watch->kinds & ~EMU_TIMELESS_KINDS) return;
    unsigned sizes[EMU_ACCESS_KINDS] = {0};
    GH_EACH (item, &watch->deferred) sizes[item->kind] |= item->places.size;
    bool keeps_all_readers = sizes[EMU_READ] && !has_only_whole_barriers(block->worker->launch->program);
    EMU_EACH_OF (kind, watch->kinds) {
        EMU_EACH_OF (size_log, sizes[kind])
            thin_alike(block, kind, 1U << size_log, kind != EMU_READ || !keeps_all_readers);
    }
    size_t kept = 0;
    GH_EACH (item, &watch->deferred) {
        if (item->places.lanes) watch->deferred.items[kept++] = *item;
    }
    watch->deferred.count = kept;
    watch->scanned = 0;
}
