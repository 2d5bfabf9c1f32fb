#include "runtime/emu/checks/clock.h"

#include "runtime/base/memory.h"

static _Thread_local uint64_t latest_serial;

void emu_clock_destroy(emu_clock *clock) {
    emu_clock_release(clock->halves[0]);
    emu_clock_release(clock->halves[1]);
    free(clock);
}

// Takes over the references to the halves.
static emu_clock *create(uint64_t time, emu_clock *low, emu_clock *high) {
    emu_clock *clock = gh_realloc(NULL, 1, sizeof *clock);
    *clock = (emu_clock){1, time, {low, high}, ++latest_serial, 0};
    return clock;
}

static bool has_parts(const emu_clock *clock, uint64_t time, const emu_clock *low, const emu_clock *high) {
    return clock->time == time && clock->halves[0] == low && clock->halves[1] == high;
}

// Where the two agree the result shares with `b`, so that clocks which meet often come to share everything.
static emu_clock *joined(emu_clock *a, emu_clock *b) {
    if (!a || !b || a == b) return emu_clock_retain(b ? b : a);
    if (b->includes == a->serial) return emu_clock_retain(b);
    if (a->includes == b->serial) return emu_clock_retain(a);
    uint64_t time = GH_MAX(a->time, b->time);
    emu_clock *low = joined(a->halves[0], b->halves[0]), *high = joined(a->halves[1], b->halves[1]);
    emu_clock *same = has_parts(b, time, low, high) ? b : has_parts(a, time, low, high) ? a : NULL;
    if (!same) return create(time, low, high);
    emu_clock_release(low);
    emu_clock_release(high);
    same->includes = (same == b ? a : b)->serial;
    return emu_clock_retain(same);
}

void emu_clock_merge(emu_clock **into, emu_clock *other) {
    emu_clock *old = *into;
    *into = joined(old, other);
    emu_clock_release(old);
}

void emu_clock_add(emu_clock **into, unsigned levels, uint64_t first, unsigned width, uint64_t time) {
    emu_clock *clock = *into;
    if (!time || (clock && clock->time >= time)) return;
    if (!clock) {
        clock = *into = create(0, NULL, NULL);
    } else if (clock->references > 1) {
        clock->references--;
        clock = *into = create(clock->time, emu_clock_retain(clock->halves[0]), emu_clock_retain(clock->halves[1]));
    }
    clock->serial = ++latest_serial;
    if (levels == width) {
        clock->time = time;
    } else {
        emu_clock_add(&clock->halves[first >> (levels - 1) & 1], levels - 1, first, width, time);
    }
}

uint64_t emu_clock_floor(const emu_clock *clock, unsigned levels, uint64_t first, unsigned width) {
    uint64_t time = 0;
    for (; clock; clock = levels > width ? clock->halves[first >> --levels & 1] : NULL)
        time = GH_MAX(time, clock->time);
    return time;
}

void emu_clock_graft(emu_clock **into, unsigned depth, unsigned to, emu_clock *source, unsigned from) {
    for (unsigned level = depth; source && level--;) source = source->halves[from >> level & 1];
    if (!source) return;
    emu_clock *branch = emu_clock_retain(source);
    for (unsigned level = 0; level < depth; level++) {
        branch = to >> level & 1 ? create(0, NULL, branch) : create(0, branch, NULL);
    }
    emu_clock_join(into, branch);
    emu_clock_release(branch);
}
