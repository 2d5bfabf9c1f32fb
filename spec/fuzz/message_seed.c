// Writes the seed of message_fuzz to standard output: one message of each type that has fields, in today's format.
#include <stdio.h>

#include "runtime/core/program/stops.h"

static gh_text record, frames;

// Ends the message before, and begins one.
static gh_text *next(gh_message_type type) {
    if (record.length) gh_record_add(&frames, record.data, record.length);
    record.length = 0;
    gh_record_add_number(&record, type);
    return &record;
}

int main(void) {
    gh_report call = {.file = "b.cuh", .line = 2}, other = {.message = "and this", .kernel = "k", .has_thread = true};
    gh_report race = {.kind = GH_DATA_RACE,
                      .message = "m",
                      .where = "a.cu:9",
                      .file = "a.cu",
                      .line = 3,
                      .other = &other,
                      .callers = &call};
    gh_record_add_number(next(GH_MESSAGE_HELLO), GH_PROTOCOL_VERSION);
    gh_wire_put_report(next(GH_MESSAGE_REPORT), &race);
    gh_wire_put_report(next(GH_MESSAGE_REPORT), &race);
    gh_wire_put_report(next(GH_MESSAGE_LEAK), &other);
    gh_wire_put_candidate(next(GH_MESSAGE_CANDIDATE), &(gh_candidate){.target = GH_TARGET_COPY, .names = {"x", "y"}});
    gh_wire_put_transfer(next(GH_MESSAGE_TRANSFER), &(gh_transfer){.bytes = 4, .where = "a.cu:5"});
    gh_wire_put_event(next(GH_MESSAGE_TRACE), &(gh_trace_event){.name = "k", .category = "launch", .arrow = 1});
    gh_record_add_string(next(GH_MESSAGE_KERNEL), "k");
    gh_record_add_string(next(GH_MESSAGE_WARNING), "warning: w");
    gh_record_add_number(next(GH_MESSAGE_COMPILING), 1);
    gh_record_add_string(next(GH_MESSAGE_REFUSAL), "no");
    gh_wire_put_stop(next(GH_MESSAGE_STOP), &(gh_stop){GH_AT_FINDING, .kernel = "k", .finding = &race});
    gh_record_add_number(next(GH_MESSAGE_END), 1);
    next(GH_MESSAGE_END);
    return fwrite(frames.data, 1, frames.length, stdout) != frames.length;
}
