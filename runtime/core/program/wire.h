// The fields of messages. Each `put` adds to a record; each `get` sets the reader's `failed` for what is malformed, and
// then gives a value that is safe to free.
#pragma once

#include "runtime/compile/record.h"
#include "runtime/core/program_protocol.h"
#include "runtime/core/rules/rules.h"
#include "runtime/core/run.h"
#include "runtime/debugger.h"

typedef struct gh_guest_settings {
    gh_program_defaults defaults; // its filter stays in the harness
    bool captures_clean, is_emulated, is_strict, is_traced, lists_leaks;
    unsigned rewrites; // GH_REWRITE_ bits
    int ordinal;
    uint64_t seed;
    unsigned targets; // a bit for each gh_target that has an open rule
    gh_transfer_policy guard;
} gh_guest_settings;

// A number below `limit`.
uint64_t gh_wire_get_below(gh_record_reader *reader, uint64_t limit);
// An interned string; NULL for an empty one.
const char *gh_wire_get_name(gh_record_reader *reader);

void gh_wire_put_settings(gh_text *record, const gh_guest_settings *settings);
gh_guest_settings gh_wire_get_settings(gh_record_reader *reader);
// Without its `next`.
void gh_wire_put_report(gh_text *record, const gh_report *report);
gh_report *gh_wire_get_report(gh_record_reader *reader);
void gh_wire_put_candidate(gh_text *record, const gh_candidate *candidate);
// Of the destination it has only whether there is one.
gh_candidate gh_wire_get_candidate(gh_record_reader *reader);
void gh_wire_put_injection(gh_text *record, const gh_injection *injection);
// If a rule has fired, the result points to `rule`, which gets its effect.
gh_injection gh_wire_get_injection(gh_record_reader *reader, gh_rule_options *rule);
void gh_wire_put_transfer(gh_text *record, const gh_transfer *transfer);
gh_transfer gh_wire_get_transfer(gh_record_reader *reader);
void gh_wire_put_event(gh_text *record, const gh_trace_event *event);
gh_trace_event gh_wire_get_event(gh_record_reader *reader);

// Sends the record after its length, and empties it. False if the other end has gone.
bool gh_wire_send(int socket, gh_text *record);
