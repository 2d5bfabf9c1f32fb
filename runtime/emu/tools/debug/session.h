// A launch under the debugger. The main header of this folder.
//
// Probes (stops.c) stand wherever the source line changes, and around each action. They find which lanes arrive at a
// line, store to a watched element (watches.c) or have just caused a finding, and call the debugger for each. It asks
// (questions.c) about threads, wherever those stand (threads.c), and their variables (values.c, memory.c).
//
// An optimiser interleaves the instructions of neighbouring lines. So a lane *arrives* at a line only at the first of
// them that it runs in one call, and again after each turn of a loop that holds the line.
//
// Invariants:
// - The launch has one host thread, and its program keeps every register.
// - `latest` is the probe that ran last. Lanes that are in no parked strand are there.
// - Once the debugger has failed, it is not called again, but for GH_AT_EXIT.
#pragma once

#include "runtime/debugger.h"
#include "runtime/emu/tools/probes.h"

// Where some lanes stand.
typedef struct emu_standing {
    emu_warp *warp;
    emu_frame *frame;
    uint32_t position; // in the frame's function
    emu_lanes lanes;
} emu_standing;

// A thread that is to stop at its next arrival, unless that is deeper than `depth`.
typedef struct emu_stepping_thread {
    uint32_t block[3], thread[3];
    uint32_t depth;     // in calls, inlined ones included
    bool stops_at_once; // anywhere that is shallow enough, and not only at an arrival
    bool runs_out;      // to its exit
    uint64_t since;     // the arrival at which it was told
} emu_stepping_thread;

// What is known of a watched element.
typedef struct emu_watched {
    uint64_t point;
    uint8_t bytes[sizeof(uint64_t)];
} emu_watched;

typedef struct emu_session {
    gh_debugger *debugger;
    emu_machine *machine;
    const gh_launch *request;
    const emu_probed *probed;
    char *names[2]; // of the kernel: without its parameters, and with them

    emu_standing latest;
    uint32_t shown_depth; // the lanes at `latest` are shown in no inlined call deeper than this
    emu_standing blamed;  // during a stop at a finding, where its lanes stood when they caused it
    gh_map visits;        // by frame: for each place, the lanes that have arrived there
    gh_map blocks;        // by coordinates; one may have ended and been used again
    uint64_t arrivals;
    size_t findings_seen;
    GH_VEC(emu_stepping_thread) steppers;
    GH_VEC(emu_watched) watched;
    gh_map storing; // see watches.c
    bool has_failed;
} emu_session;

static inline const ptx_function_map *emu_map_of(const emu_session *session, const emu_frame *frame) {
    return ptx_map_function(session->probed->source, frame->routine->function);
}

// Those of `lanes` that the instruction's guard lets through.
static inline emu_lanes emu_lanes_passing(const emu_frame *frame, const emu_instruction *instruction, emu_lanes lanes) {
    if (!instruction->guarded) return lanes;
    emu_lanes set = emu_true_lanes(emu_lanes_of(frame, instruction->guard));
    return lanes & (instruction->guard_negated ? ~set : set);
}

// session.c

// Whether the launch may come to a stop of the debugger's plan.
bool emu_needs_debugging(const gh_debugger *debugger, const gh_launch *request, ptx_source_map *source);
// Runs a launch of `probed`'s program through `run`, which is the backend's plain call.
GH_MUST_USE gh_status emu_debug_launch(gh_debugger *debugger, emu_probed *probed, gh_backend *backend, gh_queue *queue,
                                       const gh_launch *request,
                                       gh_status (*run)(gh_backend *, gh_queue *, const gh_launch *));
// Whether the point is for this kernel and that thread.
bool emu_point_concerns(const emu_session *session, const gh_point *point, const emu_warp *warp, unsigned lane);
bool emu_point_is_at(const gh_point *point, const ptx_place *place);
// The first point whose number is above `number`, or NULL. A stop may change the plan, so loops over it use this.
const gh_point *emu_point_after(const emu_session *session, uint64_t number);
// Calls the debugger for a lane. Returns false if that has ended the launch.
bool emu_stop_lane(emu_session *session, emu_warp *warp, unsigned lane, gh_stop stop);

// stops.c: the two functions of an emu_tool.

void emu_add_stops(emu_routine *routine);
void emu_stop_at_ending(emu_block *block, const gh_report *report);

// watches.c. These come ahead of an action and behind it. The second returns false if it has ended the launch.

void emu_watch_ahead(emu_session *session, const emu_instruction *action);
bool emu_watch_behind(emu_session *session, const emu_instruction *action);
// For when the debugger itself may have changed an element.
void emu_watches_refresh(emu_session *session);

// threads.c

// One call in a thread's backtrace.
typedef struct emu_call {
    emu_session *session;
    emu_warp *warp;
    unsigned lane;
    emu_frame *frame, *innermost;
    uint32_t position;
    const ptx_place *place; // NULL in code without lines
    uint32_t depth;         // as for a stepper
} emu_call;

typedef GH_VEC(emu_call) emu_calls;

void emu_thread_coordinates(const emu_warp *warp, unsigned lane, uint32_t out[3]);
// The depth of a place in a frame.
uint32_t emu_call_depth(const emu_session *session, const emu_frame *frame, const ptx_place *place);
// Fails unless the thread is running.
GH_MUST_USE gh_status emu_find_thread(const emu_session *session, const uint32_t block[3], const uint32_t thread[3],
                                      emu_warp **out_warp, unsigned *out_lane);
// Adds at least one call.
void emu_backtrace(emu_session *session, emu_warp *warp, unsigned lane, emu_calls *out);

// memory.c

// Reads global or constant memory. It leaves `bytes` alone if it fails.
GH_MUST_USE gh_status emu_debug_peek(emu_memory *memory, uint64_t address, void *bytes, size_t size);
// Reads or writes at a generic address, past all checks.
GH_MUST_USE gh_status emu_debug_access(const emu_call *call, uint64_t address, void *bytes, size_t size, bool writes);
GH_MUST_USE gh_status emu_address_of_symbol(const emu_call *call, const char *symbol, uint64_t *out);
// The block's shared variable of that name, in any build.
GH_MUST_USE gh_status emu_find_shared(const emu_call *call, const char *name, uint64_t *out_address,
                                      uint32_t *out_size);

// values.c: the answers to GH_ASK_VALUE, GH_ASK_ASSIGN, GH_ASK_LOCALS, GH_ASK_REGISTERS and GH_ASK_ARGUMENTS.

GH_MUST_USE gh_status emu_read_value(const emu_call *call, const gh_query *question, gh_value *out);
GH_MUST_USE gh_status emu_assign_value(const emu_call *call, const gh_query *question);
GH_MUST_USE gh_status emu_read_locals(const emu_call *call, gh_value *out);
void emu_read_registers(const emu_call *call, gh_value *out);
void emu_read_arguments(const gh_launch *request, gh_value *out);

// questions.c: a gh_stop's `ask`.

GH_MUST_USE gh_status emu_answer(const gh_stop *stop, const gh_query *question, gh_value *out);
