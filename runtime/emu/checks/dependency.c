#include "runtime/emu/checks/dependency.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/race.h"
#include "runtime/emu/checks/shadow.h"
#include "runtime/emu/machine/stop.h"

enum { FIRST_ARCH = 90, ARENA_BYTES_KEPT = 16 << 20 };

typedef struct kept_page {
    uint64_t address;
    const emu_shadow *shadow;
} kept_page;

typedef struct emu_past_launch {
    struct emu_past_launch *next; // in the machine's list
    const gh_queue *queue;
    emu_launch launch; // only what places a report and reads a record, and its releases
    gh_launch request;
    GH_VEC(kept_page) pages;  // by address
    gh_map triggers;          // by block: its time at its first launch_dependents
    emu_thread_arena *arenas; // which hold the shadows
} history;

static void swap_arenas(emu_machine *machine, history *kept) {
    emu_thread_arena *arenas = machine->arenas;
    machine->arenas = kept->arenas;
    kept->arenas = arenas;
}

static void empty(const emu_machine *machine, history *kept, size_t bytes_kept) {
    for (int i = 0; i < machine->threads; i++) gh_arena_reset(&kept->arenas[i].arena, bytes_kept);
    gh_map_clear(&kept->triggers, NULL);
    emu_order_end_launch(&kept->launch);
    kept->pages.count = 0;
}

void emu_dependency_forget(emu_machine *machine, const gh_queue *queue, const gh_image *image) {
    for (history **link = &machine->histories, *kept; (kept = *link);) {
        if ((queue && kept->queue != queue) || (image && kept->launch.program->image != image)) {
            link = &kept->next;
            continue;
        }
        *link = kept->next;
        empty(machine, kept, 0);
        GH_VEC_FREE(&kept->pages);
        free(kept->arenas);
        free(kept);
    }
}

void emu_dependency_begin(emu_launch *launch, const gh_queue *queue) {
    emu_machine *machine = launch->machine;
    if (!(launch->checks & GH_CHECK_RACE)) return;
    if (machine->arch < FIRST_ARCH && launch->program->image->module->arch < FIRST_ARCH) {
        emu_dependency_forget(machine, queue, NULL);
        return;
    }
    history *kept = machine->histories;
    while (kept && kept->queue != queue) kept = kept->next;
    if (!kept) {
        kept = emu_alloc_lanes(sizeof *kept);
        kept->next = machine->histories;
        kept->queue = queue;
        kept->arenas = emu_alloc_lanes((size_t)machine->threads * sizeof *kept->arenas);
        machine->histories = kept;
    }
    launch->history = kept;
    if (launch->request->overlapped_kernel && kept->pages.count) {
        launch->predecessor = kept;
    } else {
        empty(machine, kept, ARENA_BYTES_KEPT);
        swap_arenas(machine, kept);
    }
}

static int by_address(const void *left, const void *right) {
    const kept_page *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

void emu_dependency_keep_pages(emu_worker *worker) {
    history *kept = worker->launch->history;
    empty(worker->launch->machine, kept, ARENA_BYTES_KEPT);
    GH_EACH (touched, &worker->touched) {
        GH_PUSH(&kept->pages,
                (kept_page){touched->allocation->address + (uint64_t)touched->offset, touched->page->shadow});
    }
}

void emu_dependency_end(emu_launch *launch) {
    history *kept = launch->history;
    if (kept->pages.count) qsort(kept->pages.items, kept->pages.count, sizeof *kept->pages.items, by_address);
    kept->request = *launch->request;
    kept->launch.request = &kept->request;
    kept->launch.program = launch->program;
    kept->launch.records = launch->records;
    kept->launch.cluster_size = launch->cluster_size;
    memcpy(kept->launch.cluster, launch->cluster, sizeof launch->cluster);
    kept->triggers = launch->triggers;
    kept->launch.releases = launch->releases;
    launch->triggers = launch->releases = (gh_map){0};
    swap_arenas(launch->machine, kept);
}

// One block's wait counts for every thread that is ordered after it.
static emu_ticket resolution(const emu_warp *warp) {
    const emu_block *block = warp->block;
    return (emu_ticket){warp->worker->launch->program->order_matters ? 0 : block->index - block->rank,
                        EMU_DEPENDENCY_AGENT, 1};
}

void emu_dependency_resolve(emu_warp *warp, emu_lanes lanes) {
    if (warp->worker->launch->predecessor) emu_order_learn(warp, lanes, resolution(warp));
}

void emu_dependency_trigger(emu_warp *warp) {
    emu_block *block = warp->block;
    emu_launch *launch = block->worker->launch;
    if (!launch->history || block->order.has_triggered) return;
    block->order.has_triggered = true;
    uintptr_t time = emu_order_tick(warp);
    pthread_mutex_lock(&launch->mutex);
    gh_map_set(&launch->triggers, &block->index, sizeof block->index, (void *)time);
    pthread_mutex_unlock(&launch->mutex);
}

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = gh_report_access(GH_DATA_RACE, finding->identity, finding->offset, finding->size);
    gh_report_prefix(report, "%s %s of ", *finding->action == 'a' ? "an" : "a", finding->action);
    gh_report_append(report, "; the launch is programmatic, and no griddepcontrol.wait comes before this");
    report->other = gh_fail(GH_DATA_RACE, "races with this %s, in the launch before it", finding->other_action);
    report->other->kernel = gh_copy_string(launch->request->overlapped_kernel);
    report->other->where = launch->request->overlapped_where;
    emu_place_report(&launch->predecessor->launch, finding->other, report->other);
    return report;
}

// A block's reads are over once it lets its dependents start, which it does at the latest by exiting.
static bool is_over(const history *predecessor, const emu_clash *clash) {
    if (!emu_is_among(clash->kind, EMU_LOAD_KINDS)) return false;
    uintptr_t trigger = (uintptr_t)gh_map_get(&predecessor->triggers, &clash->by.block, sizeof clash->by.block);
    return !trigger || clash->time < trigger;
}

static const emu_shadow *shadow_for(const history *predecessor, const emu_span *span) {
    kept_page key = {span->allocation->address + (uint64_t)span->offset - span->at, NULL};
    const kept_page *found = bsearch(&key, predecessor->pages.items, predecessor->pages.count, sizeof key, by_address);
    return found ? found->shadow : NULL;
}

// `finding` lacks only the other access. Its bytes start at `at` in the page.
static void check(emu_worker *worker, const emu_shadow *shadow, unsigned kinds, uint32_t at, emu_finding finding) {
    const history *predecessor = worker->launch->predecessor;
    EMU_EACH_OF (kind, kinds & shadow->kinds) {
        for (int plane = 0; plane < 2; plane++) {
            emu_clash clash;
            if (!emu_shadow_find_any(shadow, &predecessor->launch.records, kind, plane, at, at + finding.size,
                                     &clash) ||
                is_over(predecessor, &clash))
                continue;
            finding.other = clash.by;
            finding.other_action = emu_action_name(kind == EMU_RETIRED_WRITE ? EMU_STRONG_WRITE : kind);
            emu_findings_add(&worker->findings, &finding);
            return;
        }
    }
}

static unsigned rivals_of(emu_access_kind kind) {
    if (emu_is_among(kind, EMU_WEAK_KINDS)) return emu_rivals_of(kind) | 1U << EMU_RETIRED_WRITE;
    return emu_rivals_of(kind) & EMU_WEAK_KINDS;
}

static emu_finding finding_for(const emu_span *span, emu_witness by, const char *action, uint32_t start,
                               uint32_t size) {
    return (emu_finding){.kind = GH_DATA_RACE,
                         .by = by,
                         .identity = span->identity,
                         .space = span->space,
                         .offset = span->offset + start,
                         .size = size,
                         .count = 1,
                         .word = word,
                         .action = action};
}

static bool has_released_at(const emu_launch *launch, uint64_t address) {
    if (!launch->program->order_matters) return launch->program->traits & EMU_HAS_RELEASES; // none were recorded
    address &= ~UINT64_C(3);
    return gh_map_get(&launch->releases, &address, sizeof address);
}

// A thread may wait for a flag that the predecessor raises with a release, instead of for all of it.
static bool awaits_flag(const emu_access *access, const emu_shadow *shadow, uint32_t at) {
    if (!(access->ordering & EMU_OBSERVES)) return false;
    if (!(access->ordering & EMU_ACQUIRES) && !(emu_idioms_of(access->warp, access->instruction) & EMU_POLLS))
        return false;
    emu_clash clash;
    EMU_EACH_OF (kind, shadow->kinds & EMU_STRONG_WRITE_KINDS) {
        if (emu_shadow_find_any(shadow, &access->warp->worker->launch->predecessor->launch.records, kind, 0, at,
                                at + access->length, &clash))
            return true;
    }
    return false;
}

void emu_dependency_observe(const emu_access *access, const emu_span *span) {
    emu_warp *warp = access->warp;
    emu_lanes lanes = emu_lane_range(span->lane, span->count);
    lanes &= ~emu_order_completed(warp, lanes, resolution(warp));
    const emu_shadow *shadow = lanes ? shadow_for(warp->worker->launch->predecessor, span) : NULL;
    EMU_EACH_OF (lane, shadow ? lanes : 0) {
        uint32_t start = (lane - span->lane) * access->size, size = GH_MIN(access->length, span->length);
        if (awaits_flag(access, shadow, span->at + start) &&
            has_released_at(&warp->worker->launch->predecessor->launch,
                            span->allocation->address + (uint64_t)span->offset + start)) {
            emu_dependency_resolve(warp, emu_lane_bit(lane));
            continue;
        }
        check(warp->worker, shadow, rivals_of(access->kind), span->at + start,
              finding_for(span, emu_access_witness(access, lane), emu_action_name(access->kind), start, size));
    }
}

void emu_dependency_observe_operation(const emu_operation *operation, const emu_span *span, emu_access_kind kind) {
    emu_warp *warp = operation->warp;
    if (emu_order_completed(warp, operation->lanes, resolution(warp))) return;
    const emu_shadow *shadow = shadow_for(warp->worker->launch->predecessor, span);
    if (!shadow) return;
    check(warp->worker, shadow, rivals_of(kind), span->at,
          finding_for(span, emu_operation_witness(operation), operation->name, 0, span->length));
}
