// The harness's standard input, for a program that runs many times and must read the same each time.
//
// A file is rewound. A pipe is read only as far as some run asks for it, so one that never ends holds nothing up; what
// has been read is kept for the later runs. A terminal is left as it is.
#pragma once

#include <poll.h>

#include "runtime/base/report.h"

enum { GH_MAX_REPEATED_INPUT = 1 << 30 }; // of a pipe

// One run's way through the input. All zeros feeds nothing.
typedef struct gh_input_feed {
    bool is_open;
    int ends[2]; // of the program's pipe. While the reading end is open here, a write cannot raise SIGPIPE
    size_t sent;
} gh_input_feed;

// Starts the input again. `out_stream` gets a descriptor for the program, to close, or -1 if it is to inherit ours.
GH_MUST_USE gh_status gh_input_open(gh_input_feed *feed, int *out_stream);
// What to wait for before gh_input_advance; its descriptor is -1 if there is nothing more to do.
struct pollfd gh_input_awaited(const gh_input_feed *feed);
// A failure closes the feed.
GH_MUST_USE gh_status gh_input_advance(gh_input_feed *feed);
void gh_input_close(gh_input_feed *feed);
