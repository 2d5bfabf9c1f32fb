#include "runtime/core/program/stops.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "runtime/base/interrupt.h"

enum { MAX_VALUE_DEPTH = 128, POLL_MILLISECONDS = 100 };

static void put_triple(gh_text *record, const uint32_t numbers[3]) {
    for (int axis = 0; axis < 3; axis++) gh_record_add_number(record, numbers[axis]);
}

static uint32_t get_word(gh_record_reader *reader) { return (uint32_t)gh_wire_get_below(reader, UINT64_C(1) << 32); }

static void get_triple(gh_record_reader *reader, uint32_t out[3]) {
    for (int axis = 0; axis < 3; axis++) out[axis] = get_word(reader);
}

static void put_number(gh_text *record, gh_number number) {
    gh_record_add_number(record, number.is_integer);
    gh_record_add_number(record, (uint64_t)number.integer);
}

static gh_number get_number(gh_record_reader *reader) {
    gh_number number = {.is_integer = gh_wire_get_below(reader, 2)};
    number.integer = (int64_t)gh_record_read_number(reader);
    return number;
}

static void put_optional_report(gh_text *record, const gh_report *report) {
    gh_record_add_number(record, report != NULL);
    if (report) gh_wire_put_report(record, report);
}

static gh_report *get_optional_report(gh_record_reader *reader) {
    return gh_wire_get_below(reader, 2) ? gh_wire_get_report(reader) : NULL;
}

void gh_wire_put_plan(gh_text *record, const gh_debug_plan *plan) {
    gh_record_add_number(record, plan->stops_at_findings);
    GH_EACH (point, &plan->points) {
        if (point->address) continue;
        gh_record_add_number(record, point->number);
        gh_record_add_string(record, point->kernel);
        gh_record_add_string(record, point->file);
        put_triple(record, (uint32_t[]){point->line, point->has_block, point->has_thread});
        put_triple(record, point->block);
        put_triple(record, point->thread);
    }
    gh_record_add_number(record, 0);
}

void gh_wire_get_plan(gh_record_reader *reader, gh_debug_plan *out) {
    out->stops_at_findings = gh_wire_get_below(reader, 2);
    out->points.count = 0;
    for (gh_point point = {0}; (point.number = gh_record_read_number(reader));) {
        point.kernel = gh_wire_get_name(reader);
        point.file = gh_wire_get_name(reader);
        point.line = get_word(reader);
        point.has_block = get_word(reader);
        point.has_thread = get_word(reader);
        get_triple(reader, point.block);
        get_triple(reader, point.thread);
        GH_PUSH(&out->points, point);
    }
}

static void put_value(gh_text *record, const gh_value *value) {
    gh_record_add_number(record, value->kind);
    if (value->kind == GH_VALUE_BOOLEAN || value->kind == GH_VALUE_NUMBER) put_number(record, value->number);
    if (value->kind == GH_VALUE_BYTES) gh_record_add(record, value->bytes.data, value->bytes.length);
    if (value->kind == GH_VALUE_TABLE) gh_record_add_number(record, value->items.count);
    GH_EACH (item, &value->items) {
        gh_record_add_string(record, item->name);
        put_value(record, item);
    }
}

static gh_value get_value(gh_record_reader *reader, int depth) {
    gh_value value = {.kind = (gh_value_kind)gh_wire_get_below(reader, GH_VALUE_TABLE + (depth < MAX_VALUE_DEPTH))};
    if (value.kind == GH_VALUE_BOOLEAN || value.kind == GH_VALUE_NUMBER) value.number = get_number(reader);
    if (value.kind == GH_VALUE_BYTES) {
        gh_bytes bytes = gh_record_read(reader);
        gh_text_add_bytes(&value.bytes, bytes.data, bytes.size);
    }
    for (uint64_t left = value.kind == GH_VALUE_TABLE ? gh_record_read_number(reader) : 0; left && !reader->failed;
         left--) {
        char *name = gh_record_read_string(reader);
        gh_value_add(&value, *name ? name : NULL, get_value(reader, depth + 1));
        free(name);
    }
    return value;
}

// The harness gives up if it is interrupted. A program waits for as long as its user takes.
static bool receive(int socket, void *out, size_t size, bool is_patient) {
    for (size_t done = 0; done < size;) {
        if (poll(&(struct pollfd){socket, POLLIN, 0}, 1, POLL_MILLISECONDS) <= 0) {
            if (socket < 0 || (!is_patient && gh_interrupted())) return false;
            continue;
        }
        ssize_t got = read(socket, (char *)out + done, size - done);
        if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) return false;
        if (got > 0) done += (size_t)got;
    }
    return true;
}

// Sends the record, and returns the reply's bytes, to be freed. Without one the reader has failed.
static char *exchange(int socket, gh_text *record, bool is_patient, gh_record_reader *out) {
    uint64_t size = 0;
    bool is_whole =
        gh_wire_send(socket, record) && receive(socket, &size, sizeof size, is_patient) && size <= GH_MAX_MESSAGE_BYTES;
    char *bytes = gh_alloc(is_whole ? size + 1 : 1, 1);
    is_whole = is_whole && receive(socket, bytes, size, is_patient);
    *out = (gh_record_reader){bytes, bytes + (is_whole ? size : 0), !is_whole};
    return bytes;
}

static void answer(const gh_stop *stop, gh_record_reader *reader, gh_text *out) {
    gh_query question = {.kind = (gh_query_kind)gh_wire_get_below(reader, GH_QUERY_KINDS)};
    get_triple(reader, question.block);
    get_triple(reader, question.thread);
    question.level = get_word(reader);
    char *text = gh_record_read_string(reader);
    question.text = text;
    question.number = get_number(reader);
    question.count = gh_record_read_number(reader);
    question.type = (gh_type)gh_wire_get_below(reader, GH_TYPE_COUNT + 1);
    gh_value value = {0};
    gh_status status = reader->failed ? NULL : stop->ask(stop, &question, &value);
    put_optional_report(out, status);
    put_value(out, &value);
    gh_report_free(status);
    gh_value_free(&value);
    free(text);
}

void gh_wire_put_stop(gh_text *record, const gh_stop *stop) {
    gh_record_add_number(record, stop->reason);
    gh_record_add_number(record, stop->launch);
    gh_record_add_number(record, stop->moment);
    gh_record_add_number(record, stop->point);
    put_triple(record, stop->block);
    put_triple(record, stop->thread);
    gh_record_add_string(record, stop->kernel);
    gh_record_add_string(record, stop->where);
    put_optional_report(record, stop->finding);
}

bool gh_relay_stop(int socket, gh_text *record, const gh_stop *stop, gh_debug_plan *plan, gh_status *out_failure) {
    gh_wire_put_stop(record, stop);
    for (;;) {
        gh_record_reader reader;
        char *bytes = exchange(socket, record, true, &reader);
        bool is_question = gh_wire_get_below(&reader, 2);
        if (is_question) {
            answer(stop, &reader, record);
        } else {
            gh_wire_get_plan(&reader, plan);
            *out_failure = get_optional_report(&reader);
        }
        free(bytes);
        if (!is_question || reader.failed) return !reader.failed;
    }
}

static gh_status ask_program(const gh_stop *stop, const gh_query *question, gh_value *out) {
    gh_text record = {0};
    gh_record_add_number(&record, true);
    gh_record_add_number(&record, question->kind);
    put_triple(&record, question->block);
    put_triple(&record, question->thread);
    gh_record_add_number(&record, question->level);
    gh_record_add_string(&record, question->text);
    put_number(&record, question->number);
    gh_record_add_number(&record, question->count);
    gh_record_add_number(&record, question->type);
    gh_record_reader reader;
    char *bytes = exchange(*(const int *)stop->context, &record, false, &reader);
    gh_status status = get_optional_report(&reader);
    *out = get_value(&reader, 0);
    free(bytes);
    if (!reader.failed) return status;
    gh_report_free(status);
    return gh_fail(gh_interrupted() ? GH_INTERRUPTED : GH_PROGRAM_FAILED, "the program no longer answers");
}

void gh_take_stop(int socket, gh_record_reader *reader, gh_debugger *debugger) {
    gh_stop stop = {(gh_stop_reason)gh_wire_get_below(reader, GH_STOP_REASONS), .ask = ask_program, .context = &socket};
    stop.launch = gh_record_read_number(reader);
    stop.moment = gh_record_read_number(reader);
    stop.point = gh_record_read_number(reader);
    get_triple(reader, stop.block);
    get_triple(reader, stop.thread);
    stop.kernel = gh_wire_get_name(reader);
    stop.where = gh_wire_get_name(reader);
    stop.finding = get_optional_report(reader);
    reader->failed |= (stop.reason == GH_AT_FINDING) != (stop.finding != NULL);
    gh_status failure = debugger && !reader->failed ? debugger->stopped(debugger, &stop) : NULL;
    gh_text record = {0};
    gh_record_add_number(&record, false);
    gh_wire_put_plan(&record, debugger ? debugger->plan : &(gh_debug_plan){0});
    put_optional_report(&record, failure);
    gh_wire_send(socket, &record);
    gh_report_free(failure);
    gh_report_free(stop.finding);
}
