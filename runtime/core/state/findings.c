#include "runtime/core/state/findings.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/core/state/lock.h"
#include "runtime/core/state/timeline.h"

enum { MAX_FINDINGS = 100000, MAX_WARNINGS = 100 };

static _Thread_local struct {
    void (*take)(void *context);
    void *context;
} taker;

void gh_set_findings_taker(void (*take)(void *context), void *context) {
    taker.take = take;
    taker.context = context;
}

static void (*diverted)(const gh_report *finding);

void gh_divert_findings(void (*send)(const gh_report *finding)) { diverted = send; }

gh_report *gh_report_range(gh_kind kind, const gh_identity *identity, int64_t byte_offset, uint64_t size) {
    gh_report *report = gh_report_access(kind, identity, byte_offset, size);
    uint64_t reach = (uint64_t)(byte_offset - report->byte_offset) + size;
    if (reach > gh_type_size(identity->type)) report->varies = GH_VARIES_OFFSET;
    return report;
}

gh_report *gh_attribute(gh_report *report, const gh_op_label *label) {
    if (!report) return NULL;
    if (label->graph_launch && report->operation != label->serial)
        gh_report_append(report, "\nin the graph launched at %s", label->graph_launch);
    report->operation = label->serial;
    report->is_strict = label->is_strict;
    report->where = label->where;
    if (!report->kernel) report->kernel = gh_copy_string(label->kernel);
    if (!report->config) report->config = gh_copy_string(label->config);
    return report;
}

static bool same_text(const char *a, const char *b) { return a && b ? strcmp(a, b) == 0 : a == b; }

static bool same_place(const gh_report *a, const gh_report *b) {
    if (!a || !b) return a == b;
    return a->where == b->where && a->line == b->line && same_text(a->file, b->file) &&
           same_text(a->kernel, b->kernel) && same_text(a->config, b->config) && same_place(a->other, b->other);
}

// A finding about a call of the Runtime API starts with its name.
static bool same_call(const char *a, const char *b) {
    if (!gh_starts_with(a, "cuda") && !gh_starts_with(b, "cuda")) return true;
    return strncmp(a, b, strcspn(a, ": ") + 1) == 0;
}

// Whether to merge a finding with the last. The core reports two things once for each iteration of a script's loop:
// reads of undefined elements, and stream races.
static bool repeats(const gh_findings *findings, const gh_report *last, const gh_report *finding) {
    bool comes_in_pieces = finding->stream || (finding->kind == GH_UNINITIALIZED && !finding->kernel);
    if (!comes_in_pieces || last->kind != finding->kind || !same_text(last->buffer, finding->buffer)) return false;
    bool spans_no_mark =
        last->operation == finding->operation || GH_MIN(last->operation, finding->operation) >= findings->latest_mark;
    return spans_no_mark && same_place(last, finding) && same_call(last->message, finding->message);
}

unsigned gh_report_differences(const gh_report *a, const gh_report *b) {
    unsigned varies = a->varies | b->varies;
    if (a->byte_offset != b->byte_offset) varies |= GH_VARIES_OFFSET;
    if (memcmp(a->block, b->block, sizeof a->block) != 0) varies |= GH_VARIES_BLOCK;
    if (memcmp(a->thread, b->thread, sizeof a->thread) != 0) varies |= GH_VARIES_THREAD;
    if (!same_text(a->stream, b->stream)) varies |= GH_VARIES_STREAM;
    return a->other && b->other ? varies | gh_report_differences(a->other, b->other) : varies;
}

static void merge(gh_report **last, gh_report *finding) {
    unsigned varies = gh_report_differences(*last, finding);
    uint64_t count = (*last)->count + ((*last)->operation == finding->operation ? 0 : finding->count);
    bool is_lower = finding->byte_offset < (*last)->byte_offset;
    gh_report_free(is_lower ? *last : finding);
    if (is_lower) *last = finding;
    (*last)->count = count;
    (*last)->varies = varies;
}

static void count_overflow(gh_findings *findings, gh_report *finding) {
    if (!findings->overflow) findings->overflow = gh_fail(GH_UNSUPPORTED, "more than %d findings", MAX_FINDINGS);
    findings->overflow->count++;
    gh_report_free(finding);
}

void gh_record_finding(gh_runtime *runtime, gh_report *finding) {
    GH_ASSERT(gh_holds_lock(runtime));
    gh_findings *findings = &runtime->findings;
    gh_report_list *list = &findings->list;
    if (!finding->operation) finding->operation = ++runtime->serial;
    if (!finding->count) finding->count = 1;
    if (runtime->finding_seen) runtime->finding_seen(runtime, finding);
    if (diverted) {
        gh_trace_report(runtime, "finding", finding);
        diverted(finding);
        gh_report_free(finding);
        return;
    }
    if (list->count && repeats(findings, list->items[list->count - 1], finding)) {
        merge(&list->items[list->count - 1], finding);
        return;
    }
    if (list->count >= MAX_FINDINGS && taker.take) taker.take(taker.context);
    if (list->count >= MAX_FINDINGS) {
        count_overflow(findings, finding);
    } else {
        gh_trace_report(runtime, "finding", finding);
        GH_PUSH(list, finding);
    }
}

void gh_keep_failure(gh_runtime *runtime, gh_report *failure) {
    GH_LOCKED(runtime);
    gh_record_finding(runtime, failure);
}

static int by_operation(const void *left, const void *right) {
    const gh_report *a = *(gh_report *const *)left, *b = *(gh_report *const *)right;
    if (a->operation != b->operation) return a->operation < b->operation ? -1 : 1;
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    if (a->line != b->line) return a->line < b->line ? -1 : 1;
    if (a->byte_offset != b->byte_offset) return a->byte_offset < b->byte_offset ? -1 : 1;
    return strcmp(a->message, b->message);
}

gh_report_list gh_take_findings(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_findings *findings = &runtime->findings;
    gh_report_list list = findings->list;
    if (list.count > 1) qsort(list.items, list.count, sizeof(gh_report *), by_operation);
    gh_report *overflow = findings->overflow;
    if (overflow) GH_PUSH(&list, gh_report_append(overflow, "; another %" PRIu64 " were not kept", overflow->count));
    findings->list = (gh_report_list){0};
    findings->overflow = NULL;
    return list;
}

uint64_t gh_operation_mark(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    return runtime->findings.latest_mark = runtime->serial + 1;
}

bool gh_has_held_work(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    return runtime->held_count > 0;
}

gh_activity gh_activity_since(gh_runtime *runtime, uint64_t mark) {
    GH_LOCKED(runtime);
    return (gh_activity){runtime->latest_queued >= mark, runtime->latest_possible_race >= mark,
                         runtime->latest_unbounded >= mark};
}

void gh_report_list_free(gh_report_list *list) {
    GH_EACH (report, list) gh_report_free(*report);
    GH_VEC_FREE(list);
}

void gh_show_message(gh_runtime *runtime, const char *message) {
    gh_text printable = {0};
    gh_text_add_printable(&printable, message, strlen(message));
    if (runtime->hooks.warning) {
        runtime->hooks.warning(runtime->hooks.context, printable.data);
    } else {
        fprintf(stderr, "%s\n", printable.data);
    }
    gh_text_free(&printable);
}

void gh_warn(gh_runtime *runtime, const char *format, ...) {
    GH_ASSERT(gh_holds_lock(runtime));
    gh_findings *findings = &runtime->findings;
    if (findings->warning_count >= MAX_WARNINGS) return;
    gh_text text = {0};
    gh_text_add(&text, "warning: ");
    va_list arguments;
    va_start(arguments, format);
    gh_text_vprintf(&text, format, arguments);
    va_end(arguments);
    if (!gh_map_get(&findings->warnings, text.data, text.length)) {
        gh_map_set(&findings->warnings, text.data, text.length, findings);
        gh_show_message(runtime, text.data);
        if (++findings->warning_count == MAX_WARNINGS)
            gh_show_message(runtime, "further warnings of this test are left out");
    }
    gh_text_free(&text);
}

void gh_device_warn(gh_device *device, const char *message) {
    GH_LOCKED(device->runtime);
    gh_warn(device->runtime, "%s", message);
}

void gh_forget_warnings(gh_runtime *runtime) {
    gh_map_clear(&runtime->findings.warnings, NULL);
    gh_map_clear(&runtime->findings.doubts, NULL);
    runtime->findings.warning_count = 0;
}
