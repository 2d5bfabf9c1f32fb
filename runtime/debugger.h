// What passes between a debugger and the emulator.
//
// The debugger keeps a plan of where to stop. A launch that the plan concerns runs on the calling thread alone, and
// calls `stopped` once for each thread of the kernel that reaches such a place. The kernel stands still for that call,
// in which the debugger asks questions. Plan, questions and answers are plain data, so they can cross to a program.
//
// Invariants:
// - Stopping changes neither the order of the kernel's threads nor what the checks find.
// - The plan changes only between launches or during a stop, and its points stay in the order of their numbers.
// - A thread that was told to step gets a GH_AT_STEP or a GH_AT_EXIT before its launch returns.
#pragma once

#include "runtime/backend.h"
#include "runtime/data/value.h"

// A breakpoint, or with `address` a watchpoint. What is 0, NULL or false matches anything. Strings are interned.
typedef struct gh_point {
    uint64_t number; // from 1
    const char *kernel;
    const char *file; // the end of a path
    uint32_t line;    // without one, a breakpoint is at the start of the kernel
    bool has_block, has_thread;
    uint32_t block[3], thread[3];
    uint64_t address; // of an element
    gh_type type;
} gh_point;

typedef struct gh_debug_plan {
    GH_VEC(gh_point) points;
    bool stops_at_findings; // and at faults
} gh_debug_plan;

typedef enum gh_query_kind {
    GH_ASK_BACKTRACE, // a table for each call in the user's source, innermost first: `file`, `line` and `name`
    GH_ASK_LOCALS,    // by name
    GH_ASK_REGISTERS, // by name
    GH_ASK_ARGUMENTS, // the kernel's, in order
    GH_ASK_MEMORY,    // `count` elements of `type` at the generic address `number`, as bytes
    GH_ASK_VALUE,     // of `text`: a register, or an expression in C
    GH_ASK_ASSIGN,    // `number` to that
    GH_ASK_SHARED,    // the bytes of the shared variable `text`
    GH_ASK_SOURCE,    // the text of line `number` of the file `text`, or none; the core answers this one
    // These say where the thread is to stop next, besides any point.
    GH_ASK_STEP,      // at its next line
    GH_ASK_NEXT_LINE, // the same, but not within a call
    GH_ASK_FINISH,    // once it has left the call
    GH_ASK_CONTINUE,  // nowhere
    GH_QUERY_KINDS
} gh_query_kind;

// About one thread of a block that is running, in one of its calls.
typedef struct gh_query {
    gh_query_kind kind;
    uint32_t block[3], thread[3];
    uint32_t level; // in its backtrace, from 0
    const char *text;
    gh_number number;
    uint64_t count;
    gh_type type; // as which to take a register or a shared variable; GH_TYPE_COUNT for its own
} gh_query;

typedef enum gh_stop_reason {
    GH_AT_BREAKPOINT,
    GH_AT_WATCHPOINT,
    GH_AT_STEP,
    GH_AT_FINDING,
    GH_AT_EXIT, // of a thread that was stepping; nothing can be asked
    GH_STOP_REASONS
} gh_stop_reason;

// It and all that it points to last only for the call of `stopped`.
typedef struct gh_stop {
    gh_stop_reason reason;
    uint64_t launch; // differs from one launch of a process to the next
    uint64_t moment; // the same for threads that reach a line together
    uint64_t point;  // its number, or 0
    uint32_t block[3], thread[3];
    gh_number old_value, new_value; // of a watched element
    gh_report *finding;             // or fault
    const char *kernel, *where;     // of the launch; the core fills these in
    const gh_launch_observer *observer;
    // `out` starts as none, and needs freeing after a failure too.
    gh_status (*ask)(const struct gh_stop *stop, const gh_query *question, gh_value *out);
    void *context; // for `ask`
} gh_stop;

typedef struct gh_debugger {
    gh_debug_plan *plan;
    // A failure ends the launch, which returns it.
    gh_status (*stopped)(struct gh_debugger *debugger, gh_stop *stop);
} gh_debugger;
