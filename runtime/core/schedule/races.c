#include "runtime/core/schedule/races.h"

#include "runtime/core/schedule/host_watch.h"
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

void gh_order_host_after(gh_runtime *runtime, const gh_moment *moment) {
    gh_moment_join(&runtime->order.host, moment);
    gh_watch_review(runtime);
}

static void add_operation(gh_text *out, const gh_op_label *label) {
    if (label->kernel) {
        gh_text_printf(out, "kernel %s", label->kernel);
    } else {
        gh_text_printf(out, "the %s", label->action);
    }
    if (label->stream) gh_text_printf(out, " on stream \"%s\"", label->stream);
    gh_text_printf(out, " at %s", gh_where_in_words(label->where));
}

static char *describe_access(const gh_access_record *record) {
    static const char *const verbs[] = {[GH_READ] = "read", [GH_WRITE] = "written", [GH_ATOMIC] = "updated atomically"};
    gh_text text = {0};
    gh_text_printf(&text, "%s by ", verbs[record->access]);
    add_operation(&text, &record->label);
    return gh_text_take(&text);
}

// A graph's branches are not the program's streams, and the lines of its nodes ran long before: only its launch can
// wait.
static void append_missing_graph_wait(gh_report *report, const gh_op_label *first, const gh_op_label *second) {
    gh_text earlier = {0};
    if (first->graph_launch) {
        gh_text_printf(&earlier, "the graph launched at %s", first->graph_launch);
    } else {
        gh_text_printf(&earlier, "stream \"%s\"", first->stream);
    }
    gh_report_append(report, "\nmissing: a wait for %s before %s", earlier.data,
                     gh_where_in_words(second->graph_launch ? second->graph_launch : second->where));
    gh_text_free(&earlier);
}

static void append_missing_wait(gh_report *report, const gh_op_label *first, const gh_op_label *second) {
    if (first->stream && first->graph_launch != second->graph_launch) {
        append_missing_graph_wait(report, first, second);
    } else if (!first->stream) {
        gh_report_append(report, "\nmissing: a sync of stream \"%s\" before %s, or queue its work after that line",
                         second->stream, gh_where_in_words(first->where));
    } else if (!second->stream) {
        gh_report_append(report, "\nmissing: a sync of stream \"%s\" before %s", first->stream,
                         gh_where_in_words(second->where));
    } else {
        gh_report_append(report, "\nmissing: stream \"%s\" must wait for stream \"%s\" before %s", second->stream,
                         first->stream, gh_where_in_words(second->where));
    }
}

static gh_report *place_in_order(gh_report *report, const gh_storage *storage, const gh_op_label *label) {
    report->space = storage->device ? "global" : "host";
    report->stream = gh_copy_string(label->stream ? label->stream : "host");
    return gh_attribute(report, label);
}

// A report on two operations, with `what` and `other_what` saying what each does. It takes those strings.
static gh_report *report_pair(gh_kind kind, const gh_storage *storage, const gh_conflict *conflict,
                              const gh_op_label *label, char *what, const gh_op_label *other, char *other_what) {
    gh_report *report =
        gh_report_range(kind, storage->identity, (int64_t)conflict->begin, conflict->end - conflict->begin);
    report->other = place_in_order(gh_fail(kind, "%s", other_what), storage, other);
    gh_report_append(report, "\n%s\n%s, with no order between them", what, other_what);
    free(what);
    free(other_what);
    return place_in_order(report, storage, label);
}

void gh_report_race(gh_storage *storage, const gh_access_record *record, const gh_conflict *conflict) {
    // Held work is submitted late; the report follows the order in which the script asked for things.
    bool is_in_order = conflict->earlier->label.serial < record->label.serial;
    const gh_access_record *first = is_in_order ? conflict->earlier : record,
                           *second = is_in_order ? record : conflict->earlier;
    if (!conflict->is_certain) {
        storage->runtime->latest_possible_race = GH_MAX(storage->runtime->latest_possible_race, second->label.serial);
        char *one = describe_access(first), *another = describe_access(second);
        gh_warn(storage->runtime, "\"%s\" may be %s and %s with no order; the emulator can tell whether they overlap",
                storage->identity->name, one, another);
        free(one);
        free(another);
        return;
    }
    gh_report *report = report_pair(GH_STREAM_RACE, storage, conflict, &second->label, describe_access(second),
                                    &first->label, describe_access(first));
    append_missing_wait(report, &first->label, &second->label);
    gh_record_finding(storage->runtime, report);
}

static void report_use_after_free(gh_storage *storage, const gh_access_record *use, const gh_op_label *freeing) {
    gh_text freed = {0};
    gh_text_add(&freed, "freed");
    if (freeing->stream) gh_text_printf(&freed, " on stream \"%s\"", freeing->stream);
    gh_text_printf(&freed, " at %s", gh_where_in_words(freeing->where));
    if (use->label.stream == freeing->stream && use->label.serial > freeing->serial) {
        gh_report *report =
            gh_report_range(GH_USE_AFTER_FREE, storage->identity, (int64_t)use->begin, use->end - use->begin);
        char *what = describe_access(use);
        gh_report_append(report, "\n%s, which comes after the free on that stream", what);
        free(what);
        report->other = place_in_order(gh_fail(GH_USE_AFTER_FREE, "%s", freed.data), storage, freeing);
        gh_text_free(&freed);
        gh_record_finding(storage->runtime, place_in_order(report, storage, &use->label));
        return;
    }
    gh_conflict range = {.begin = use->begin, .end = use->end};
    gh_report *report = report_pair(GH_USE_AFTER_FREE, storage, &range, &use->label, describe_access(use), freeing,
                                    gh_text_take(&freed));
    append_missing_wait(report, &use->label, freeing);
    report->operation = GH_MAX(use->label.serial, freeing->serial);
    gh_record_finding(storage->runtime, report);
}

void gh_report_late_use(gh_view buffer, const gh_op_label *label) {
    gh_storage *storage = buffer.storage;
    gh_report *report =
        gh_report_range(GH_USE_AFTER_FREE, storage->identity, (int64_t)buffer.offset, gh_view_bytes(buffer));
    gh_text text = {0};
    add_operation(&text, label);
    gh_report_append(report, "\nused by %s, which was queued after the free and is left out", text.data);
    gh_text_free(&text);
    gh_record_finding(storage->runtime, place_in_order(report, storage, label));
}

// Held work has the host's clock from when it was queued, and may race with accesses that the host has synced with
// since. So `settled` advances only while nothing is held.
static void forget_settled(gh_storage *storage) {
    gh_runtime *runtime = storage->runtime;
    if (!runtime->held_count) gh_moment_assign(&runtime->order.settled, &runtime->order.host);
    gh_history_forget(&storage->history, &runtime->order.settled);
}

static void check_access(gh_storage *storage, const gh_access_record *record, const gh_moment *moment, bool remember) {
    if (record->begin >= record->end) return;
    if (storage->freeing) {
        report_use_after_free(storage, record, storage->freeing);
        return;
    }
    forget_settled(storage);
    gh_conflict conflict = gh_history_search(&storage->history, record, moment);
    if (conflict.earlier) gh_report_race(storage, record, &conflict);
    if (remember) gh_history_add(&storage->history, record, moment);
}

void gh_races_check_uses(gh_op *op) {
    gh_watch_operation(op);
    GH_EACH (use, &op->uses) {
        gh_access_record record = {.begin = use->view.offset,
                                   .end = use->view.offset + gh_view_bytes(use->view),
                                   .precision = use->precision,
                                   .scalars = op->scalars + use->part,
                                   .label = op->label};
        // A write conflicts with all that the other two do.
        unsigned accesses = use->accesses & GH_USE_WRITES ? GH_USE_WRITES : use->accesses;
        for (record.access = GH_READ; record.access <= GH_ATOMIC; record.access++) {
            if (accesses >> record.access & 1) check_access(use->view.storage, &record, &op->stream->moment, true);
        }
    }
}

// Makes the record count from the start of the data, which lies `skew` bytes on. Returns new bits, or NULL.
static uint8_t *remove_skew(gh_access_record *record, uint64_t skew) {
    uint64_t dropped = record->begin < skew ? skew - record->begin : 0;
    record->begin += dropped - skew;
    record->end -= skew;
    if (!record->bits || !dropped) return NULL;
    uint8_t *bits = gh_alloc((record->end - record->begin) / 8 + 1, 1);
    for (uint64_t to = 0, from = dropped; to < record->end - record->begin; to++, from++) {
        bits[to / 8] |= (uint8_t)((record->bits[from / 8] >> from % 8 & 1) << to % 8);
    }
    record->bits = bits;
    return bits;
}

// Drops the stand-ins that nothing can race with any more, or all.
static void sweep_blocks(gh_order *order, bool drops_all) {
    size_t kept = 0;
    GH_EACH (entry, &order->blocks) {
        gh_storage *block = *entry;
        if (!drops_all) forget_settled(block);
        if (!drops_all && !block->identity->freed_at && block->history.sets.count) {
            order->blocks.items[kept++] = block;
            continue;
        }
        gh_map_remove(&order->blocks_by_identity, (const void *)&block->identity, sizeof(gh_identity *));
        gh_history_free(&block->history);
        gh_identity_release(block->identity);
        free(block);
    }
    order->blocks.count = order->blocks_after_sweep = kept;
}

void gh_races_close(gh_runtime *runtime) {
    sweep_blocks(&runtime->order, true);
    GH_VEC_FREE(&runtime->order.blocks);
}

// What keeps the history of a block of a kernel's heap. NULL if it has been freed, and has none.
static gh_storage *stand_in_for(const gh_op *op, gh_identity *identity) {
    gh_runtime *runtime = gh_runtime_of(op);
    gh_order *order = &runtime->order;
    gh_storage *block = gh_map_get(&order->blocks_by_identity, (const void *)&identity, sizeof(gh_identity *));
    if (block || identity->freed_at) return block;
    if (order->blocks.count > 2 * order->blocks_after_sweep) sweep_blocks(order, false);
    block = GH_NEW(gh_storage);
    *block = (gh_storage){.runtime = runtime, .identity = gh_identity_retain(identity), .device = op->stream->device};
    gh_map_set(&order->blocks_by_identity, (const void *)&identity, sizeof(gh_identity *), block);
    GH_PUSH(&order->blocks, block);
    return block;
}

void gh_races_check_touch(gh_op *op, const gh_touch *touch) {
    gh_storage *storage = touch->identity->owner ? touch->identity->owner : stand_in_for(op, touch->identity);
    if (!storage) return;
    gh_access_record record = {.begin = touch->begin,
                               .end = touch->end,
                               .bits = touch->bits,
                               .access = touch->access,
                               .label = op->label,
                               .may_signal_host = op->talks_to_host};
    uint8_t *bits = remove_skew(&record, storage->host ? storage->memory.address % GH_TOUCH_ALIGNMENT : 0);
    gh_watch_storage(storage);
    check_access(storage, &record, &op->stream->moment, true);
    free(bits);
}

void gh_races_check_script(gh_view array, gh_access access) {
    gh_runtime *runtime = array.storage->runtime;
    gh_order *order = &runtime->order;
    gh_op *callback = gh_running_callback();
    gh_access_record record = {.begin = array.offset, .end = array.offset + gh_view_bytes(array), .access = access};
    if (callback) {
        record.label = callback->label;
        record.label.where = gh_caller();
        check_access(array.storage, &record, &callback->stream->moment, true);
        return;
    }
    record.label = gh_new_op_label(runtime, "script");
    order->host.tick += order->host_is_published;
    order->host_is_published = false;
    // Only work that was queued earlier and is still held can race with it later.
    check_access(array.storage, &record, &order->host, runtime->held_count > 0);
}

static void check_free(gh_storage *storage, const gh_op_label *label, const gh_moment *moment) {
    gh_access_record whole = {.end = storage->identity->bytes, .access = GH_WRITE, .label = *label};
    gh_conflict conflict = gh_history_search(&storage->history, &whole, moment);
    if (conflict.earlier) report_use_after_free(storage, conflict.earlier, label);
}

void gh_races_check_free(gh_op *op, gh_storage *storage) { check_free(storage, &op->label, &op->stream->moment); }

void gh_races_check_host_free(gh_storage *storage) {
    gh_op_label label = gh_new_op_label(storage->runtime, "free");
    check_free(storage, &label, &storage->runtime->order.host);
    storage->freeing = gh_copy_bytes(&label, sizeof label);
}
