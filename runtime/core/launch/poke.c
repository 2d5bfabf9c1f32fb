// A deliberate overrun. It is a real kernel, checked like the scenario's own.
#include "runtime/core/launch/launch.h"
#include "runtime/core/launch/observer.h"
#include "runtime/core/memory/own_kernels.h"
#include "runtime/core/memory/regions.h"
#include "runtime/core/memory/zones.h"
#include "runtime/core/operations/copy.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/storage/slice.h"

typedef struct poke_op {
    gh_op base;
    uint64_t address, size;
    gh_view target; // which the operation uses, if the host must hold it to that
    uint8_t bytes[];
} poke_op;

// Drops the line in the harness's own PTX, so that the report shows the scenario's line.
static void on_finding(void *context, gh_report *report) {
    free(report->file);
    report->file = NULL;
    report->line = 0;
    gh_observer_for(context).finding(context, report);
}

// The harness's own kernels are never rewritten. So the host reports what a rewritten one would, and drops the same
// bytes: those from `out_begin` to `out_end` remain.
static void check_on_host(const poke_op *poke, gh_observed_launch *observed, uint64_t *out_begin, uint64_t *out_end) {
    const gh_slice *slice = poke->target.slice;
    const gh_identity *identity = slice ? slice->identity : poke->target.storage->identity;
    uint64_t offset = poke->address - (slice ? slice->address : poke->target.storage->memory.address);
    *out_begin = (int64_t)offset < 0 ? GH_MIN(-offset, poke->size) : 0;
    uint64_t first = offset + *out_begin, room = first < identity->bytes ? identity->bytes - first : 0;
    *out_end = *out_begin + GH_MIN(poke->size - *out_begin, room);
    uint64_t outside = poke->size - (*out_end - *out_begin);
    if (!outside) return;
    gh_report *report = gh_report_access(GH_OOB_WRITE, identity, (int64_t)(offset + (*out_begin ? 0 : *out_end)), 1);
    report->space = "global";
    report->count = outside;
    report->varies = outside > 1 ? GH_VARIES_OFFSET : 0;
    report->has_thread = true;
    gh_record_finding(gh_runtime_of(&poke->base), gh_annotate(observed, report));
}

static gh_status run_poke(gh_op *op) {
    const poke_op *poke = (poke_op *)op;
    gh_observed_launch observed = {.op = op};
    gh_launch_observer observer = gh_observer_for(&observed);
    observer.finding = on_finding;
    gh_runtime_of(op)->kernels_run++;
    uint64_t begin = 0, end = poke->size;
    if (poke->target.storage) check_on_host(poke, &observed, &begin, &end);
    for (uint64_t done = begin; done < end; done += GH_POKE_BYTES) {
        uint64_t address = poke->address + done, count = GH_MIN(end - done, GH_POKE_BYTES);
        gh_poke_bytes chunk = {0};
        memcpy(chunk.byte, poke->bytes + done, count);
        gh_own_launch launch = {.kernel = GH_OWN_POKE, .arguments = {&address, &count, &chunk}, .observer = &observer};
        GH_RETURN_IF_FAILED(gh_annotate_failure(&observed, gh_launch_own(op->stream, &launch)));
        op->stream->launched = op;
    }
    return gh_zones_check_uses(op);
}

static gh_view part_within_storage(gh_view buffer, int64_t byte_offset, size_t size) {
    int64_t bytes = (int64_t)buffer.storage->identity->bytes, start = (int64_t)buffer.offset;
    int64_t begin = byte_offset < bytes - start ? start + byte_offset : bytes;
    int64_t end = GH_MAX(GH_MIN(begin + (int64_t)size, bytes), 0);
    begin = GH_MAX(begin, 0);
    return (gh_view){buffer.storage, (uint64_t)begin, (uint64_t)(end - begin), GH_U8, NULL};
}

// A poke that may reach a guard page is meant to fault.
static bool is_checked_on_host(const poke_op *poke, gh_view buffer) {
    const gh_runtime *runtime = buffer.storage->runtime;
    const gh_bound *region = runtime->regions ? gh_region_at(runtime, buffer.storage->memory.address) : NULL;
    if (!region || !region->paging || buffer.slice) return region;
    return gh_region_at(runtime, poke->address) == region &&
           gh_region_at(runtime, poke->address + poke->size - 1) == region;
}

gh_status gh_stream_poke(gh_stream *stream, gh_view buffer, int64_t byte_offset, const void *bytes, size_t size) {
    static const gh_op_class class = {.action = "poke", .run = run_poke};
    gh_runtime *runtime = stream->device->runtime;
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    GH_RETURN_IF_FAILED(gh_require_local_buffer(stream, buffer, "what is poked"));
    poke_op *op = gh_op_create(&class, sizeof *op + size, stream);
    op->base.label.kernel = class.action;
    bool skip = false;
    gh_status status = gh_admit_view(buffer, &op->base.label, &skip);
    if (status || skip) {
        gh_op_cancel(&op->base);
        return status;
    }
    op->address = gh_buffer_address(buffer) + (uint64_t)byte_offset;
    op->size = size;
    if (is_checked_on_host(op, buffer))
        op->target = buffer;
    else
        gh_note_slice_use(buffer, &op->base.label);
    memcpy(op->bytes, bytes, size);
    gh_op_use(&op->base, part_within_storage(buffer, byte_offset, size), GH_USE_WRITES, GH_EXACT);
    return gh_enqueue(&op->base);
}
