#include "runtime/core/state/clock.h"

typedef struct gh_clock {
    size_t references, size;
    uint64_t ticks[];
} gh_clock;

static size_t size_of(const gh_clock *clock) { return clock ? clock->size : 0; }

static void release(gh_clock *clock) {
    if (clock && --clock->references == 0) free(clock);
}

// A clock with the same ticks and at least `size` slots, which nothing else refers to.
static gh_clock *make_writable(gh_clock *clock, size_t size) {
    size_t old_size = size_of(clock);
    if (clock && clock->references == 1 && old_size >= size) return clock;
    if (size > old_size) size += size / 8;
    size = GH_MAX(size, old_size);
    gh_clock *copy = gh_alloc(1, sizeof *copy + size * sizeof copy->ticks[0]);
    copy->references = 1;
    copy->size = size;
    if (clock) memcpy(copy->ticks, clock->ticks, old_size * sizeof copy->ticks[0]);
    release(clock);
    return copy;
}

// Leaves out the spare slots at the end, or clocks that join each other would grow without bound.
static size_t used_size(const gh_clock *clock) {
    size_t size = size_of(clock);
    while (size && !clock->ticks[size - 1]) size--;
    return size;
}

uint64_t gh_moment_tick_of(const gh_moment *moment, uint32_t slot) {
    if (slot == moment->slot) return moment->tick;
    return slot < size_of(moment->others) ? moment->others->ticks[slot] : 0;
}

void gh_moment_join(gh_moment *moment, const gh_moment *earlier) {
    if (gh_happens_after(moment, earlier)) return;
    size_t size = used_size(earlier->others);
    bool has_slot = earlier->slot != GH_NO_SLOT;
    gh_clock *clock = make_writable(moment->others, has_slot ? GH_MAX(size, (size_t)earlier->slot + 1) : size);
    for (size_t slot = 0; slot < size; slot++) {
        clock->ticks[slot] = GH_MAX(clock->ticks[slot], earlier->others->ticks[slot]);
    }
    if (has_slot) clock->ticks[earlier->slot] = earlier->tick;
    moment->others = clock;
    moment->tick++;
}

void gh_moment_assign(gh_moment *to, const gh_moment *from) {
    if (from->others) from->others->references++;
    release(to->others);
    *to = *from;
}

void gh_moment_free(gh_moment *moment) {
    release(moment->others);
    moment->others = NULL;
}
