#include "bindings/cli/worker/chrome_trace.h"

#include <jansson.h>
#include <unistd.h>

#include "runtime/base/memory.h"
#include "runtime/base/text.h"

enum { PID_BITS = 22 }; // Linux's limit

static json_t *text_value(const char *string) {
    gh_text printable = {0};
    gh_text_add_printable(&printable, string, strlen(string));
    json_t *value = json_string(printable.data);
    gh_text_free(&printable);
    return value;
}

static json_t *new_object(const char *phase, const char *category, const char *name, const gh_trace_event *event) {
    return json_pack("{s:s, s:s, s:o, s:i, s:I, s:f}", "ph", phase, "cat", category, "name", text_value(name), "pid",
                     (int)getpid(), "tid", (json_int_t)event->track, "ts", event->seconds * 1e6);
}

static void add_argument(json_t *object, const char *key, const char *value) {
    if (!value) return;
    if (!json_object_get(object, "args")) json_object_set_new(object, "args", json_object());
    json_object_set_new(json_object_get(object, "args"), key, text_value(value));
}

static json_t *track_name(const gh_trace_event *event) {
    json_t *object = new_object("M", "track", "thread_name", event);
    add_argument(object, "name", event->name);
    return object;
}

static json_t *span(const gh_trace_event *event) {
    json_t *object = new_object("X", event->category, event->name, event);
    add_argument(object, "where", event->where);
    add_argument(object, "config", event->config);
    add_argument(object, "buffer", event->buffer);
    json_object_set_new(object, "dur", json_real(event->duration * 1e6));
    return object;
}

static json_t *mark(const gh_trace_event *event) {
    json_t *object = new_object("i", event->category, event->name, event);
    json_object_set_new(object, "s", json_string("p")); // drawn across the whole process
    add_argument(object, "detail", event->detail);
    return object;
}

static json_t *arrow_end(const gh_trace_event *event) {
    bool is_head = event->kind == GH_TRACE_ARROW_HEAD;
    json_t *object = new_object(is_head ? "f" : "s", event->category, event->name, event);
    if (is_head) json_object_set_new(object, "bp", json_string("e")); // it ends at the span around it, not the next
    json_object_set_new(object, "id", json_integer((json_int_t)(event->arrow << PID_BITS | (uint64_t)getpid())));
    return object;
}

char *gh_chrome_trace_event(const gh_trace_event *event) {
    static json_t *(*const writers[])(const gh_trace_event *) = {
        [GH_TRACE_TRACK_NAME] = track_name,
        [GH_TRACE_SPAN] = span,
        [GH_TRACE_MARK] = mark,
        [GH_TRACE_ARROW_TAIL] = arrow_end,
        [GH_TRACE_ARROW_HEAD] = arrow_end,
    };
    json_t *object = writers[event->kind](event);
    char *text = json_dumps(object, JSON_COMPACT);
    if (!text) gh_out_of_host_memory();
    json_decref(object);
    return text;
}
