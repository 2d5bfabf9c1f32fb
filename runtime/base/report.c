#include "runtime/base/report.h"

#include "runtime/base/assert.h"
#include "runtime/base/paths.h"

const char *const gh_kind_names[GH_KIND_COUNT + 1] = {
    [GH_INVALID_ARGUMENT] = "invalid_argument",
    [GH_INVALID_LAUNCH] = "invalid_launch",
    [GH_OUT_OF_MEMORY] = "out_of_memory",
    [GH_COMPILE_ERROR] = "compile_error",
    [GH_BAD_FORMAT] = "bad_format",
    [GH_UNSUPPORTED] = "unsupported",
    [GH_TRANSFER_DISALLOWED] = "transfer_disallowed",
    [GH_CALLBACK_FAILED] = "callback_failed",
    [GH_DEADLOCK] = "deadlock",
    [GH_INJECTED] = "injected",
    [GH_MISMATCH] = "mismatch",
    [GH_LEAK] = "leak",
    [GH_NOT_FOUND] = "not_found",
    [GH_DEVICE_LOST] = "device_lost",
    [GH_INTERRUPTED] = "interrupted",
    [GH_PROGRAM_FAILED] = "program_failed",
    [GH_OOB_WRITE] = "oob_write",
    [GH_OOB_READ] = "oob_read",
    [GH_STREAM_RACE] = "stream_race",
    [GH_USE_AFTER_FREE] = "use_after_free",
    [GH_UNINITIALIZED] = "uninitialized",
    [GH_DATA_RACE] = "data_race",
    [GH_BARRIER_DIVERGENCE] = "barrier_divergence",
    [GH_BAD_WARP_MASK] = "bad_warp_mask",
    [GH_INVALID_OPERATION] = "invalid_operation",
    [GH_INDEX_OVERFLOW] = "index_overflow",
    [GH_ILLEGAL_ADDRESS] = "illegal_address",
    [GH_MISALIGNED] = "misaligned",
    [GH_DEVICE_ASSERT] = "device_assert",
    [GH_TRAP] = "trap",
};

GH_PRINTF(3, 0) static void reword(gh_report *report, bool at_start, const char *format, va_list arguments) {
    gh_text text = {0};
    if (!at_start && report->message) gh_text_add(&text, report->message);
    gh_text_vprintf(&text, format, arguments);
    if (at_start && report->message) gh_text_add(&text, report->message);
    free(report->message);
    report->message = gh_text_take(&text);
}

gh_report *gh_fail(gh_kind kind, const char *format, ...) {
    gh_report *report = GH_NEW(gh_report);
    report->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    reword(report, true, format, arguments);
    va_end(arguments);
    return report;
}

gh_report *gh_report_prefix(gh_report *report, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (report) reword(report, true, format, arguments);
    va_end(arguments);
    return report;
}

gh_report *gh_report_append(gh_report *report, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (report) reword(report, false, format, arguments);
    va_end(arguments);
    return report;
}

gh_status gh_first_failure(gh_status first, gh_status second) {
    if (!first) return second;
    gh_report_free(second);
    return first;
}

static gh_report *copy_one(const gh_report *report) {
    gh_report *copy = GH_NEW(gh_report);
    *copy = *report;
    char **strings[] = {&copy->message, &copy->buffer, &copy->kernel, &copy->file,
                        &copy->quote,   &copy->stream, &copy->config, &copy->unexplained};
    for (size_t i = 0; i < GH_COUNT(strings); i++) *strings[i] = gh_copy_string(*strings[i]);
    copy->other = gh_report_copy(report->other);
    copy->callers = gh_report_copy(report->callers);
    copy->writer = gh_report_copy(report->writer);
    copy->origin = gh_report_copy(report->origin);
    return copy;
}

gh_report *gh_report_copy(const gh_report *report) {
    gh_report *first = NULL;
    for (gh_report **link = &first; report; report = report->next, link = &(*link)->next) *link = copy_one(report);
    return first;
}

static void free_one(gh_report *report) {
    char *strings[] = {report->message, report->buffer, report->kernel, report->file,
                       report->quote,   report->stream, report->config, report->unexplained};
    for (size_t i = 0; i < GH_COUNT(strings); i++) free(strings[i]);
    gh_report_free(report->other);
    gh_report_free(report->callers);
    gh_report_free(report->writer);
    gh_report_free(report->origin);
    free(report);
}

void gh_report_free(gh_report *report) {
    while (report) {
        gh_report *next = report->next;
        free_one(report);
        report = next;
    }
}

static void add_indented(gh_text *out, const char *message) {
    for (const char *newline; (newline = strchr(message, '\n')); message = newline + 1) {
        gh_text_add_bytes(out, message, (size_t)(newline - message));
        if (newline[1]) gh_text_add(out, "\n  ");
    }
    gh_text_add(out, message);
}

static void add_launch(const gh_report *report, gh_text *out) {
    gh_text_printf(out, "\n  kernel %s", report->kernel);
    if (report->config) gh_text_printf(out, ", config \"%s\"", report->config);
    if (report->has_thread) {
        gh_text_printf(out, ", block (%u,%u,%u), thread (%u,%u,%u)", report->block[0], report->block[1],
                       report->block[2], report->thread[0], report->thread[1], report->thread[2]);
    }
    if (report->where) gh_text_printf(out, ", launched at %s", report->where);
}

static void add_source_line(const char *label, const gh_report *place, gh_text *out) {
    gh_text_printf(out, "\n  %s%s:%d", label, gh_path_for_display(place->file), place->line);
    if (place->quote) gh_text_printf(out, "   %s", place->quote);
}

static void add_body(const gh_report *report, gh_text *out) {
    add_indented(out, report->message);
    if (report->stream) return; // its message names both places
    if (report->kernel) add_launch(report, out);
    if (!report->kernel && report->where) gh_text_printf(out, "\n  at %s", report->where);
    // A compiler's message has its place already.
    if (report->file && report->line && report->kind != GH_COMPILE_ERROR) add_source_line("", report, out);
    for (const gh_report *call = report->callers; call; call = call->next) add_source_line("inlined at ", call, out);
    const gh_report *parts[] = {report->other, report->writer, report->origin};
    for (size_t i = 0; i < GH_COUNT(parts); i++) {
        if (!parts[i]) continue;
        gh_text_add(out, "\n  ");
        add_body(parts[i], out);
    }
    if (report->unexplained) gh_text_printf(out, "\n  %s", report->unexplained);
}

void gh_report_describe(const gh_report *report, gh_text *out) {
    GH_ASSERT(report->kind < GH_KIND_COUNT && report->message);
    gh_text raw = {0};
    for (; report; report = report->next) {
        gh_text_printf(&raw, "%s%s: ", raw.length ? "\n" : "", gh_kind_name(report->kind));
        add_body(report, &raw);
        if (report->occurrences > 1) {
            gh_text_printf(&raw, "\n  found %zu times; this is the first", (size_t)report->occurrences);
        }
    }
    gh_text_add_printable(out, raw.data, raw.length);
    gh_text_free(&raw);
}
