// The records change when a write is queued, not when it runs, so they follow the order of the client's calls.
#include "runtime/core/storage/pointees.h"

static bool is_same_owner(const gh_storage *a, const gh_storage *b) {
    return a == b || (a->owner && a->owner == b->owner);
}

static void add(gh_storage *table, uint64_t begin, uint64_t end, gh_view target) {
    // Such a reference would keep its own holder alive.
    if (is_same_owner(table, target.storage)) return;
    GH_PUSH(&table->pointees, (gh_pointee){begin, end, gh_view_retain(target)});
    table->pointees_end = GH_MAX(table->pointees_end, end);
}

void gh_pointees_add(gh_view table, gh_view target) {
    add(table.storage, table.offset, table.offset + gh_view_bytes(table), target);
}

void gh_view_points_to(gh_view table, uint64_t index, gh_view target) {
    GH_LOCKED(table.storage->runtime);
    gh_pointees_add((gh_view){table.storage, table.offset + index * sizeof(uint64_t), 1, GH_PTR, NULL}, target);
}

void gh_view_forget_pointer(gh_view table, uint64_t index) {
    GH_LOCKED(table.storage->runtime);
    gh_pointees_replace((gh_view){table.storage, table.offset + index * sizeof(uint64_t), 1, GH_PTR, NULL}, NULL);
}

static void carry_over(gh_view to, gh_view from) {
    uint64_t end = from.offset + gh_view_bytes(from), shift = to.offset - from.offset;
    for (size_t i = 0, count = from.storage->pointees.count; i < count; i++) {
        gh_pointee pointee = from.storage->pointees.items[i];
        uint64_t first = GH_MAX(pointee.begin, from.offset), last = GH_MIN(pointee.end, end);
        if (first < last) add(to.storage, first + shift, last + shift, pointee.target);
    }
}

void gh_pointees_replace(gh_view to, const gh_view *from) {
    GH_ASSERT(gh_holds_lock(to.storage->runtime));
    gh_storage *table = to.storage;
    uint64_t end = to.offset + gh_view_bytes(to);
    size_t old_count = table->pointees.count, kept = 0;
    bool overwrites = to.offset < table->pointees_end;
    if (from) carry_over(to, *from);
    if (!overwrites) return;
    for (size_t i = 0; i < table->pointees.count; i++) {
        gh_pointee pointee = table->pointees.items[i];
        if (i < old_count && pointee.begin >= to.offset && pointee.end <= end) {
            gh_view_release(&pointee.target);
        } else {
            table->pointees.items[kept++] = pointee;
        }
    }
    table->pointees.count = kept;
}

void gh_pointees_clear(gh_storage *storage) {
    while (storage->pointees.count) {
        gh_view target = storage->pointees.items[--storage->pointees.count].target;
        gh_view_release(&target);
    }
    GH_VEC_FREE(&storage->pointees);
}
