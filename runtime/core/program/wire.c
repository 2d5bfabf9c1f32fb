#include "runtime/core/program/wire.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <sys/socket.h>

enum { MAX_NESTING = 8, MAX_CALLERS = 256 };

uint64_t gh_wire_get_below(gh_record_reader *reader, uint64_t limit) {
    uint64_t number = gh_record_read_number(reader);
    reader->failed |= number >= limit;
    return reader->failed ? 0 : number;
}

static bool get_flag(gh_record_reader *reader) { return gh_wire_get_below(reader, 2); }

static char *get_optional(gh_record_reader *reader) {
    char *text = gh_record_read_string(reader);
    if (*text) return text;
    free(text);
    return NULL;
}

const char *gh_wire_get_name(gh_record_reader *reader) {
    char *text = get_optional(reader);
    const char *name = gh_intern(text);
    free(text);
    return name;
}

// For a value that any bytes are valid for.
static void get_plain(gh_record_reader *reader, void *out, size_t size) {
    gh_bytes bytes = gh_record_read(reader);
    reader->failed |= bytes.size != size;
    if (!reader->failed) memcpy(out, bytes.data, size);
}

static double get_real(gh_record_reader *reader) {
    double value = 0;
    get_plain(reader, &value, sizeof value);
    reader->failed |= !(fabs(value) < 1e15);
    return reader->failed ? 0 : value;
}

static void put_numbers(gh_text *record, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) gh_record_add_number(record, numbers[i]);
}

static void put_strings(gh_text *record, const char *const *strings, size_t count) {
    for (size_t i = 0; i < count; i++) gh_record_add_string(record, strings[i]);
}

#define PUT_NUMBERS(record, ...) \
    put_numbers(record, (const uint64_t[]){__VA_ARGS__}, GH_COUNT(((const uint64_t[]){__VA_ARGS__})))
#define PUT_STRINGS(record, ...) \
    put_strings(record, (const char *const[]){__VA_ARGS__}, GH_COUNT(((const char *const[]){__VA_ARGS__})))

void gh_wire_put_settings(gh_text *record, const gh_guest_settings *settings) {
    gh_record_add(record, &settings->defaults.emu, sizeof settings->defaults.emu);
    PUT_STRINGS(record, settings->defaults.capture_folder, settings->defaults.coverage_folder);
    PUT_NUMBERS(record, settings->captures_clean, settings->is_emulated, settings->is_strict, settings->is_traced,
                settings->lists_leaks, (uint64_t)settings->ordinal, settings->seed, settings->targets,
                settings->rewrites);
    for (int i = 0; i < GH_DIRECTIONS; i++) gh_record_add_number(record, settings->guard.levels[i]);
}

gh_guest_settings gh_wire_get_settings(gh_record_reader *reader) {
    gh_guest_settings settings = {0};
    get_plain(reader, &settings.defaults.emu, sizeof settings.defaults.emu);
    settings.defaults.capture_folder = gh_wire_get_name(reader);
    settings.defaults.coverage_folder = gh_wire_get_name(reader);
    settings.captures_clean = get_flag(reader);
    settings.is_emulated = get_flag(reader);
    settings.is_strict = get_flag(reader);
    settings.is_traced = get_flag(reader);
    settings.lists_leaks = get_flag(reader);
    settings.ordinal = (int)gh_wire_get_below(reader, INT_MAX);
    settings.seed = gh_record_read_number(reader);
    settings.targets = (unsigned)gh_wire_get_below(reader, UINT_MAX);
    settings.rewrites = (unsigned)gh_wire_get_below(reader, UINT_MAX);
    for (int i = 0; i < GH_DIRECTIONS; i++) {
        settings.guard.levels[i] = (gh_transfer_level)gh_wire_get_below(reader, GH_LEVEL_DISALLOW_EXPLICIT + 1);
    }
    return settings;
}

static void put_report(gh_text *record, const gh_report *report, int depth) {
    PUT_STRINGS(record, report->message, report->where, report->space, report->buffer, report->kernel, report->file,
                report->quote, report->stream, report->config);
    PUT_NUMBERS(record, report->kind, report->has_offset, (uint64_t)report->byte_offset, (uint64_t)report->element,
                (uint64_t)report->line, report->has_thread, report->count, report->varies, report->operation,
                report->is_strict, report->injected);
    gh_record_add(record, report->block, sizeof report->block);
    gh_record_add(record, report->thread, sizeof report->thread);
    size_t count = 0;
    for (const gh_report *call = report->callers; call && count < MAX_CALLERS; call = call->next, count++) {
        PUT_NUMBERS(record, true, (uint64_t)call->line);
        PUT_STRINGS(record, call->file, call->quote);
    }
    bool has_other = report->other && depth < MAX_NESTING;
    PUT_NUMBERS(record, false, has_other);
    if (has_other) put_report(record, report->other, depth + 1);
}

void gh_wire_put_report(gh_text *record, const gh_report *report) { put_report(record, report, 0); }

static gh_report *get_callers(gh_record_reader *reader) {
    gh_report *first = NULL, **link = &first;
    for (size_t count = 0; gh_wire_get_below(reader, count < MAX_CALLERS ? 2 : 1); count++, link = &(*link)->next) {
        *link = GH_NEW(gh_report);
        (*link)->line = (int)gh_wire_get_below(reader, (uint64_t)INT_MAX + 1);
        (*link)->file = gh_record_read_string(reader);
        (*link)->quote = get_optional(reader);
    }
    return first;
}

static gh_report *get_report(gh_record_reader *reader, int depth) {
    gh_report *report = GH_NEW(gh_report);
    report->message = gh_record_read_string(reader);
    report->where = gh_wire_get_name(reader);
    report->space = gh_wire_get_name(reader);
    char **strings[] = {&report->buffer, &report->kernel, &report->file,
                        &report->quote,  &report->stream, &report->config};
    for (size_t i = 0; i < GH_COUNT(strings); i++) *strings[i] = get_optional(reader);
    report->kind = (gh_kind)gh_wire_get_below(reader, GH_KIND_COUNT);
    report->has_offset = get_flag(reader);
    report->byte_offset = (int64_t)gh_record_read_number(reader);
    report->element = (int64_t)gh_record_read_number(reader);
    report->line = (int)gh_wire_get_below(reader, (uint64_t)INT_MAX + 1);
    report->has_thread = get_flag(reader);
    report->count = gh_record_read_number(reader);
    report->varies = (unsigned)gh_wire_get_below(reader, UINT_MAX);
    report->operation = gh_record_read_number(reader);
    report->is_strict = get_flag(reader);
    report->injected = get_flag(reader);
    get_plain(reader, report->block, sizeof report->block);
    get_plain(reader, report->thread, sizeof report->thread);
    report->callers = get_callers(reader);
    if (gh_wire_get_below(reader, depth < MAX_NESTING ? 2 : 1)) report->other = get_report(reader, depth + 1);
    return report;
}

gh_report *gh_wire_get_report(gh_record_reader *reader) { return get_report(reader, 0); }

void gh_wire_put_candidate(gh_text *record, const gh_candidate *candidate) {
    PUT_NUMBERS(record, candidate->target, candidate->destination.count != 0);
    PUT_STRINGS(record, candidate->names[0], candidate->names[1]);
}

gh_candidate gh_wire_get_candidate(gh_record_reader *reader) {
    gh_candidate candidate = {.target = (gh_target)gh_wire_get_below(reader, GH_TARGET_SYNC + 1)};
    candidate.destination.count = get_flag(reader);
    const char *name = gh_wire_get_name(reader);
    candidate.names[0] = name ? name : "";
    candidate.names[1] = gh_wire_get_name(reader);
    return candidate;
}

void gh_wire_put_injection(gh_text *record, const gh_injection *injection) {
    const gh_rule_options *rule = injection->rule;
    gh_record_add_number(record, rule != NULL);
    if (!rule) return;
    PUT_NUMBERS(record, rule->effect, (uint64_t)rule->byte_offset, (uint64_t)rule->bit + 1, injection->random);
    gh_record_add(record, &rule->milliseconds, sizeof rule->milliseconds);
    gh_record_add_string(record, injection->where);
}

gh_injection gh_wire_get_injection(gh_record_reader *reader, gh_rule_options *rule) {
    gh_injection injection = {0};
    if (!get_flag(reader)) return injection;
    injection.rule = rule;
    rule->effect = (gh_effect)gh_wire_get_below(reader, GH_EFFECT_TRAP + 1);
    rule->byte_offset = (int64_t)gh_record_read_number(reader);
    rule->bit = (int)gh_wire_get_below(reader, CHAR_BIT + 1) - 1;
    injection.random = gh_record_read_number(reader);
    rule->milliseconds = get_real(reader);
    injection.where = gh_wire_get_name(reader);
    return injection;
}

void gh_wire_put_transfer(gh_text *record, const gh_transfer *transfer) {
    PUT_NUMBERS(record, transfer->direction, transfer->is_explicit, transfer->bytes);
    gh_record_add_string(record, transfer->where);
}

gh_transfer gh_wire_get_transfer(gh_record_reader *reader) {
    gh_transfer transfer = {.direction = (gh_direction)gh_wire_get_below(reader, GH_DIRECTIONS)};
    transfer.is_explicit = get_flag(reader);
    transfer.bytes = gh_record_read_number(reader);
    transfer.where = gh_wire_get_name(reader);
    return transfer;
}

void gh_wire_put_event(gh_text *record, const gh_trace_event *event) {
    PUT_NUMBERS(record, event->kind, event->track, event->arrow);
    gh_record_add(record, &event->seconds, sizeof event->seconds);
    gh_record_add(record, &event->duration, sizeof event->duration);
    PUT_STRINGS(record, event->category, event->name, event->where, event->config, event->buffer, event->detail);
}

gh_trace_event gh_wire_get_event(gh_record_reader *reader) {
    gh_trace_event event = {.kind = (gh_trace_kind)gh_wire_get_below(reader, GH_TRACE_ARROW_HEAD + 1)};
    event.track = gh_record_read_number(reader);
    event.arrow = gh_record_read_number(reader);
    event.seconds = get_real(reader);
    event.duration = get_real(reader);
    const char **names[] = {&event.category, &event.name, &event.where, &event.config, &event.buffer, &event.detail};
    for (size_t i = 0; i < GH_COUNT(names); i++) *names[i] = gh_wire_get_name(reader);
    // The writer of traces takes a category for plain text.
    if (!event.category || event.category[strspn(event.category, "abcdefghijklmnopqrstuvwxyz_ ")]) {
        event.category = "program";
    }
    if (!event.name) event.name = "";
    return event;
}

bool gh_wire_send(int socket, gh_text *record) {
    gh_text frame = {0};
    gh_record_add(&frame, record->data, record->length);
    size_t done = 0;
    while (done < frame.length) {
        ssize_t sent = send(socket, frame.data + done, frame.length - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) break;
        if (sent > 0) done += (size_t)sent;
    }
    bool is_whole = done == frame.length;
    gh_text_free(&frame);
    gh_text_free(record);
    return is_whole;
}
