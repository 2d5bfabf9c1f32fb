// Reports, warnings and the device's description, as JSON.
#include "bindings/python/native/client.h"

// NULL for NULL. JSON takes only UTF-8, which a path or a line of source need not be.
static json_t *text_of(const char *string) {
    if (!string) return NULL;
    gh_text text = {0};
    gh_text_add_printable(&text, string, strlen(string));
    json_t *value = json_string(text.data ? text.data : "");
    gh_text_free(&text);
    return value;
}

// Each leaves the key out if there is no value.
static void set(json_t *object, const char *key, json_t *value) {
    if (value) json_object_set_new(object, key, value);
}

static json_t *coordinates(const uint32_t *values) {
    return json_pack("[III]", (json_int_t)values[0], (json_int_t)values[1], (json_int_t)values[2]);
}

static json_t *varying_fields(unsigned varies) {
    static const struct {
        unsigned bit;
        const char *field;
    } fields[] = {{GH_VARIES_OFFSET, "element"},
                  {GH_VARIES_OFFSET, "byte_offset"},
                  {GH_VARIES_BLOCK, "block"},
                  {GH_VARIES_THREAD, "thread"},
                  {GH_VARIES_OTHER, "other"}};
    json_t *list = json_array();
    for (size_t i = 0; i < GH_COUNT(fields); i++) {
        if (varies & fields[i].bit) json_array_append_new(list, json_string(fields[i].field));
    }
    return list;
}

static json_t *convert(const gh_report *report) {
    json_t *object = json_object(), *callers = json_array();
    set(object, "kind", text_of(gh_kind_name(report->kind)));
    set(object, "message", text_of(report->message));
    set(object, "where", text_of(report->where));
    set(object, "buffer", text_of(report->buffer));
    set(object, "space", text_of(report->space));
    set(object, "kernel", text_of(report->kernel));
    set(object, "config", text_of(report->config));
    set(object, "file", text_of(report->file));
    set(object, "count", json_integer((json_int_t)report->count));
    set(object, "varies", varying_fields(report->varies));
    if (report->line) set(object, "line", json_integer(report->line));
    if (report->has_offset) set(object, "byte_offset", json_integer(report->byte_offset));
    if (report->has_offset) set(object, "element", json_integer(report->element));
    if (report->has_thread) set(object, "block", coordinates(report->block));
    if (report->has_thread) set(object, "thread", coordinates(report->thread));
    if (report->other) set(object, "other", convert(report->other));
    for (const gh_report *call = report->callers; call; call = call->next)
        json_array_append_new(callers, json_pack("[o?i]", text_of(call->file), call->line));
    set(object, "callers", callers);
    return object;
}

void gh_client_add_report(gh_python_client *client, gh_report *report) {
    if (!report) return;
    gh_report *next = report->next;
    report->next = NULL;
    gh_text text = {0};
    gh_report_describe(report, &text);
    json_t *object = convert(report);
    set(object, "text", text_of(text.data));
    json_array_append_new(client->reports, object);
    gh_text_free(&text);
    gh_report_free(report);
    gh_client_add_report(client, next);
}

void gh_client_add_message(void *client, const char *message) {
    json_array_append_new(((gh_python_client *)client)->messages, text_of(message));
}

static const char *hand_over(gh_python_client *client, json_t *value) {
    free(client->taken);
    client->taken = json_dumps(value, JSON_COMPACT);
    if (!client->taken) gh_out_of_host_memory();
    json_decref(value);
    return client->taken;
}

const char *gh_python_take_news(gh_python_client *client) {
    json_t *news = json_pack("{s:o,s:o}", "reports", client->reports, "messages", client->messages);
    client->reports = json_array();
    client->messages = json_array();
    return hand_over(client, news);
}

const char *gh_python_describe(gh_python_client *client) {
    const gh_device_info *info = gh_device_describe(gh_runtime_chosen_device(client->runtime));
    return hand_over(client,
                     json_pack("{s:s,s:i,s:i,s:I,s:I,s:I,s:I}", "name", info->name, "major", info->major, "minor",
                               info->minor, "memory_bytes", (json_int_t)info->memory_bytes, "multiprocessors",
                               (json_int_t)info->multiprocessors, "max_threads", (json_int_t)info->max_threads,
                               "max_shared_bytes", (json_int_t)info->max_shared_bytes));
}

const char *gh_python_class_of(const char *kind) {
    for (gh_kind i = 0; i < GH_KIND_COUNT; i++) {
        if (strcmp(kind, gh_kind_name(i)) == 0)
            return i >= GH_ILLEGAL_ADDRESS ? "fault" : i >= GH_OOB_WRITE ? "finding" : "error";
    }
    return NULL;
}
