// The harness's side of the messages: what a program's processes have said, and the answers to them.
#pragma once

#include <sys/types.h>

#include "runtime/core/program/wire.h"

typedef struct gh_peer {
    int socket; // -1 once it is closed
    pid_t process;
    gh_text unread;
    gh_map numbers; // the harness's numbers for its operations, tracks and arrows
    bool is_compiling, is_unchecked;
    bool was_refused; // one of its calls was unsupported, and so did nothing
    bool is_foreign;  // it speaks another version
} gh_peer;

// Set the first four fields, and zero the rest.
typedef struct gh_listener {
    gh_runtime *runtime;
    const gh_run_request *request;
    gh_guest_settings settings;
    gh_run_result *result;

    GH_VEC(pid_t) unfinished; // the processes that have opened a runtime, and not made its last checks
    GH_VEC(struct gh_merged *) findings;
    gh_map by_place;
    gh_report *refusals, *interruption;
    gh_report *stop; // why the program must be ended now
    uint64_t failures_in_a_row;
    int compilers; // that are running
    bool lacks_host_lines, has_queued, has_fault;
    bool left_unchecked; // a peer has gone with launches that a GPU had not checked
} gh_listener;

// Takes in bytes from a peer, and acts on each message that they complete. False if the peer must be dropped.
bool gh_listener_feed(gh_listener *listener, gh_peer *peer, const void *bytes, size_t size);
// Closes the peer's socket, and frees the rest of it.
void gh_listener_drop(gh_listener *listener, gh_peer *peer);
// Gives the findings to the runtime, frees the listener's own, and returns what the run fails with.
GH_MUST_USE gh_status gh_listener_finish(gh_listener *listener);
