// Operations that have been submitted, until they have finished.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Takes an operation that has run.
void gh_flight_add(gh_op *op);
// Destroys what has finished, without blocking. True if nothing is left in flight.
bool gh_flight_poll(gh_stream *stream);
void gh_flight_list(const gh_stream *stream, gh_op_refs *out);
// Makes the queue of the operation's stream wait for the harness's fills of whatever it may touch.
GH_MUST_USE gh_status gh_await_preparations(gh_op *op);
// Notes new work on the harness's own stream, which other streams must wait for before their next operation.
void gh_note_preparation(gh_device *device);
