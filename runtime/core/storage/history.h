// The accesses to one storage that later work might race with.
#pragma once

#include "runtime/core/state/state.h"

typedef enum gh_precision {
    GH_EXACT,     // these bytes were touched
    GH_EXTENT,    // a kernel was given these bytes, and its code shows this kind of access
    GH_SOMEWHERE, // the same, but a program gave it a pointer, which says nothing of how far it goes
    GH_GUESS,     // a kernel was given these bytes, and might do anything
} gh_precision;

typedef struct gh_access_record {
    uint64_t begin, end;
    const uint8_t *bits; // as in gh_touch
    gh_access access;
    gh_precision precision;
    uint64_t scalars; // a hash of a kernel's arguments other than pointers
    gh_op_label label;
    // A program's own access on the host is compared only with exact ones of work that cannot have signalled it.
    bool is_programs, may_signal_host;
} gh_access_record;

// Two overlapping accesses, of which neither happens before the other. `earlier` is valid until the history changes.
typedef struct gh_conflict {
    const gh_access_record *earlier; // NULL if there is none
    uint64_t begin, end;             // bytes that both touch
    bool is_certain;                 // false if the two may be launches that each touch their own part of the range
} gh_conflict;

// All zeros is empty.
typedef struct gh_history {
    GH_VEC(struct gh_interval_set) sets;
} gh_history;

// A past access that conflicts with `record` and does not happen before `moment`; a certain conflict if there is one.
gh_conflict gh_history_search(const gh_history *history, const gh_access_record *record, const gh_moment *moment);
// The least range that holds all accesses of that kind with which a program's own could race at `moment`.
gh_access_record gh_history_unordered_extent(const gh_history *history, gh_access access, const gh_moment *moment);
void gh_history_add(gh_history *history, const gh_access_record *record, const gh_moment *moment);
// Drops the accesses that happen before `settled`, which must itself happen before every later one.
void gh_history_forget(gh_history *history, const gh_moment *settled);
void gh_history_free(gh_history *history);
