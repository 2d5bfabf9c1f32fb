#include "runtime/core/program/listener.h"

#include <inttypes.h>
#include <unistd.h>

#include "runtime/base/paths.h"
#include "runtime/core/program/stops.h"
#include "runtime/core/rules/inject.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/lock.h"

enum {
    MAX_MERGED = 10000, // further places go to the runtime as they come, which has its own limit
    MAX_REFUSALS = 20,
    MAX_RETRIES = 10000,
    MAX_LOGGED_TRANSFERS = 1 << 22,
};

// One bug, however often the program ran into it.
typedef struct gh_merged {
    gh_report *report;
    uint64_t occurrences, latest_operation;
} gh_merged;

typedef enum numbering { OPERATIONS, TRACKS, ARROWS } numbering;

// Each process counts from 1. Operations share a counter with arrows, as they do within a runtime.
static uint64_t renumber(gh_listener *listener, gh_peer *peer, numbering kind, uint64_t theirs) {
    uint64_t key[] = {kind, theirs}, *ours = gh_map_get(&peer->numbers, key, sizeof key);
    if (!ours) {
        ours = GH_NEW(uint64_t);
        *ours = kind == TRACKS ? ++listener->runtime->tracks : ++listener->runtime->serial;
        gh_map_set(&peer->numbers, key, sizeof key, ours);
    }
    return *ours;
}

static void refuse(gh_listener *listener, gh_report *refusal) {
    gh_report **link = &listener->refusals;
    for (int count = 0; *link; link = &(*link)->next) {
        if (++count == MAX_REFUSALS || strcmp((*link)->message, refusal->message) == 0) {
            gh_report_free(refusal);
            return;
        }
    }
    refusal->kind = GH_UNSUPPORTED;
    refusal->operation = 0;
    *link = refusal;
}

static void add_place(gh_text *key, const gh_report *report) {
    const char *parts[] = {report->where, report->kernel, report->file, report->buffer, report->space};
    for (size_t i = 0; i < GH_COUNT(parts); i++) gh_record_add_string(key, parts[i]);
    gh_record_add_number(key, (uint64_t)report->line);
    for (const gh_report *call = report->callers; call; call = call->next) add_place(key, call);
    if (report->other) add_place(key, report->other);
}

// Messages about one misuse differ in their addresses and sizes.
static void add_wording(gh_text *key, const char *message) {
    for (const char *at = message; *at; at++) {
        if (*at >= '0' && *at <= '9')
            at += strspn(at, "0123456789abcdefx") - 1;
        else
            gh_text_add_bytes(key, at, 1);
    }
}

static void merge(gh_listener *listener, gh_peer *peer, gh_report *finding) {
    uint64_t operation = finding->operation ^ (uint64_t)peer->process << 40;
    gh_text key = {0};
    gh_record_add_number(&key, finding->kind);
    add_place(&key, finding);
    if (finding->kind < GH_OOB_WRITE) add_wording(&key, finding->message);
    // A macro puts several calls on one line.
    if (gh_starts_with(finding->message, "cuda"))
        gh_record_add(&key, finding->message, strcspn(finding->message, ": "));
    gh_merged *first;
    // Two findings of one launch stay apart: without line numbers, two instructions look alike.
    while ((first = gh_map_get(&listener->by_place, key.data, key.length)) && first->latest_operation == operation &&
           finding->has_thread && !finding->stream) {
        gh_text_add(&key, "+");
    }
    if (first) {
        first->report->varies = gh_report_differences(first->report, finding);
        if (first->latest_operation != operation) {
            first->occurrences++;
            first->report->count += finding->count;
        }
        first->latest_operation = operation;
        gh_report_free(finding);
    } else {
        finding->operation = renumber(listener, peer, OPERATIONS, finding->operation);
        if (listener->findings.count < MAX_MERGED || gh_kind_loses_device(finding->kind)) {
            first = GH_NEW(gh_merged);
            *first = (gh_merged){finding, 1, operation};
            GH_PUSH(&listener->findings, first);
            gh_map_set(&listener->by_place, key.data, key.length, first);
        } else {
            gh_record_finding(listener->runtime, finding);
        }
    }
    gh_text_free(&key);
}

static void take_report(gh_listener *listener, gh_peer *peer, gh_record_reader *reader, bool is_leak) {
    gh_report *report = gh_wire_get_report(reader);
    if (reader->failed) {
        gh_report_free(report);
    } else if (is_leak) {
        report->operation = 0;
        GH_PUSH(&listener->result->leaks, report);
    } else if (report->kind == GH_UNSUPPORTED) {
        peer->was_refused = true;
        refuse(listener, report);
    } else if (report->kind == GH_INTERRUPTED) {
        report->operation = 0;
        listener->interruption = gh_first_failure(listener->interruption, report);
    } else {
        listener->has_fault |= gh_kind_loses_device(report->kind);
        if (peer->was_refused) gh_report_append(report, "\nthis may only follow from the unsupported call before it");
        merge(listener, peer, report);
    }
}

static void answer(gh_peer *peer, gh_text *record) {
    // If it has gone, what it sent before is still to be read.
    gh_wire_send(peer->socket, record);
}

static void greet(gh_listener *listener, gh_peer *peer, gh_record_reader *reader) {
    if (gh_record_read_number(reader) != GH_PROTOCOL_VERSION) {
        refuse(listener, gh_fail(GH_UNSUPPORTED, "gpuharness and its libraries are of different versions"));
        peer->is_foreign = true;
        return;
    }
    listener->result->made_calls = true;
    GH_PUSH(&listener->unfinished, peer->process);
    gh_text record = {0};
    const gh_debugger *debugger = listener->runtime->debugger;
    gh_wire_put_settings(&record, &listener->settings);
    gh_wire_put_plan(&record, debugger ? debugger->plan : &(gh_debug_plan){0});
    answer(peer, &record);
}

static void consult_rules(gh_listener *listener, gh_peer *peer, gh_record_reader *reader) {
    gh_candidate candidate = gh_wire_get_candidate(reader);
    if (reader->failed) return;
    gh_injection injection = gh_decide_injection(listener->runtime, &candidate);
    listener->result->was_injected |= injection.rule != NULL;
    listener->failures_in_a_row = injection.rule ? listener->failures_in_a_row + 1 : 0;
    if (listener->request->is_swept && listener->failures_in_a_row == MAX_RETRIES && !listener->stop) {
        listener->stop =
            gh_fail(GH_PROGRAM_FAILED, "%s hangs: it has tried a failing %s (\"%s\") %d times in a row",
                    listener->request->program, gh_target_names[candidate.target], candidate.names[0], MAX_RETRIES);
    }
    gh_text record = {0};
    gh_wire_put_injection(&record, &injection);
    answer(peer, &record);
}

static void choose_capture(gh_listener *listener, gh_peer *peer, gh_record_reader *reader) {
    const gh_name_filter *filter = &listener->settings.defaults.capture_kernels;
    const char *kernel = gh_wire_get_name(reader);
    gh_text record = {0};
    gh_record_add_number(&record, kernel && filter->matches && filter->matches(filter->context, kernel));
    answer(peer, &record);
}

static void take_text(gh_listener *listener, gh_record_reader *reader, bool is_refusal) {
    static const char warning[] = "warning: ";
    char *text = gh_record_read_string(reader);
    if (!*text) {
        reader->failed = true;
    } else if (is_refusal) {
        refuse(listener, gh_fail(GH_UNSUPPORTED, "%s", text));
    } else if (gh_starts_with(text, warning)) {
        gh_warn(listener->runtime, "%s", text + strlen(warning));
    } else {
        gh_show_message(listener->runtime, text);
    }
    free(text);
}

static void take_event(gh_listener *listener, gh_peer *peer, gh_record_reader *reader) {
    const gh_runtime_hooks *hooks = &listener->runtime->hooks;
    gh_trace_event event = gh_wire_get_event(reader);
    if (reader->failed || !hooks->trace) return;
    event.track = renumber(listener, peer, TRACKS, event.track);
    if (event.arrow) event.arrow = renumber(listener, peer, ARROWS, event.arrow);
    char *name = event.kind == GH_TRACE_TRACK_NAME ? gh_format("%s, process %d", event.name, (int)peer->process) : NULL;
    if (name) event.name = name;
    hooks->trace(hooks->context, &event);
    free(name);
}

static void set_compiling(gh_listener *listener, gh_peer *peer, bool active) {
    const gh_runtime_hooks *hooks = &listener->runtime->hooks;
    if (peer->is_compiling == active) return;
    peer->is_compiling = active;
    listener->compilers += active ? 1 : -1;
    if (hooks->compiling && listener->compilers == active) hooks->compiling(hooks->context, active);
}

static void note_unassembled(gh_listener *listener, gh_record_reader *reader) {
    const gh_runtime_hooks *hooks = &listener->runtime->hooks;
    const char *name = gh_wire_get_name(reader), *reason = gh_wire_get_name(reader);
    if (name && reason && hooks->unassembled) hooks->unassembled(hooks->context, name, reason);
}

static void log_transfer(gh_listener *listener, gh_record_reader *reader) {
    gh_transfer transfer = gh_wire_get_transfer(reader);
    gh_transfer_list *log = &listener->runtime->transfer_log;
    if (!reader->failed && log->count < MAX_LOGGED_TRANSFERS) GH_PUSH(log, transfer);
}

static void note_end(gh_listener *listener, pid_t process, uint64_t activity) {
    listener->has_queued |= activity >> 1 & 1;
    if (activity & 4) listener->runtime->latest_unbounded = ++listener->runtime->serial;
    if (activity & 1) listener->runtime->latest_possible_race = ++listener->runtime->serial;
    for (size_t i = listener->unfinished.count; i-- > 0;) {
        if (listener->unfinished.items[i] != process) continue;
        listener->unfinished.items[i] = listener->unfinished.items[--listener->unfinished.count];
        return;
    }
}

static void act(gh_listener *listener, gh_peer *peer, gh_record_reader *reader) {
    gh_message_type type = (gh_message_type)gh_wire_get_below(reader, GH_MESSAGE_END + 1);
    if (reader->failed) return;
    switch (type) {
    case GH_MESSAGE_HELLO: greet(listener, peer, reader); break;
    case GH_MESSAGE_REFUSAL:
    case GH_MESSAGE_WARNING: take_text(listener, reader, type == GH_MESSAGE_REFUSAL); break;
    case GH_MESSAGE_REPORT:
    case GH_MESSAGE_LEAK: take_report(listener, peer, reader, type == GH_MESSAGE_LEAK); break;
    case GH_MESSAGE_CANDIDATE: consult_rules(listener, peer, reader); break;
    case GH_MESSAGE_KERNEL: choose_capture(listener, peer, reader); break;
    case GH_MESSAGE_TRANSFER: log_transfer(listener, reader); break;
    case GH_MESSAGE_TRACE: take_event(listener, peer, reader); break;
    case GH_MESSAGE_COMPILING: set_compiling(listener, peer, gh_wire_get_below(reader, 2)); break;
    case GH_MESSAGE_UNASSEMBLED: note_unassembled(listener, reader); break;
    case GH_MESSAGE_UNCHECKED: peer->is_unchecked = gh_wire_get_below(reader, 2); break;
    case GH_MESSAGE_NO_LINES: listener->lacks_host_lines = true; break;
    case GH_MESSAGE_STOP: gh_take_stop(peer->socket, reader, listener->runtime->debugger); break;
    case GH_MESSAGE_END: note_end(listener, peer->process, gh_wire_get_below(reader, 8)); break;
    }
}

bool gh_listener_feed(gh_listener *listener, gh_peer *peer, const void *bytes, size_t size) {
    GH_LOCKED(listener->runtime);
    gh_text *unread = &peer->unread;
    gh_text_add_bytes(unread, bytes, size);
    gh_record_reader frames = {unread->data, unread->data + unread->length, false};
    const char *rest = frames.next;
    bool is_damaged = false;
    for (gh_bytes frame; !is_damaged && !peer->is_foreign && (frame = gh_record_read(&frames), !frames.failed);) {
        gh_record_reader reader = {frame.data, frames.next, false};
        act(listener, peer, &reader);
        is_damaged = reader.failed || reader.next != reader.end;
        rest = frames.next;
    }
    unread->length -= (size_t)(rest - unread->data);
    memmove(unread->data, rest, unread->length + 1);
    if (is_damaged || unread->length > GH_MAX_MESSAGE_BYTES) {
        refuse(listener, gh_fail(GH_UNSUPPORTED,
                                 "a message from the program is damaged or longer than %d MiB; does it "
                                 "write to a descriptor or to memory that is not its own?",
                                 GH_MAX_MESSAGE_BYTES >> 20));
        return false;
    }
    return !peer->is_foreign;
}

void gh_listener_drop(gh_listener *listener, gh_peer *peer) {
    set_compiling(listener, peer, false);
    listener->left_unchecked |= peer->is_unchecked;
    if (peer->socket >= 0) close(peer->socket);
    peer->socket = -1;
    gh_text_free(&peer->unread);
    gh_map_clear(&peer->numbers, free);
}

static bool lacks_kernel_lines(const gh_report *report) {
    return report->has_thread &&
           (!report->file || gh_has_extension(report->file, "ptx") || strstr(report->file, "(as PTX)"));
}

static void advise_on_lines(gh_listener *listener) {
    bool needs_lineinfo = false;
    GH_EACH (merged, &listener->findings) needs_lineinfo |= lacks_kernel_lines((*merged)->report);
    bool needs_debug = listener->lacks_host_lines && (listener->findings.count || listener->result->leaks.count);
    if (needs_lineinfo) gh_warn(listener->runtime, "to see the kernels' lines, build the program with -lineinfo");
    if (needs_debug) gh_warn(listener->runtime, "to see the host's lines, build the program with -g");
}

gh_status gh_listener_finish(gh_listener *listener) {
    GH_LOCKED(listener->runtime);
    advise_on_lines(listener);
    const gh_run_result *result = listener->result;
    bool is_uneventful = !listener->findings.count && !listener->refusals && !listener->stop && !result->was_injected;
    if (result->made_calls && is_uneventful && !listener->has_queued && !listener->unfinished.count) {
        gh_warn(listener->runtime, "%s launched and copied nothing", listener->request->program);
    }
    gh_status failure = gh_first_failure(listener->stop, listener->refusals);
    gh_report_free(listener->interruption);
    GH_EACH (merged, &listener->findings) {
        gh_report *report = (*merged)->report;
        report->occurrences = (*merged)->occurrences;
        if (!failure && gh_kind_loses_device(report->kind)) {
            failure = report;
        } else {
            gh_record_finding(listener->runtime, report);
        }
        free(*merged);
    }
    GH_VEC_FREE(&listener->findings);
    GH_VEC_FREE(&listener->unfinished);
    gh_map_clear(&listener->by_place, NULL);
    return failure;
}
