// A stop in a program's kernel, as the harness's debugger sees it.
//
// The process sends a GH_MESSAGE_STOP, and from then on nothing else. The harness sends questions, each of which gets
// one answer, and at last the word to go on, with the plan as it is now and any failure.
#pragma once

#include "runtime/core/program/wire.h"

// Without its watchpoints, whose addresses mean nothing in another process.
void gh_wire_put_plan(gh_text *record, const gh_debug_plan *plan);
void gh_wire_put_stop(gh_text *record, const gh_stop *stop);
// Replaces the points of `out`.
void gh_wire_get_plan(gh_record_reader *reader, gh_debug_plan *out);

// In the program: adds the stop to `record`, sends that, and answers until it is told to go on. False if the harness
// has gone, or makes no sense.
bool gh_relay_stop(int socket, gh_text *record, const gh_stop *stop, gh_debug_plan *plan, gh_status *out_failure);
// In the harness: reads such a stop, and shows it to the debugger, which may be NULL.
void gh_take_stop(int socket, gh_record_reader *reader, gh_debugger *debugger);
