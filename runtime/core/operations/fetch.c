#include "runtime/core/operations/fetch.h"

#include "runtime/core/doubts.h"
#include "runtime/core/memory/buffer.h"
#include "runtime/core/operations/copy.h"
#include "runtime/core/state/findings.h"

// A buffer of structs is known only as bytes, and a shorter gap in one may be padding.
enum { LEAST_GAP_IN_BYTES = 16 };

// The first run of undefined bytes that is no padding; NULL if there is none.
static gh_report *find_undefined(const gh_marks *marks, gh_view from) {
    const gh_identity *identity = from.storage->identity;
    uint64_t element = gh_type_size(identity->type), least = element > 1 ? element : LEAST_GAP_IN_BYTES;
    for (uint64_t first, end = 0; (first = gh_marks_find(marks, end, marks->size, true)) < marks->size;) {
        end = gh_marks_find(marks, first, marks->size, false);
        if (end - first < GH_MIN(least, marks->size)) continue;
        gh_report *report = gh_report_range(GH_UNINITIALIZED, identity, (int64_t)(from.offset + first), end - first);
        report->space = "global";
        gh_report_prefix(report, "a copy to the host has undefined values: ");
        if (marks->origin) gh_report_append(report, "\nundefined values came from %s", marks->origin);
        return report;
    }
    return NULL;
}

static gh_status run_fetch(gh_op *op) {
    gh_runtime *runtime = gh_runtime_of(op);
    gh_report *doubt = NULL;
    gh_status status = NULL;
    for (size_t i = 0; i < op->uses.count && !status; i += 2) {
        gh_view to = op->uses.items[i].view, from = op->uses.items[i + 1].view;
        if (!to.count) continue;
        gh_marks marks = {.size = gh_view_bytes(to)};
        gh_endpoint target = {.host = to.storage->host + to.offset, .marks = &marks};
        gh_endpoint source = {.device = from.storage->device->ordinal, .address = gh_buffer_address(from)};
        status = GH_BACKEND(runtime, copy, op->stream->queue, target, source, marks.size);
        if (!doubt) doubt = find_undefined(&marks, from);
        gh_marks_free(&marks);
    }
    if (doubt) gh_doubt_work(runtime, gh_attribute(doubt, &op->label), op->label.is_strict);
    return status;
}

gh_status gh_create_fetch(gh_stream *stream, gh_view to, gh_view from, gh_op **out) {
    static const gh_op_class class = {.action = "copy", .run = run_fetch};
    return gh_create_copy_of_class(&class, stream, to, from, out);
}
