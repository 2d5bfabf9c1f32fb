#include "runtime/base/identity.h"

#include <inttypes.h>

gh_identity *gh_identity_create(const char *name, gh_type type, uint64_t bytes, const char *allocated_at) {
    gh_identity *identity = GH_NEW(gh_identity);
    atomic_init(&identity->references, 1);
    identity->name = gh_copy_string(name);
    identity->type = type;
    identity->bytes = bytes;
    identity->allocated_at = allocated_at;
    return identity;
}

gh_identity *gh_identity_retain(gh_identity *identity) {
    if (identity) atomic_fetch_add(&identity->references, 1);
    return identity;
}

void gh_identity_release(gh_identity *identity) {
    if (!identity || atomic_fetch_sub(&identity->references, 1) > 1) return;
    free(identity->name);
    free(identity);
}

static const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

static uint64_t shown_bytes(const gh_identity *identity) { return identity->bytes - identity->lead; }

// PTX declares a kernel's arrays as bytes, whatever their type in the source.
static bool is_untyped(const gh_identity *identity) { return identity->type == GH_U8 && !identity->allocated_at; }

// A program's buffer is named by the line that allocated it, without the folder, and then by that line's callers:
// "a.cu:8 < a.cu:13". Returns that second part, which may be empty, or NULL for any other name.
static const char *callers_in_name(const gh_identity *identity) {
    const char *place = identity->allocated_at, *name = identity->name;
    if (!place) return NULL;
    const char *callers = strstr(name, " < ");
    size_t length = callers ? (size_t)(callers - name) : strlen(name), whole = strlen(place);
    if (length > whole || memcmp(place + whole - length, name, length) != 0) return NULL;
    return length == whole || place[whole - length - 1] == '/' ? name + length : NULL;
}

static void describe_by_place(const gh_identity *identity, const char *callers, gh_text *out) {
    uint64_t count = identity->bytes / gh_type_size(identity->type);
    gh_text_printf(out, "the buffer allocated at %s%s (%" PRIu64, identity->allocated_at, callers, count);
    if (identity->type == GH_U8) {
        gh_text_printf(out, " byte%s", plural(count));
    } else {
        gh_text_printf(out, " x %s", gh_type_names[identity->type]);
    }
    if (identity->freed_at) gh_text_printf(out, ", freed at %s", identity->freed_at);
    gh_text_add(out, ")");
}

void gh_identity_describe(const gh_identity *identity, gh_text *out) {
    const char *callers = callers_in_name(identity);
    if (callers) {
        describe_by_place(identity, callers, out);
        return;
    }
    gh_text_printf(out, "\"%s\" (%" PRIu64, identity->name, shown_bytes(identity) / gh_type_size(identity->type));
    if (is_untyped(identity)) {
        gh_text_printf(out, " byte%s", plural(shown_bytes(identity)));
    } else {
        gh_text_printf(out, " x %s", gh_type_names[identity->type]);
    }
    if (identity->allocated_at) gh_text_printf(out, ", allocated at %s", identity->allocated_at);
    if (identity->freed_at) gh_text_printf(out, ", freed at %s", identity->freed_at);
    gh_text_add(out, ")");
}

static uint64_t magnitude(int64_t value) { return value < 0 ? 0 - (uint64_t)value : (uint64_t)value; }

void gh_identity_name_element(const gh_identity *identity, int64_t element, gh_text *out) {
    if (callers_in_name(identity)) {
        gh_text_printf(out, "%s %" PRId64, identity->type == GH_U8 ? "offset" : "element", element);
    } else {
        gh_text_printf(out, "%s %c %" PRIu64, identity->name, element < 0 ? '-' : '+', magnitude(element));
    }
}

static void add_relation(gh_text *out, uint64_t bytes, int64_t offset, uint64_t size) {
    uint64_t distance = magnitude(offset);
    if (offset < 0 && distance == size) {
        gh_text_add(out, "just before the start of");
    } else if (offset < 0) {
        gh_text_printf(out, "%" PRIu64 " byte%s before the start of", distance, plural(distance));
    } else if (distance > bytes) {
        gh_text_printf(out, "%" PRIu64 " byte%s past the end of", distance - bytes, plural(distance - bytes));
    } else if (distance == bytes) {
        gh_text_add(out, "just past the end of");
    } else {
        gh_text_add(out, size > bytes - distance ? "running over the end of" : "in");
    }
}

gh_report *gh_report_access(gh_kind kind, const gh_identity *identity, int64_t byte_offset, uint64_t size) {
    byte_offset -= identity->lead;
    int64_t element_size = (int64_t)gh_type_size(identity->type);
    int64_t excess = (byte_offset % element_size + element_size) % element_size;
    int64_t element = (byte_offset - excess) / element_size;

    gh_text text = {0};
    gh_text_printf(&text, "%" PRIu64 " byte%s at ", size, plural(size));
    gh_identity_name_element(identity, element, &text);
    if (is_untyped(identity) && element) gh_text_printf(&text, " byte%s", plural(magnitude(element)));
    if (excess) gh_text_printf(&text, " (plus %" PRId64 " byte%s)", excess, plural((uint64_t)excess));
    gh_text_add(&text, ", ");
    add_relation(&text, shown_bytes(identity), byte_offset, size);
    gh_text_add(&text, " ");
    gh_identity_describe(identity, &text);

    gh_report *report = GH_NEW(gh_report);
    *report = (gh_report){.kind = kind,
                          .message = gh_text_take(&text),
                          .buffer = gh_copy_string(identity->name),
                          .has_offset = true,
                          .byte_offset = byte_offset - excess,
                          .element = element};
    return report;
}
