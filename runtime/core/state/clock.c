// The ticks lie in a tree, whose subtrees clocks share. So a stream that waits for another needs only a few new nodes,
// however many streams there are. A shared node never changes, and NULL has only zeros.
#include "runtime/core/state/clock.h"

enum { DIGIT_BITS = 4, WIDTH = 1 << DIGIT_BITS };

typedef struct gh_clock {
    size_t references;
    unsigned height; // 0 for a leaf; any part is lower than its parent, and holds the first slots of its place
    union {
        uint64_t ticks[WIDTH];
        struct gh_clock *parts[WIDTH];
    };
} gh_clock;

static gh_clock *retain(gh_clock *clock) {
    if (clock) clock->references++;
    return clock;
}

static void release(gh_clock *clock) {
    if (!clock || --clock->references) return;
    for (size_t i = 0; clock->height && i < WIDTH; i++) release(clock->parts[i]);
    free(clock);
}

static unsigned height_for(uint32_t slot) {
    unsigned height = 0;
    while (slot >>= DIGIT_BITS) height++;
    return height;
}

// Replaces the clock by one with the same ticks and at least that height, whose root nothing else refers to.
static gh_clock *make_writable(gh_clock **clock, unsigned height) {
    gh_clock *old = *clock;
    if (old && old->references == 1 && old->height >= height) return old;
    gh_clock *root = *clock = GH_NEW(gh_clock);
    if (old && old->height >= height) {
        *root = *old;
        for (size_t i = 0; root->height && i < WIDTH; i++) retain(root->parts[i]);
        release(old);
    } else {
        root->height = height;
        if (old) root->parts[0] = old;
    }
    root->references = 1;
    return root;
}

static void raise_tick(gh_clock **clock, uint32_t slot, uint64_t tick) {
    gh_clock *root = make_writable(clock, height_for(slot));
    unsigned shift = root->height * DIGIT_BITS;
    if (shift) {
        raise_tick(&root->parts[slot >> shift], slot % (1U << shift), tick);
    } else {
        root->ticks[slot] = GH_MAX(root->ticks[slot], tick);
    }
}

// A new reference to the element-wise maximum, which is `b` or `a` itself if it can be.
static gh_clock *merged(gh_clock *a, gh_clock *b) {
    if (!a || !b || a == b) return retain(b ? b : a);
    gh_clock both = {.references = 1, .height = GH_MAX(a->height, b->height)};
    for (size_t i = 0; !both.height && i < WIDTH; i++) both.ticks[i] = GH_MAX(a->ticks[i], b->ticks[i]);
    for (size_t i = 0; both.height && i < WIDTH; i++) {
        both.parts[i] = merged(a->height == both.height ? a->parts[i]
                               : i                      ? NULL
                                                        : a,
                               b->height == both.height ? b->parts[i]
                               : i                      ? NULL
                                                        : b);
    }
    gh_clock *same = b->height == both.height && !memcmp(b->ticks, both.ticks, sizeof both.ticks)   ? b
                     : a->height == both.height && !memcmp(a->ticks, both.ticks, sizeof both.ticks) ? a
                                                                                                    : NULL;
    if (!same) return gh_copy_bytes(&both, sizeof both);
    for (size_t i = 0; both.height && i < WIDTH; i++) release(both.parts[i]);
    return retain(same);
}

uint64_t gh_moment_tick_of(const gh_moment *moment, uint32_t slot) {
    if (slot == moment->slot) return moment->tick;
    for (const gh_clock *clock = moment->others; clock;) {
        unsigned shift = clock->height * DIGIT_BITS;
        if (slot >> shift >= WIDTH) break;
        if (!shift) return clock->ticks[slot];
        clock = clock->parts[slot >> shift];
        slot %= 1U << shift;
    }
    return 0;
}

void gh_moment_join(gh_moment *moment, const gh_moment *earlier) {
    if (gh_happens_after(moment, earlier)) return;
    gh_clock *clock = merged(moment->others, earlier->others);
    release(moment->others);
    if (earlier->slot != GH_NO_SLOT) raise_tick(&clock, earlier->slot, earlier->tick);
    moment->others = clock;
    moment->tick++;
}

void gh_moment_assign(gh_moment *to, const gh_moment *from) {
    retain(from->others);
    release(to->others);
    *to = *from;
}

void gh_moment_free(gh_moment *moment) {
    release(moment->others);
    moment->others = NULL;
}
