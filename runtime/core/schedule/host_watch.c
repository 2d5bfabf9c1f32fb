#include "runtime/core/schedule/host_watch.h"

#include "runtime/core/protection/tripwire.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/storage/addresses.h"

// A step costs two signals. Once a process has had its share, each page gets only a few until its wire is next set.
enum { MAX_STEPS = 1 << 17, LATER_STEPS = 16 };

static atomic_bool kernel_is_running; // on threads that do not hold the lock, which whoever started it does
static _Atomic gh_host_locator locate_host;

void gh_set_host_locator(gh_host_locator locator) { locate_host = locator; }

static void set_wires(gh_runtime *runtime);

static bool claims(void *context, bool is_in_memory) {
    gh_runtime *runtime = context;
    // The runtime's own data may share a page with a wire. Lifting that while the wires are being set would never end.
    if (!is_in_memory && !runtime->before_unlock) return false;
    if (!gh_holds_lock(runtime)) return kernel_is_running;
    runtime->before_unlock = set_wires;
    return true;
}

static bool is_held_access(const gh_op *op, const gh_use *use, const gh_storage *storage) {
    return use->view.storage == storage && use->accesses && use->precision == GH_EXACT && !op->talks_to_host;
}

static gh_access_record record_of(const gh_op *op, const gh_use *use) {
    return (gh_access_record){.begin = use->view.offset,
                              .end = use->view.offset + gh_view_bytes(use->view),
                              .access = use->accesses == GH_USE_READS ? GH_READ : GH_WRITE,
                              .label = op->label};
}

typedef GH_VEC(gh_access_record) record_list;

static record_list held_accesses(const gh_storage *storage) {
    record_list found = {0};
    if (!storage->held_uses) return found;
    GH_EACH (stream, &storage->runtime->holding) {
        for (const gh_op *op = (*stream)->held.first; op; op = op->next) {
            GH_EACH (use, &op->uses) {
                if (is_held_access(op, use, storage)) GH_PUSH(&found, record_of(op, use));
            }
        }
    }
    return found;
}

// `held` is where the conflict's earlier access is kept, if that has not run yet.
static gh_conflict find_conflict(const gh_storage *storage, const gh_access_record *record, gh_access_record *held) {
    const gh_op *callback = gh_running_callback();
    const gh_moment *moment = &storage->runtime->order.host;
    gh_conflict conflict = gh_history_search(&storage->history, record, moment);
    if (conflict.earlier) return conflict;
    record_list waiting = held_accesses(storage);
    GH_EACH (other, &waiting) {
        uint64_t begin = GH_MAX(other->begin, record->begin), end = GH_MIN(other->end, record->end);
        // What is held may be waiting for this very callback.
        if (callback || begin >= end || (other->access == GH_READ && record->access == GH_READ)) continue;
        *held = *other;
        conflict = (gh_conflict){held, begin, end, true};
    }
    GH_VEC_FREE(&waiting);
    return conflict;
}

static bool may_step(gh_storage *storage) {
    static uint64_t steps;
    if (++steps == MAX_STEPS) {
        gh_warn(storage->runtime,
                "the host often uses pages of \"%s\" that queued work uses too, so from now on it may race there "
                "unseen; parts that start on pages of their own are watched at no cost",
                storage->identity->name);
    }
    return steps < MAX_STEPS || steps % LATER_STEPS;
}

static gh_trip_answer tripped(void *context, const gh_trip *trip) {
    gh_runtime *runtime = context;
    GH_LOCKED(runtime);
    gh_view view = gh_address_lookup(runtime, trip->address);
    gh_storage *storage = view.storage;
    if (!storage || !storage->is_watched) return GH_TRIP_OPEN_PAGE;
    gh_access_record held, record = {.begin = view.offset,
                                     .end = view.offset + GH_MIN(trip->size, view.count),
                                     .access = trip->access,
                                     .is_programs = true};
    gh_conflict conflict = find_conflict(storage, &record, &held);
    if (conflict.earlier) {
        record.label = gh_new_op_label(runtime, "host");
        record.label.where = locate_host ? locate_host(trip->pc) : NULL;
        gh_report_race(storage, &record, &conflict);
        // A loop over the memory is one finding.
        return GH_TRIP_OPEN_WIRE;
    }
    uint64_t start = storage->memory.address;
    record.begin = GH_MAX(trip->page.begin, start) - start;
    record.end = trip->page.end - start;
    record.access = GH_WRITE;
    return find_conflict(storage, &record, &held).earlier && may_step(storage) ? GH_TRIP_STEP : GH_TRIP_OPEN_PAGE;
}

static gh_extent join(gh_extent extent, uint64_t begin, uint64_t end) {
    if (extent.begin >= extent.end) return (gh_extent){begin, end};
    return begin < end ? (gh_extent){GH_MIN(extent.begin, begin), GH_MAX(extent.end, end)} : extent;
}

// Returns false if no work is left that the host could race with.
static bool set_wire(gh_storage *storage) {
    static const gh_tripwire_owner owner = {claims, tripped};
    gh_runtime *runtime = storage->runtime;
    uint64_t start = storage->memory.address;
    gh_tripwire wire = {.owner = &owner,
                        .context = runtime,
                        .memory = {start, start + storage->identity->bytes},
                        .shares_pages = storage->kind == GH_MEMORY_REGISTERED};
    record_list accesses = held_accesses(storage);
    for (gh_access access = GH_READ; access <= GH_ATOMIC; access++) {
        GH_PUSH(&accesses, gh_history_unordered_extent(&storage->history, access, &runtime->order.host));
    }
    GH_EACH (record, &accesses) {
        gh_extent *extent = record->access == GH_READ ? &wire.no_writes : &wire.no_access;
        *extent = join(*extent, start + record->begin, start + record->end);
    }
    GH_VEC_FREE(&accesses);
    if (wire.no_writes.begin >= wire.no_writes.end && wire.no_access.begin >= wire.no_access.end) return false;
    if (!gh_tripwire_set(&storage->tripwire, &wire)) {
        gh_warn(runtime, "queued work uses so many pinned allocations that the host may race with some unseen");
    }
    return true;
}

static void set_wires(gh_runtime *runtime) {
    kernel_is_running = false;
    for (size_t i = runtime->watched.count; i-- > 0;) {
        gh_storage *storage = runtime->watched.items[i];
        bool is_stale = storage->has_stale_wire;
        storage->has_stale_wire = false;
        if (is_stale && !set_wire(storage)) gh_unwatch_storage(storage);
    }
    gh_tripwires_restore();
}

void gh_watch_storage(gh_storage *storage) {
    if (!storage->is_watchable || storage->is_freed) return;
    if (!storage->is_watched) {
        gh_storage_retain(storage);
        GH_PUSH(&storage->runtime->watched, storage);
    }
    storage->is_watched = storage->has_stale_wire = true;
    gh_tripwire_lift(storage->tripwire);
    storage->runtime->before_unlock = set_wires;
}

void gh_watch_operation(const gh_op *op) {
    gh_runtime *runtime = gh_runtime_of(op);
    GH_EACH (use, &op->uses) gh_watch_storage(use->view.storage);
    if (!runtime->watched.count) return;
    if (op->label.kernel) kernel_is_running = true;
    runtime->before_unlock = set_wires;
}

void gh_watch_review(gh_runtime *runtime) {
    GH_EACH (storage, &runtime->watched) (*storage)->has_stale_wire = true;
    if (runtime->watched.count) runtime->before_unlock = set_wires;
}

void gh_unwatch_storage(gh_storage *storage) {
    if (!storage->is_watched) return;
    gh_storage_list *watched = &storage->runtime->watched;
    size_t at = --watched->count;
    while (watched->items[at] != storage) at--;
    watched->items[at] = watched->items[watched->count];
    storage->is_watched = false;
    gh_tripwire_remove(&storage->tripwire);
    gh_storage_release(storage);
}
