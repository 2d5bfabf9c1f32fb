// The general path: an access is cut into spans, and each is located, observed and moved in turn.

#include "runtime/emu/access/access.h"
#include "runtime/emu/access/locate.h"
#include "runtime/emu/access/plain.h"
#include "runtime/emu/access/quick.h"
#include "runtime/emu/access/sums.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/peers.h"
#include "runtime/emu/checks/race.h"
#include "runtime/emu/machine/stop.h"

enum { STREAMING_BYTES = 32 };

EMU_VECTORISED(displace_32) {
    uint64_t *address = operand[0], displacement = *(const uint64_t *)operand[2];
    const uint32_t *base = operand[1];
    EMU_EACH_LANE (i) address[i] = (uint32_t)(base[i] + displacement);
}

EMU_VECTORISED(displace_64) {
    uint64_t *address = operand[0], displacement = *(const uint64_t *)operand[2];
    const uint64_t *base = operand[1];
    EMU_EACH_LANE (i) address[i] = base[i] + displacement;
}

void emu_access_begin(emu_access *access, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                      emu_operand base, int64_t displacement) {
    void *operands[] = {access->address, emu_lanes_of(warp->frame, base), &displacement};
    (emu_is_wide(base) ? displace_64 : displace_32)[warp->level](NULL, operands, lanes);
    access->address[EMU_LANES] = 0;
    access->warp = warp;
    access->instruction = instruction;
    access->lanes = lanes;
    access->reported = emu_require_defined(warp, instruction, base, lanes, "is used as an address");
    access->ordering = 0;
    access->loaded = NULL;
    access->stored = NULL;
    access->update = NULL;
    access->reduce = NULL;
    access->is_async = access->is_mbarrier = access->is_read_only = access->is_race_checked = false;
}

// Bit i says how lane i lies to lane i - 1.
typedef struct runs {
    emu_lanes follows, repeats;
} runs;

EMU_VECTORISED(find_runs) {
    const emu_access *access = operand[0];
    runs *found = operand[1];
    const uint64_t *address = access->address;
    uint32_t size_log = (uint32_t)__builtin_ctz(access->size);
    uint64_t first = address[0], stray = 0;
    EMU_EACH_LANE (i) stray |= address[i] - first - (i << size_log);
    *found = (runs){stray ? 0 : EMU_ALL_LANES, 0};
    if (stray) {
        emu_lanes follows = 0, repeats = 0;
        EMU_EACH_LANE (i) {
            uint64_t step = address[i + 1] - address[i];
            follows |= emu_lane_bits[i] & -(emu_lanes)(step == access->size);
            repeats |= emu_lane_bits[i] & -(emu_lanes)(step == 0);
        }
        *found = (runs){follows << 1, repeats << 1};
    }
    found->follows &= active & active << 1;
    found->repeats &= active & active << 1;
}

// How many lanes in a row, from `lane` on, are joined by `links`.
static unsigned run_length(emu_lanes links, unsigned lane) { return 1 + emu_first_lane(~(links >> lane >> 1)); }

// The common sizes become single moves, where memcpy would be a call.
static void move_bytes(uint8_t *to, const uint8_t *from, uint32_t length) {
    if (length == sizeof(uint32_t)) {
        memcpy(to, from, sizeof(uint32_t));
    } else {
        memcpy(to, from, length);
    }
}

static bool update(emu_access *access, const emu_span *span) {
    uint32_t at[EMU_LANES], size = access->size, first = span->lane;
    EMU_EACH_LANE (i) at[i] = (i - first) * size;
    return access->update(access, emu_lane_range(span->lane, span->count), span->bytes, at, span->space);
}

static bool must_wait_its_turn(const emu_access *access, const emu_span *span) {
    const emu_launch *launch = access->warp->worker->launch;
    return launch->logs_sums && span->page && emu_uses_of(launch, span->allocation) == EMU_REDUCES_THROUGH;
}

static void move(emu_access *access, const emu_span *span) {
    uint32_t start = span->lane * access->size;
    if (access->reduce && must_wait_its_turn(access, span)) {
        emu_sum sum = emu_sum_of(access, emu_lane_range(span->lane, span->count), &span->bytes);
        sum.pattern = EMU_DENSE;
        emu_sums_add(access->warp->worker, &sum);
    } else if (access->update) {
        access->warp->worker->changes += update(access, span);
        emu_watcher *watcher = emu_watcher_of_updates(access);
        if (watcher) watcher->updated(watcher, access, span);
    } else if (access->loaded) {
        move_bytes(access->loaded->bytes + start, span->bytes, span->length);
    } else {
        move_bytes(span->bytes, access->stored->bytes + start, span->length);
        access->warp->worker->changes += span->space != PTX_LOCAL;
    }
}

static void observe_and_move(emu_access *access, const emu_span *span) {
    GH_ASSERT(span->count && span->lane + span->count <= EMU_LANES && span->length <= span->count * access->size);
    GH_ASSERT(!span->page || span->at + span->length <= emu_page_length(span->allocation, span->offset));
    GH_ASSERT(span->space != PTX_SHARED || span->at + span->length <= access->warp->worker->launch->shared_bytes);
    unsigned checks = access->warp->checks;
    bool may_race = checks & GH_CHECK_RACE && (span->page || span->space == PTX_SHARED);
    if (may_race && span->space == PTX_SHARED && span->owner != access->warp->block) {
        emu_peers_observe(access, span);
        may_race = !access->is_mbarrier; // mbarrier_rules.c orders it after the initialisation
    }
    bool has_marks = span->marks || (span->page && span->page->marks);
    if (may_race && access->is_read_only && span->page) emu_race_check_read_only(access, span);
    if (may_race && !access->is_race_checked) emu_race_observe(access, span);
    if (may_race && access->ordering) emu_order_observe(access, span);
    if (has_marks && access->loaded && checks & GH_CHECK_INIT) emu_init_observe_load(access, span);
    if (access->stored && (has_marks || access->stored->undefined)) emu_init_observe_store(access, span);
    move(access, span);
}

static bool access_page(emu_access *access, emu_span *span) {
    emu_launch *launch = access->warp->worker->launch;
    emu_page *page = span->page;
    if (launch->is_parallel) emu_page_lock(page);
    gh_status failure =
        page->bytes ? NULL : emu_page_commit(&launch->machine->memory, span->allocation, span->offset, false);
    if (!failure) {
        span->bytes = page->bytes + span->at;
        if (!page->shadow && span->length >= STREAMING_BYTES && access->warp->checks & GH_CHECK_RACE)
            emu_page_prefetch(page);
        if (access->stored) emu_page_will_change(&launch->machine->memory, span->allocation, span->offset, page);
        observe_and_move(access, span);
        if (access->stored) emu_note_store(access->warp, access->instruction, span, access->size);
    }
    if (launch->is_parallel) emu_page_unlock(page);
    return !failure || emu_stop_at(access->warp, access->instruction, span->lane, failure);
}

// Accesses up to `count` lanes, and returns how many it did; 0 if that ended the launch.
static unsigned access_span(emu_access *access, unsigned lane, unsigned count) {
    emu_span span = {.lane = lane, .count = count};
    emu_verdict verdict = emu_locate(access, &span);
    if (verdict == EMU_FAULTED) return 0;
    if (access->loaded && span.length < access->size) {
        memset(access->loaded->bytes + lane * access->size, 0, access->size);
    }
    access->has_dropped = span.length < access->size;
    if (verdict == EMU_DROPPED) return 1;
    if (!span.page) observe_and_move(access, &span);
    return !span.page || access_page(access, &span) ? span.count : 0;
}

// Many lanes that load the same bytes. The race check keeps two readers, so the first and the last stand for them all.
static unsigned broadcast(emu_access *access, unsigned lane, unsigned count) {
    emu_payload *loaded = access->loaded;

    if (!access_span(access, lane, 1)) return 0;
    if (access->has_dropped || loaded->undefined >> lane & 1 || emu_space_of(access->address[lane]) == PTX_LOCAL)
        return 1;
    for (unsigned i = lane + 1; i < lane + count - 1; i++) {
        move_bytes(loaded->bytes + i * access->size, loaded->bytes + lane * access->size, access->size);
    }
    return count - 1;
}

// Most lanes repeat the one before.
static bool is_broadcast(const emu_access *access, runs found) {
    return found.repeats && __builtin_popcount(found.repeats) > 2 * __builtin_popcount(access->lanes & ~found.repeats);
}

static bool is_far_flung(const emu_access *access, emu_lanes follows) {
    uint64_t first = access->address[emu_first_lane(access->lanes)],
             last = access->address[emu_last_lane(access->lanes)];
    return last - first + EMU_PAGE_BYTES > 2 * EMU_PAGE_BYTES && __builtin_popcount(follows) < EMU_LANES / 2;
}

// Takes a run of lanes at a time if `takes_shortcuts`, else one.
static bool run_spans(emu_access *access, ptx_space space, bool takes_shortcuts) {
    runs found = {0};
    if (takes_shortcuts) find_runs[access->warp->level](NULL, (void *[]){access, &found}, access->lanes);
    if (access->kind != EMU_READ || access->warp->order.informed || space == PTX_LOCAL || space == PTX_SHARED)
        found.repeats = 0;
    bool is_plain = takes_shortcuts && (space == PTX_GLOBAL || space == PTX_CONST) && !access->ordering &&
                    emu_is_among(access->kind, EMU_WEAK_KINDS) && !is_broadcast(access, found);
    if (is_plain && is_far_flung(access, found.follows)) emu_prefetch_lanes(access);
    for (emu_lanes left = access->lanes; left;) {
        if (is_plain && !(left = emu_access_plainly(access, left, found.follows))) break;
        unsigned lane = emu_first_lane(left), repeats = run_length(found.repeats, lane);
        unsigned done =
            repeats > 2 ? broadcast(access, lane, repeats) : access_span(access, lane, run_length(found.follows, lane));
        if (!done) return false;
        left &= ~emu_lane_range(lane, done);
    }
    return true;
}

bool emu_access_run(emu_access *access) {
    GH_ASSERT(access->size && access->size <= EMU_MAX_ACCESS_BYTES && !(access->size & (access->size - 1)));
    GH_ASSERT(access->length <= access->size && (access->loaded || access->stored));
    if (!access->lanes) return true;
    ptx_space space = access->space;
    if (space == PTX_GENERIC) space = emu_space_of(access->address[emu_first_lane(access->lanes)]);
    bool takes_shortcuts = access->warp->takes_shortcuts && access->length == access->size;
    if (takes_shortcuts && emu_access_quickly(access, space)) return true;
    return run_spans(access, space, takes_shortcuts);
}

void emu_find_private_storage(const emu_warp *warp, ptx_space space, emu_storage *storage) {
    const emu_launch *launch = warp->worker->launch;
    const emu_frame *frame = warp->frame;
    if (space == PTX_PARAM) {
        const emu_variables *parameters = &launch->program->parameters;
        storage->variable = storage->number < parameters->count ? &parameters->items[storage->number] : NULL;
        storage->bytes = launch->arguments;
        storage->marks = NULL;
        storage->size = (uint32_t)launch->program->routines.items[0]->function->parameter_bytes;
        storage->lane_stride = 0;
        return;
    }
    while (storage->number < frame->first_local) frame = frame->caller;
    uint64_t index = storage->number - frame->first_local;
    storage->variable = index < frame->routine->locals.count ? &frame->routine->locals.items[index] : NULL;
    storage->bytes = frame->locals;
    storage->marks = warp->checks & GH_CHECK_INIT ? frame->local_marks : NULL;
    storage->size = storage->lane_stride = frame->routine->local_bytes;
}

// An address in a gap belongs to the nearest variable.
void emu_find_compact_storage(const emu_warp *warp, uint32_t address, emu_storage *out) {
    emu_block *owner = emu_owner_of(warp->block, address);
    *out = (emu_storage){.owner = owner, .size = warp->worker->launch->shared_bytes};
    if (!owner) return;
    out->bytes = owner->shared;
    out->marks = owner->shared_marks;
    int64_t nearest = INT64_MAX;
    for (size_t number = owner->variable_count; number-- && nearest > 0;) {
        const emu_variable *variable = &owner->variables[number];
        int64_t offset = (int64_t)emu_cluster_address(0, address) - variable->address;
        int64_t distance = offset < 0 ? -offset : offset - variable->size + 1;
        bool is_unused = number == EMU_DYNAMIC_SHARED && !warp->worker->launch->program->shared.items[number].identity;
        if (distance >= nearest || is_unused) continue;
        nearest = distance;
        out->variable = variable;
        out->number = number;
        out->offset = offset;
    }
}
