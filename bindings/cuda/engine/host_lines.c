#include "bindings/cuda/engine/host_lines.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unwind.h>

#include "bindings/cuda/engine/host_symbols.h"
#include "runtime/base/map.h"
#include "runtime/base/rng.h"
#include "runtime/base/text.h"

enum { MAX_FRAMES = 128, NAMED_SITES = 3, TRAIL_STEPS = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // guards host_symbols.c and these two maps
static gh_map kernels, places;
static atomic_uint_fast64_t unloads;
static atomic_bool were_missing;

static void release_lock(void) { pthread_mutex_unlock(&lock); }

static void take_lock(void) { pthread_mutex_lock(&lock); }

__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(take_lock, release_lock, release_lock); }

typedef struct frame {
    uintptr_t pc;          // within the call, or the instruction that a signal stopped
    uintptr_t start;       // of the function
    const uintptr_t *slot; // where the stack holds the address to return to in this frame; NULL if unknown
} frame;

typedef struct stack {
    frame frames[MAX_FRAMES];
    size_t count;
} stack;

// Unwinding takes the loader's lock, so ours must not be held.
__attribute__((no_sanitize("address", "thread"))) static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context,
                                                                                       void *argument) {
    stack *all = argument;
    int is_exact = 0;
    uintptr_t next = _Unwind_GetIPInfo(context, &is_exact);
    if (!next || all->count == MAX_FRAMES) return _URC_END_OF_STACK;
    const uintptr_t *slot = (const uintptr_t *)_Unwind_GetCFA(context) - 1; // NOLINT(performance-no-int-to-ptr)
    all->frames[all->count++] =
        (frame){next - !is_exact, _Unwind_GetRegionStart(context), !is_exact && *slot == next ? slot : NULL};
    return _URC_NO_REASON;
}

typedef struct choice {
    gh_host_site sites[NAMED_SITES];
    size_t count;
    const gh_host_site *stub; // the site before this one, if that was a stub
    bool is_complete;
} choice;

static void consider(choice *chosen, const gh_host_site *site) {
    const gh_host_site *stub = chosen->stub;
    chosen->stub = site->role == GH_HOST_STUB ? site : NULL;
    // The harness called the user's code, as it does a library's function or a callback.
    if (site->role == GH_HOST_HARNESS && chosen->count) chosen->is_complete = true;
    if (chosen->is_complete || site->role != GH_HOST_USER || (stub && gh_host_is_kernel_of(site, stub))) return;
    chosen->sites[chosen->count++] = *site;
    chosen->is_complete = chosen->count == NAMED_SITES || strcmp(site->function, "main") == 0;
}

// Looks at the frames from `first`, and returns the end of those that decided the choice.
static size_t choose(const stack *all, size_t first, choice *chosen) {
    size_t end = first;
    while (end < all->count && !chosen->is_complete) {
        const frame *next = &all->frames[end++];
        if (gh_map_get(&kernels, &next->start, sizeof next->start)) {
            // In a stripped program, the stub that it called has passed for the user's code.
            *chosen = (choice){0};
            continue;
        }
        GH_EACH (site, gh_host_sites_at(next->pc)) consider(chosen, site);
    }
    return end;
}

static const gh_host_place *place_of(const choice *chosen) {
    static const gh_host_place nowhere;
    if (!chosen->count) return &nowhere;
    const gh_host_site *first = &chosen->sites[0];
    gh_text name = {0};
    for (const gh_host_site *site = first; site < first + chosen->count; site++) {
        if (site == first || site->has_line >= first->has_line) {
            gh_text_printf(&name, "%s%s", site == first ? "" : " < ", site->brief);
        }
    }
    const char *key[] = {first->where, gh_intern(name.data)};
    gh_text_free(&name);
    gh_host_place *place = gh_map_get(&places, key, sizeof key);
    if (place) return place;
    place = GH_NEW(gh_host_place);
    *place = (gh_host_place){key[0], key[1], first->has_line};
    gh_map_set(&places, key, sizeof key, place);
    if (!place->has_lines) were_missing = true;
    return place;
}

static const gh_host_place *resolve(const stack *all, size_t first, size_t *out_end) {
    int saved = errno;
    choice chosen = {0};
    take_lock();
    *out_end = choose(all, first, &chosen);
    const gh_host_place *place = place_of(&chosen);
    release_lock();
    errno = saved;
    return place;
}

// Unwinding costs more than most calls do, so a thread keeps a trail of each stack that it has seen. A step is keyed by
// the stack pointer and the return addresses so far. It says where the next return address lay, or gives the place.
// Following a trail thus reads only what has been this thread's stack, and one unknown address ends it.
typedef struct step {
    uint64_t key;
    const uintptr_t *slot;
    const gh_host_place *place;
} step;

static pthread_key_t trails_key;
static _Thread_local step *trails;

static void free_trails(void *steps) {
    free(steps);
    trails = NULL;
}

static void create_trails_key(void) { pthread_key_create(&trails_key, free_trails); }

static uint64_t extend(uint64_t key, uintptr_t address) { return gh_scramble(key + GH_RNG_STEP) ^ address; }

static step *step_for(uint64_t key) { return &trails[gh_scramble(key) % TRAIL_STEPS]; }

__attribute__((no_sanitize("address", "thread"))) static const gh_host_place *follow_trail(uint64_t key) {
    for (const step *next; trails && (next = step_for(key))->key == key; key = extend(key, *next->slot)) {
        if (next->place) return next->place;
    }
    return NULL;
}

static void leave_trail(uint64_t key, const frame *first, const frame *end, const gh_host_place *place) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!trails) {
        trails = gh_alloc(TRAIL_STEPS, sizeof *trails);
        pthread_once(&once, create_trails_key);
        pthread_setspecific(trails_key, trails);
    }
    for (const frame *next = first; next < end; key = extend(key, next++->pc + 1)) {
        if (!next->slot) return;
        *step_for(key) = (step){key, next->slot, NULL};
    }
    *step_for(key) = (step){key, NULL, place};
}

static size_t find_frame(const stack *all, uintptr_t pc) {
    size_t index = 0;
    while (index < all->count && all->frames[index].pc != pc) index++;
    return index;
}

__attribute__((noinline)) static const gh_host_place *unwind(uint64_t key, uintptr_t return_address) {
    stack all;
    all.count = 0;
    _Unwind_Backtrace(add_frame, &all);
    size_t first = find_frame(&all, return_address - 1), end;
    const gh_host_place *place = resolve(&all, first, &end);
    leave_trail(key, all.frames + first, all.frames + end, place);
    return place;
}

__attribute__((noinline)) const gh_host_place *gh_host_caller(void) {
    uintptr_t return_address = (uintptr_t)__builtin_return_address(0);
    uint64_t key = extend(extend(unloads, (uintptr_t)__builtin_frame_address(0)), return_address);
    const gh_host_place *place = follow_trail(key);
    return place ? place : unwind(key, return_address);
}

const gh_host_place *gh_host_place_at(uintptr_t pc) {
    stack all;
    all.count = 0;
    _Unwind_Backtrace(add_frame, &all);
    size_t first = find_frame(&all, pc), end;
    if (first == all.count) {
        all.frames[first = 0] = (frame){.pc = pc};
        all.count = 1;
    }
    return resolve(&all, first, &end);
}

bool gh_host_lines_were_missing(void) { return were_missing; }

void gh_host_note_kernel(const void *host_function) {
    take_lock();
    gh_map_set(&kernels, &host_function, sizeof host_function, &kernels);
    release_lock();
}

void gh_host_lines_forget(void) {
    take_lock();
    gh_host_symbols_forget();
    unloads++;
    release_lock();
}
