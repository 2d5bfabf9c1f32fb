#include "runtime/core/schedule/races.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"

void gh_publish_moment(gh_runtime *runtime, gh_moment *out) {
    const gh_op *callback = gh_running_callback();
    runtime->order.host_is_published = true;
    gh_moment_assign(out, callback ? &(gh_moment){.slot = GH_NO_SLOT} : &runtime->order.host);
    if (!callback) return;
    gh_moment_join(out, &runtime->order.host);
    gh_moment_join(out, &callback->stream->moment);
}

void gh_order_host_after(gh_runtime *runtime, const gh_moment *moment) { gh_moment_join(&runtime->order.host, moment); }

static const char *or_unknown(const char *where) { return where ? where : "an unknown line"; }

static void add_operation(gh_text *out, const gh_origin *origin) {
    if (origin->kernel) gh_text_printf(out, "kernel %s", origin->kernel);
    if (!origin->kernel) gh_text_printf(out, "the %s", origin->action);
    if (origin->stream) gh_text_printf(out, " on stream \"%s\"", origin->stream);
    gh_text_printf(out, " at %s", or_unknown(origin->where));
}

static char *describe_visit(const gh_visit *visit) {
    static const char *const verbs[] = {[GH_READ] = "read", [GH_WRITE] = "written", [GH_ATOMIC] = "updated atomically"};
    gh_text text = {0};
    gh_text_printf(&text, "%s by ", verbs[visit->access]);
    add_operation(&text, &visit->origin);
    return gh_text_take(&text);
}

static void append_missing_wait(gh_report *report, const gh_origin *first, const gh_origin *second) {
    if (!first->stream) {
        gh_report_append(report, "\nmissing: a sync of stream \"%s\" before %s, or queue its work after that line",
                         second->stream, or_unknown(first->where));
    } else if (!second->stream) {
        gh_report_append(report, "\nmissing: a sync of stream \"%s\" before %s", first->stream,
                         or_unknown(second->where));
    } else {
        gh_report_append(report, "\nmissing: stream \"%s\" must wait for stream \"%s\" before %s", second->stream,
                         first->stream, or_unknown(second->where));
    }
}

static gh_report *place_in_order(gh_report *report, const gh_storage *storage, const gh_origin *origin) {
    report->space = storage->device ? "global" : "host";
    report->stream = gh_copy_string(origin->stream ? origin->stream : "host");
    return gh_attribute(report, origin);
}

// A report on two operations, with `what` and `other_what` saying what each does. It takes those strings.
static gh_report *report_pair(gh_kind kind, const gh_storage *storage, const gh_conflict *conflict,
                              const gh_origin *origin, char *what, const gh_origin *other, char *other_what) {
    gh_report *report =
        gh_report_range(kind, storage->identity, (int64_t)conflict->begin, conflict->end - conflict->begin);
    report->other = place_in_order(gh_fail(kind, "%s", other_what), storage, other);
    gh_report_append(report, "\n%s\n%s, with no order between them", what, other_what);
    free(what);
    free(other_what);
    return place_in_order(report, storage, origin);
}

static void report_race(gh_storage *storage, const gh_visit *visit, const gh_conflict *conflict) {
    // Held work is submitted late; the report follows the order in which the script asked for things.
    bool is_in_order = conflict->earlier->origin.serial < visit->origin.serial;
    const gh_visit *first = is_in_order ? conflict->earlier : visit, *second = is_in_order ? visit : conflict->earlier;
    if (!conflict->is_certain) {
        storage->runtime->latest_doubt = GH_MAX(storage->runtime->latest_doubt, second->origin.serial);
        char *one = describe_visit(first), *another = describe_visit(second);
        gh_warn(storage->runtime, "\"%s\" may be %s and %s with no order; the emulator can tell whether they overlap",
                storage->identity->name, one, another);
        free(one);
        free(another);
        return;
    }
    gh_report *report = report_pair(GH_STREAM_RACE, storage, conflict, &second->origin, describe_visit(second),
                                    &first->origin, describe_visit(first));
    append_missing_wait(report, &first->origin, &second->origin);
    gh_record_finding(storage->runtime, report);
}

static void report_use_after_free(gh_storage *storage, const gh_visit *use, const gh_origin *freeing) {
    gh_text freed = {0};
    gh_text_add(&freed, "freed");
    if (freeing->stream) gh_text_printf(&freed, " on stream \"%s\"", freeing->stream);
    gh_text_printf(&freed, " at %s", or_unknown(freeing->where));
    gh_conflict range = {.begin = use->begin, .end = use->end};
    gh_report *report = report_pair(GH_USE_AFTER_FREE, storage, &range, &use->origin, describe_visit(use), freeing,
                                    gh_text_take(&freed));
    append_missing_wait(report, &use->origin, freeing);
    report->operation = GH_MAX(use->origin.serial, freeing->serial);
    gh_record_finding(storage->runtime, report);
}

void gh_report_late_use(gh_view buffer, const gh_origin *origin) {
    gh_storage *storage = buffer.storage;
    gh_report *report =
        gh_report_range(GH_USE_AFTER_FREE, storage->identity, (int64_t)buffer.offset, gh_view_bytes(buffer));
    gh_text text = {0};
    add_operation(&text, origin);
    gh_report_append(report, "\nused by %s, which was queued after the free and is left out", text.data);
    gh_text_free(&text);
    gh_record_finding(storage->runtime, place_in_order(report, storage, origin));
}

// Work that is held may know less than the host does by now, so history is forgotten only while there is none.
static void forget_settled(gh_storage *storage) {
    gh_runtime *runtime = storage->runtime;
    if (!runtime->held_count) gh_moment_assign(&runtime->order.settled, &runtime->order.host);
    gh_history_forget(&storage->history, &runtime->order.settled);
}

static void check_visit(gh_storage *storage, const gh_visit *visit, const gh_moment *moment, bool remember) {
    if (visit->begin >= visit->end) return;
    if (storage->freeing) {
        report_use_after_free(storage, visit, storage->freeing);
        return;
    }
    forget_settled(storage);
    gh_conflict conflict = gh_history_search(&storage->history, visit, moment);
    if (conflict.earlier) report_race(storage, visit, &conflict);
    if (remember) gh_history_add(&storage->history, visit, moment);
}

void gh_races_check_uses(gh_op *op) {
    GH_EACH (use, &op->uses) {
        gh_visit visit = {.begin = use->view.offset,
                          .end = use->view.offset + gh_view_bytes(use->view),
                          .precision = use->precision,
                          .scalars = op->scalars + use->part,
                          .origin = op->origin};
        // A write conflicts with all that the other two do.
        unsigned accesses = use->accesses & GH_USE_WRITES ? GH_USE_WRITES : use->accesses;
        for (visit.access = GH_READ; visit.access <= GH_ATOMIC; visit.access++) {
            if (accesses >> visit.access & 1) check_visit(use->view.storage, &visit, &op->stream->moment, true);
        }
    }
}

void gh_races_check_touch(gh_op *op, const gh_touch *touch) {
    gh_visit visit = {
        .begin = touch->begin, .end = touch->end, .bits = touch->bits, .access = touch->access, .origin = op->origin};
    if (touch->identity->owner) check_visit(touch->identity->owner, &visit, &op->stream->moment, true);
}

void gh_races_check_script(gh_view array, gh_access access) {
    gh_runtime *runtime = array.storage->runtime;
    gh_order *order = &runtime->order;
    gh_op *callback = gh_running_callback();
    gh_visit visit = {.begin = array.offset, .end = array.offset + gh_view_bytes(array), .access = access};
    if (callback) {
        visit.origin = callback->origin;
        visit.origin.where = gh_caller();
        check_visit(array.storage, &visit, &callback->stream->moment, true);
        return;
    }
    visit.origin = gh_new_origin(runtime, "script");
    order->host.tick += order->host_is_published;
    order->host_is_published = false;
    // Only work that was queued earlier and is still held can race with it later.
    check_visit(array.storage, &visit, &order->host, runtime->held_count > 0);
}

void gh_races_check_free(gh_op *op, gh_storage *storage) {
    gh_visit whole = {.end = storage->identity->bytes, .access = GH_WRITE, .origin = op->origin};
    gh_conflict conflict = gh_history_search(&storage->history, &whole, &op->stream->moment);
    if (conflict.earlier) report_use_after_free(storage, conflict.earlier, &op->origin);
}
