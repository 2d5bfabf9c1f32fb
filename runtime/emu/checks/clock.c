#include "runtime/emu/checks/clock.h"

#include "runtime/base/memory.h"

static _Thread_local uint64_t latest_serial;

static emu_view *retain(emu_view *view) {
    if (view) view->references++;
    return view;
}

void emu_view_release(emu_view *view) {
    if (!view || --view->references) return;
    emu_view_release(view->halves[0]);
    emu_view_release(view->halves[1]);
    free(view);
}

// Takes over the references to the halves.
static emu_view *create(uint64_t time, emu_view *low, emu_view *high) {
    emu_view *view = gh_realloc(NULL, 1, sizeof *view);
    *view = (emu_view){1, time, {low, high}, ++latest_serial, 0};
    return view;
}

static bool has_parts(const emu_view *view, uint64_t time, const emu_view *low, const emu_view *high) {
    return view->time == time && view->halves[0] == low && view->halves[1] == high;
}

// Where the two agree the result shares with `b`, so that views which meet often come to share everything.
static emu_view *joined(emu_view *a, emu_view *b) {
    if (!a || !b || a == b) return retain(b ? b : a);
    if (b->includes == a->serial) return retain(b);
    if (a->includes == b->serial) return retain(a);
    uint64_t time = GH_MAX(a->time, b->time);
    emu_view *low = joined(a->halves[0], b->halves[0]), *high = joined(a->halves[1], b->halves[1]);
    emu_view *same = has_parts(b, time, low, high) ? b : has_parts(a, time, low, high) ? a : NULL;
    if (!same) return create(time, low, high);
    emu_view_release(low);
    emu_view_release(high);
    same->includes = (same == b ? a : b)->serial;
    return retain(same);
}

void emu_view_join(emu_view **into, emu_view *other) {
    if (!other || *into == other) return;
    emu_view *old = *into;
    *into = joined(old, other);
    emu_view_release(old);
}

void emu_view_add(emu_view **into, unsigned levels, uint64_t first, unsigned width, uint64_t time) {
    emu_view *view = *into;
    if (!time || (view && view->time >= time)) return;
    if (!view) {
        view = *into = create(0, NULL, NULL);
    } else if (view->references > 1) {
        view->references--;
        view = *into = create(view->time, retain(view->halves[0]), retain(view->halves[1]));
    }
    view->serial = ++latest_serial;
    if (levels == width) {
        view->time = time;
    } else {
        emu_view_add(&view->halves[first >> (levels - 1) & 1], levels - 1, first, width, time);
    }
}

uint64_t emu_view_time(const emu_view *view, unsigned levels, uint64_t thread) {
    uint64_t time = 0;
    for (; view; view = levels ? view->halves[thread >> --levels & 1] : NULL) time = GH_MAX(time, view->time);
    return time;
}
