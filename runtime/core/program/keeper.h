// Starting a program below a keeper: a process that adopts the program's orphans, and kills them all once the harness
// lets go of it, even by dying. A process group would not do: a daemon leaves it, and only the terminal's may read
// keys.
#pragma once

#include <sys/types.h>

#include "runtime/base/report.h"

typedef struct gh_command {
    const char *path;
    char *const *arguments, *const *environment;
    const char *folder; // may be NULL
    int streams[3];     // -1 to inherit one
} gh_command;

// What the keeper writes to its line, at most once each. It closes the line when no process is left.
typedef struct gh_keeper_news {
    enum { GH_CANNOT_START, GH_HAS_ENDED } event;
    int value; // an errno, or a status as from waitpid
} gh_keeper_news;

typedef struct gh_keeper {
    pid_t process;
    int line; // a socket; shutting down its writing side has everything killed
} gh_keeper;

GH_MUST_USE gh_status gh_keeper_start(const gh_command *command, gh_keeper *out);
// Has everything killed, and waits for that.
void gh_keeper_finish(gh_keeper *keeper);
