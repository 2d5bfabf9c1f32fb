// Tripwires: page protection that shows each access of the host to a range of its own memory.
//
// A wire makes pages unreadable or read-only. A fault there opens the page and asks the wire's owner, who knows which
// bytes matter. If the access was harmless, the one instruction is stepped and the page is closed again. The kernel
// does not fault but fails, so the program's reads and writes of files go through wrappers (system_calls.c).
//
// Invariants:
// - Wires belong to the process, as signals do. A spin lock guards them, and nothing that may be protected is touched
//   while it is held.
// - Any fault or trap that is not a wire's goes to the handler that the program has set, whenever it set it.
// - A page that a wire shares with other data may hold the allocator's or a lock's. A fault on such data takes no
//   lock and allocates nothing. Where even that is not safe, as on a stack, the page is left open.
// - Whatever goes wrong leaves pages open: an access may be missed, but the program runs as it would have.
#pragma once

#include <signal.h>

#include "runtime/backend.h"

// Addresses or offsets; empty unless begin < end.
typedef struct gh_extent {
    uint64_t begin, end;
} gh_extent;

typedef struct gh_trip {
    uint64_t address, size;
    gh_access access;
    uintptr_t pc;   // of the instruction; 0 for a system call
    gh_extent page; // that holds the address
} gh_trip;

typedef enum gh_trip_answer {
    GH_TRIP_STEP,      // let this access through, and go on watching
    GH_TRIP_OPEN_PAGE, // until the wire is next set or restored
    GH_TRIP_OPEN_WIRE, // likewise
} gh_trip_answer;

typedef struct gh_tripwire_owner {
    // Whether the fault is the owner's own doing. If so the wire is lifted, until gh_tripwires_restore. It must be safe
    // in any signal handler.
    bool (*claims)(void *context, bool is_in_memory);
    // The program has touched the wire's memory. This runs on that thread, and may lock and allocate.
    gh_trip_answer (*tripped)(void *context, const gh_trip *trip);
} gh_tripwire_owner;

typedef struct gh_tripwire {
    const gh_tripwire_owner *owner;
    void *context;
    gh_extent memory;
    bool shares_pages;              // its first and last may hold other data
    gh_extent no_access, no_writes; // within `memory`
} gh_tripwire;

// Sets wire number `*number`, or a new one if that is 0. Returns false if there is no room for another.
bool gh_tripwire_set(unsigned *number, const gh_tripwire *wire);
// Both ignore a `number` of 0. Removing makes it 0.
void gh_tripwire_remove(unsigned *number);
void gh_tripwire_lift(unsigned number);
// Protects every page that has been left open again.
void gh_tripwires_restore(void);

// The rest is for system_calls.c.

// Keeps the wires on these pages open until the matching call with `false`. Returns whether there were any.
bool gh_tripwires_pause(gh_extent range, bool is_paused);
// Tells the owner, if the range starts in a wire's memory.
void gh_tripwires_report(gh_extent range, gh_access access);
// As sigaction, but leaves the wires' handlers in front.
int gh_tripwires_sigaction(int signal, const struct sigaction *action, struct sigaction *old);
