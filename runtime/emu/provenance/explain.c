// The operation that last changed the element's page is run again first. While that gives no certain answer, ever
// longer stretches before it are.
#include "runtime/emu/provenance/explain.h"

#include <math.h>

#include "runtime/base/interrupt.h"
#include "runtime/base/paths.h"
#include "runtime/data/number.h"
#include "runtime/emu/provenance/nonfinite.h"
#include "runtime/emu/provenance/replay.h"

enum { MAX_SECONDS = 15, GROWTH = 4 };

#define RAISE_LIMIT "; gpu.history can keep more"

typedef struct inquiry {
    const emu_machine *machine;
    const gh_question *question;
    emu_replay_plan plan;
    emu_changes changes;          // of the element's pages
    size_t length;                // of the plan's stretch
    bool has_value, is_confirmed; // the second if the history itself has that value
    uint8_t value[8];
    emu_replay_result result;
} inquiry;

static size_t element_size(const inquiry *q) { return gh_type_size(q->question->type); }

static bool can_start_earlier(const inquiry *q) { return q->plan.first->earlier && !q->plan.first->earlier->obstacle; }

// It stops at each checkpoint, since most pages are known there. Returns false if it cannot go further back.
static bool lengthen(inquiry *q) {
    if (!can_start_earlier(q)) return false;
    size_t wanted = q->length * GROWTH;
    do q->plan.first = q->plan.first->earlier;
    while (++q->length < wanted && can_start_earlier(q) && !q->plan.first->follows_checkpoint);
    return true;
}

static gh_status blocked_by(const emu_entry *entry) {
    return gh_fail(GH_UNSUPPORTED, "the %s at %s cannot be run again, since %s",
                   entry->work.action ? entry->work.action : "launch",
                   entry->work.where ? entry->work.where : "an unknown line", entry->obstacle);
}

// Returns a failure if a longer stretch would do no better.
static gh_status run_stretch(inquiry *q) {
    emu_replay_result_free(&q->result);
    q->result = emu_replay(q->machine, &q->plan);
    const emu_entry *failed = q->result.failed;
    if (gh_interrupted()) return gh_fail(GH_INTERRUPTED, "the search was stopped");
    if (q->result.is_out_of_time)
        return gh_fail(GH_UNSUPPORTED, "running the launches again takes over %d seconds", MAX_SECONDS);
    if (failed && failed->obstacle) return blocked_by(failed);
    if (failed || !q->result.has_value || !q->has_value || memcmp(q->result.value, q->value, element_size(q)) == 0)
        return NULL;
    if (q->question->value)
        return gh_fail(GH_UNSUPPORTED, "the buffer did not hold this value when the array was fetched");
    return gh_fail(GH_UNSUPPORTED, "running the launches again gives another value, as a data race can");
}

static gh_status out_of_history(const inquiry *q) {
    const emu_entry *before = q->plan.first ? q->plan.first->earlier : NULL;
    if (before && before->chapter == q->plan.last->chapter) return blocked_by(before);
    return gh_fail(GH_UNSUPPORTED, "it depends on data or work that is no longer kept" RAISE_LIMIT);
}

// On success the result has the writer, if there is one.
static gh_status find_writer(inquiry *q) {
    do {
        GH_RETURN_IF_FAILED(run_stretch(q));
        bool is_whole_story = q->plan.first->era <= q->changes.first;
        // An array's element may have been changed since it was fetched, so something must vouch for it.
        bool is_vouched_for = !q->question->value || q->result.has_value || q->is_confirmed;
        if (!q->result.failed && is_vouched_for && (q->result.writer.entry || is_whole_story)) return NULL;
    } while (lengthen(q));
    return out_of_history(q);
}

static gh_status find_origin(inquiry *q) {
    q->plan.traces_origin = true;
    do {
        GH_RETURN_IF_FAILED(run_stretch(q));
        if (!q->result.failed && q->result.lineage != EMU_EARLIER) return NULL;
    } while (lengthen(q));
    return out_of_history(q);
}

// Wording

// Takes the suspect's place, and the message.
static gh_report *report_on(const inquiry *q, emu_suspect *suspect, char *message) {
    const gh_work *work = &suspect->entry->work;
    gh_report *report = suspect->place ? suspect->place : GH_NEW(gh_report);
    suspect->place = NULL;
    free(report->message);
    report->kind = GH_MISMATCH;
    report->message = message;
    report->where = work->where;
    if (!work->source) return report;
    report->kernel = gh_copy_string(work->kernel);
    report->config = gh_copy_string(work->config);
    q->question->quote(work->source, report);
    return report;
}

static gh_report *report_writer(inquiry *q) {
    const emu_entry *entry = q->result.writer.entry;
    const char *action = entry->work.action ? entry->work.action : "copy";
    if (entry->work.source)
        return report_on(q, &q->result.writer, gh_format("%s was last stored by", q->question->name));
    const char *from = entry->deed == EMU_UPLOADED ? " from the host" : "";
    return report_on(q, &q->result.writer, gh_format("%s was last written by a %s%s", q->question->name, action, from));
}

static gh_status report_origin(inquiry *q, const char *what, gh_report *report) {
    emu_replay_result *result = &q->result;
    const gh_report *place = result->origin.place;
    const char *first_form = result->became_nan.place ? "an infinity" : what;
    char *message;
    switch (result->lineage) {
    case EMU_AROSE: message = gh_format("%s arose in", first_form); break;
    case EMU_MOVED:
        message = gh_format("%s arose from %s, which the optimiser may have moved here from another line, in",
                            first_form, place->message + strlen(EMU_MOVED_TEXT));
        break;
    case EMU_LOADED:
        message = gh_format("%s was already in \"%s\", and was loaded by", first_form, place->buffer);
        break;
    case EMU_UNSET: message = gh_format("%s came from %s, in", first_form, place->message); break;
    case EMU_NO_KERNEL: gh_report_append(report, "\nno kernel made or loaded %s", what); return NULL;
    case EMU_FIRST_SEEN:
        return gh_fail(
            GH_UNSUPPORTED,
            "it is first seen at %s:%d, and got there by an integer or tensor core instruction or as a stored constant",
            gh_path_for_display(place->file), place->line);
    case EMU_CHOSEN:
        return gh_fail(GH_UNSUPPORTED,
                       "%s:%d chose it as a constant, perhaps because it met an earlier NaN or infinity",
                       gh_path_for_display(place->file), place->line);
    default: return gh_fail(GH_UNSUPPORTED, "it was mixed with others that have different origins");
    }
    report->origin = report_on(q, &result->origin, message);
    if (result->became_nan.place)
        report->origin->other = report_on(q, &result->became_nan, gh_format("it became %s in", what));
    return NULL;
}

static void explain_origin(inquiry *q, gh_report *report) {
    const gh_question *question = q->question;
    char *what = gh_format("the %s of %s", isnan(gh_number_load(question->type, q->value).real) ? "NaN" : "infinity",
                           question->name);
    gh_status status = find_origin(q);
    if (!status) status = report_origin(q, what, report);
    if (status) report->unexplained = gh_format("where %s arose is not known: %s", what, status->message);
    gh_report_free(status);
    free(what);
}

// The start

// The element as it was after the operation of `era`, if the history has it. It may straddle two pages.
static bool recall_value(const inquiry *q, uint32_t era, uint8_t *out) {
    for (size_t i = 0; i < element_size(q); i++) {
        int64_t offset = q->plan.offset + (int64_t)i;
        emu_recalled page = emu_history_recall(q->plan.allocation, offset, era + 1);
        if (page.state == EMU_LOST) return false;
        out[i] = page.bytes ? page.bytes[offset % EMU_PAGE_BYTES] : EMU_POISON;
    }
    return true;
}

static emu_changes changes_of_element(const inquiry *q) {
    emu_changes a = emu_history_changes(q->plan.allocation, q->plan.offset);
    emu_changes b = emu_history_changes(q->plan.allocation, q->plan.offset + (int64_t)element_size(q) - 1);
    a.first = a.first && b.first ? GH_MIN(a.first, b.first) : a.first | b.first;
    a.last = GH_MAX(a.last, b.last);
    return a;
}

// Aims the plan at the last operation that may have written the element; at none if none can have.
static gh_status begin(inquiry *q) {
    const gh_question *question = q->question;
    const emu_allocation *allocation = emu_whole_at(&q->machine->memory, question->address);
    if (emu_history_is_busy(q->machine)) return gh_fail(GH_UNSUPPORTED, "a kernel is still running");
    if (!allocation || allocation->host) return gh_fail(GH_UNSUPPORTED, "the host can write this memory unseen");
    q->plan = (emu_replay_plan){.allocation = allocation,
                                .offset = emu_window_offset(question->address),
                                .type = question->type,
                                .deadline = gh_now() + MAX_SECONDS};
    q->changes = changes_of_element(q);
    if (!q->changes.are_recorded) return gh_fail(GH_UNSUPPORTED, "no history is kept of this buffer" RAISE_LIMIT);
    uint32_t era = question->era ? (uint32_t)question->era : UINT32_MAX - 1;
    q->has_value = q->is_confirmed = recall_value(q, era, q->value);
    if (question->value) {
        if (q->has_value && memcmp(q->value, question->value, element_size(q)))
            return gh_fail(GH_UNSUPPORTED, "the array has been changed since it was fetched");
        memcpy(q->value, question->value, element_size(q));
        q->has_value = true;
    }
    if (!q->changes.first || q->changes.first > era) return NULL;
    const emu_entry *last = emu_history_latest(q->machine);
    while (last && last->era > GH_MIN(era, q->changes.last)) last = last->earlier;
    q->plan.first = q->plan.last = last;
    q->length = 1;
    return last ? NULL : out_of_history(q);
}

gh_status emu_explain(gh_backend *backend, const gh_question *question, gh_report *report) {
    inquiry q = {.machine = emu_machine_of(backend), .question = question};
    gh_status status = begin(&q);
    if (!status && q.plan.last) status = find_writer(&q);
    const emu_entry *writer = status ? NULL : q.result.writer.entry;
    if (writer && writer->deed != EMU_POISONED) {
        report->writer = report_writer(&q);
        bool is_hosts = writer->deed == EMU_UPLOADED || (writer->deed == EMU_LAUNCHED && !writer->work.source);
        q.plan.last = writer;
        if (question->wants_origin && !is_hosts && q.has_value && emu_is_nonfinite(question->type, q.value))
            explain_origin(&q, report);
    } else if (!status) {
        const char *since = writer                ? " since it was invalidated"
                            : q.changes.is_preset ? " since its module was loaded"
                                                  : "";
        gh_report_append(report, "\nnothing has written %s%s", question->name, since);
    }
    emu_replay_result_free(&q.result);
    return status;
}
