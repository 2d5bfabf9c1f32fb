#include "runtime/emu/checks/async_global.h"
#include "runtime/emu/checks/dependency.h"
#include "runtime/emu/checks/hazard.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/race.h"
#include "runtime/emu/checks/shadow.h"
#include "runtime/emu/checks/tensor_maps.h"

enum {
    PIECE_BYTES = 128, // the most that a shadow's record stands for; no ordinary access has this size
    MAX_READS = 64,    // of a page
    MAX_WRITES = 256,
};

typedef struct flight {
    emu_party party;
    emu_ticket ticket;
    uint16_t begin, end;
    bool updates;
} flight;

// Once it is full, the oldest gives way.
typedef struct ring {
    flight *items;
    uint32_t count, capacity, latest;
} ring;

typedef struct emu_flights {
    ring reads, writes;
} emu_flights;

static bool continues(const flight *a, const flight *b) {
    return a->end == b->begin && a->updates == b->updates && !memcmp(&a->party, &b->party, sizeof a->party) &&
           !memcmp(&a->ticket, &b->ticket, sizeof a->ticket);
}

static void add_flight(gh_arena *arena, ring *list, uint32_t limit, flight added) {
    if (list->count && continues(&list->items[list->latest], &added)) {
        list->items[list->latest].end = added.end;
        return;
    }
    if (list->count == list->capacity && list->capacity < limit) {
        list->capacity = list->capacity ? 4 * list->capacity : 4;
        flight *items = gh_arena_alloc(arena, list->capacity * sizeof *items);
        if (list->count) memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
    }
    list->latest = list->count < list->capacity ? list->count++ : (list->latest + 1) % list->capacity;
    list->items[list->latest] = added;
}

static emu_bytes bytes_of(const emu_span *span, uint32_t at, uint32_t size) {
    return (emu_bytes){span->identity, span->space, span->offset + at - span->at, size};
}

// What another cluster does, with nothing to order it, has been found in the shadow.
static bool concerns(const emu_warp *warp, const flight *earlier, const emu_span *span, bool is_strong) {
    return earlier->begin < span->at + span->length && span->at < earlier->end && !(earlier->updates && is_strong) &&
           (warp->worker->launch->program->order_matters || emu_is_in_cluster(warp->block, earlier->party.by.block));
}

static void check_lanes(const emu_access *access, const emu_span *span, const ring *list, bool they_write) {
    for (const flight *earlier = list->items; list->count && earlier < list->items + list->count; earlier++) {
        if (!concerns(access->warp, earlier, span, !emu_is_among(access->kind, EMU_WEAK_KINDS))) continue;
        emu_lanes lanes = emu_lane_range(span->lane, span->count);
        EMU_EACH_OF (lane, lanes & ~emu_order_completed(access->warp, lanes, earlier->ticket)) {
            uint32_t at = span->at + (lane - span->lane) * access->size;
            if (at >= earlier->end || at + access->length <= earlier->begin) continue;
            emu_report_unfinished(access->warp->worker, bytes_of(span, at, access->length),
                                  (emu_party){emu_access_witness(access, lane), emu_action_name(access->kind)},
                                  earlier->party, they_write);
        }
    }
}

void emu_async_observe_global(const emu_access *access, const emu_span *span) {
    const emu_flights *flights = span->page->shadow->flights;
    check_lanes(access, span, &flights->writes, true);
    if (emu_is_among(access->kind, EMU_WRITE_KINDS)) check_lanes(access, span, &flights->reads, false);
}

static void check_operations(const emu_operation *operation, const emu_span *span, const flight *own, const ring *list,
                             bool they_write) {
    for (const flight *earlier = list->items; list->count && earlier < list->items + list->count; earlier++) {
        if (!concerns(operation->warp, earlier, span, own->updates)) continue;
        if (emu_order_completed(operation->warp, operation->lanes, earlier->ticket)) continue;
        uint32_t at = GH_MAX(own->begin, earlier->begin);
        emu_report_unfinished(operation->warp->worker, bytes_of(span, at, GH_MIN(own->end, earlier->end) - at),
                              own->party, earlier->party, they_write);
    }
}

typedef struct meeting {
    const emu_operation *operation;
    const emu_span *span;
} meeting;

static void on_unordered(void *context, GH_UNUSED const emu_visit *visit, const emu_clash *clash) {
    const meeting *m = context;
    emu_earlier earlier = {clash->by, clash->time, clash->kind, false};
    emu_report_earlier(m->operation, bytes_of(m->span, clash->at, clash->length), &earlier, EMU_UNORDERED);
}

static void on_ordered_write(void *context, GH_UNUSED const emu_visit *visit, const emu_clash *clash) {
    const meeting *m = context;
    if (clash->size == PIECE_BYTES) return;
    emu_earlier earlier = {clash->by, clash->time, clash->kind, false};
    emu_report_earlier(m->operation, bytes_of(m->span, clash->at, clash->length), &earlier,
                       emu_hazard_of(m->operation, &earlier, PTX_GLOBAL));
}

static void visit_shadow(const emu_operation *operation, const emu_span *span, emu_access_kind kind,
                         const flight *own) {
    emu_worker *worker = operation->warp->worker;
    emu_visit visit = {.warp = operation->warp,
                       .arena = worker->arena,
                       .extras = emu_global_extras(worker),
                       .shadow = span->page->shadow,
                       .kind = kind,
                       .site = own->party.by.site,
                       .lane = span->lane,
                       .size = PIECE_BYTES};
    meeting m = {operation, span};
    for (visit.begin = own->begin; visit.begin < own->end; visit.begin = visit.end) {
        visit.end = GH_MIN((visit.begin | (PIECE_BYTES - 1)) + 1, own->end);
        unsigned rivals = visit.shadow->kinds & emu_rivals_of(kind);
        if (rivals) emu_shadow_find_clashes(&visit, rivals, on_unordered, &m);
        if (rivals & EMU_WRITE_KINDS) emu_shadow_find_ordered(&visit, rivals & EMU_WRITE_KINDS, on_ordered_write, &m);
        emu_shadow_record(&visit, false);
    }
}

void emu_async_access_global(emu_operation *operation, const emu_span *span, emu_access_kind kind) {
    emu_worker *worker = operation->warp->worker;
    emu_shadow *shadow = emu_global_shadow(worker, span);
    if (!shadow->flights) shadow->flights = GH_ARENA_NEW(worker->arena, emu_flights);
    emu_flights *flights = shadow->flights;
    flight own = {{emu_operation_witness(operation), operation->name},
                  kind == EMU_READ ? operation->read_ticket : operation->ticket,
                  (uint16_t)span->at,
                  (uint16_t)(span->at + span->length),
                  kind == EMU_UPDATE};
    atomic_store_explicit(&span->page->has_cached_sums, false, memory_order_relaxed);
    if (worker->launch->predecessor) emu_dependency_observe_operation(operation, span, kind);
    if (kind != EMU_READ && shadow->kinds & 1U << EMU_READ)
        emu_maps_check_write(operation->warp, operation->instruction, span, span->length);
    visit_shadow(operation, span, kind, &own);
    check_operations(operation, span, &own, &flights->writes, true);
    if (kind != EMU_READ) check_operations(operation, span, &own, &flights->reads, false);
    add_flight(worker->arena, kind == EMU_READ ? &flights->reads : &flights->writes,
               kind == EMU_READ ? MAX_READS : MAX_WRITES, own);
}
