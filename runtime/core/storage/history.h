// The accesses to one storage that later work might race with.
#pragma once

#include "runtime/core/state/state.h"

typedef enum gh_precision {
    GH_EXACT,  // these bytes were touched
    GH_EXTENT, // a kernel was given these bytes, and its code shows this kind of access
    GH_GUESS,  // a kernel was given these bytes, and might do anything
} gh_precision;

typedef struct gh_visit {
    uint64_t begin, end;
    const uint8_t *bits; // as in gh_touch
    gh_access access;
    gh_precision precision;
    uint64_t scalars; // a hash of a kernel's arguments other than pointers
    gh_origin origin;
} gh_visit;

// Two visits with no order between them. `earlier` is good until the history changes.
typedef struct gh_conflict {
    const gh_visit *earlier; // NULL if there is none
    uint64_t begin, end;     // bytes that both touch
    bool is_certain;         // false where it may be work split in chunks
} gh_conflict;

// All zeros is empty.
typedef struct gh_history {
    GH_VEC(struct gh_lane) lanes;
} gh_history;

// A visit that conflicts with `visit` and is not ordered before `moment`; a certain conflict if there is one.
gh_conflict gh_history_search(const gh_history *history, const gh_visit *visit, const gh_moment *moment);
void gh_history_add(gh_history *history, const gh_visit *visit, const gh_moment *moment);
// Drops visits that are ordered before `settled`, which every later visit must follow.
void gh_history_forget(gh_history *history, const gh_moment *settled);
void gh_history_free(gh_history *history);
