// Copies and fills on a program's addresses.
//
// Pageable memory goes through an array, as it goes through a driver's staging buffer, so no operation ever holds a
// pointer to it. When the host waits follows "API synchronization behavior" in the Runtime API's reference. Where that
// leaves a choice, and correct programs rely on what drivers do, the host waits.
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/core/doubts.h"
#include "runtime/core/memory/array.h"
#include "runtime/core/memory/own_kernels.h"
#include "runtime/core/memory/owned.h"
#include "runtime/core/operations/copy.h"
#include "runtime/core/operations/fetch.h"
#include "runtime/core/rules/effects.h"
#include "runtime/core/rules/transfer_guard.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/host_watch.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/wait.h"
#include "runtime/core/storage/addresses.h"
#include "runtime/core/storage/pointees.h"

typedef struct side {
    const char *role; // "the source"
    gh_box_place place;
    gh_memory_kind kind;
    gh_view view; // from its first byte, with a reference; for pageable memory, the packed array once there is one
} side;

static uint64_t row_count(gh_box box) { return box.height * box.depth; }

static uint64_t row_offset(gh_box_place place, gh_box box, uint64_t row) {
    return row / box.height * place.layer_pitch + row % box.height * place.row_pitch;
}

static gh_view row_of(const side *self, gh_box box, uint64_t row) {
    uint64_t offset = self->kind == GH_MEMORY_PLAIN ? row * box.width : row_offset(self->place, box, row);
    return (gh_view){self->view.storage, self->view.offset + offset, box.width, GH_U8, NULL};
}

// From the first byte to past the last; UINT64_MAX if that overflows.
static uint64_t span_of(gh_box_place place, gh_box box) {
    uint64_t layers, rows, span;
    bool overflows = __builtin_mul_overflow(box.depth - 1, place.layer_pitch, &layers) ||
                     __builtin_mul_overflow(box.height - 1, place.row_pitch, &rows) ||
                     __builtin_add_overflow(layers, rows, &span) || __builtin_add_overflow(span, box.width, &span);
    return overflows ? UINT64_MAX : span;
}

static bool is_packed(gh_box_place place, gh_box box) { return span_of(place, box) == box.width * row_count(box); }

static uint8_t *host_pointer(uint64_t address) {
    return (uint8_t *)(uintptr_t)address;
} // NOLINT(performance-no-int-to-ptr)

static _Thread_local const gh_view *lent_arrays;
static _Thread_local size_t lent_count;

void gh_lend_arrays(const gh_view *arrays, size_t count) {
    lent_arrays = arrays;
    lent_count = count;
}

static gh_status refuse(gh_kind kind, const side *self, gh_view view, uint64_t span, const char *reason) {
    gh_report *report = gh_report_access(kind, view.storage->identity, (int64_t)view.offset, span);
    report->space = view.storage->device ? "global" : "host";
    return gh_report_prefix(report, "%s %s: ", self->role, reason);
}

// Of the lent arrays that hold the address, the one that goes furthest decides.
static gh_status check_lent(const side *self, uint64_t span) {
    gh_view rest = {0};
    for (const gh_view *array = lent_arrays; array < lent_arrays + lent_count; array++) {
        uint64_t skipped = self->place.address - (uintptr_t)(array->storage->host + array->offset);
        if (skipped >= gh_view_bytes(*array) || gh_view_bytes(*array) - skipped <= rest.count) continue;
        rest = (gh_view){array->storage, array->offset + skipped, gh_view_bytes(*array) - skipped, GH_U8, NULL};
    }
    return rest.storage && span > rest.count ? refuse(GH_INVALID_ARGUMENT, self, rest, span, "is too small") : NULL;
}

static gh_status check_pageable(const side *self, uint64_t span) {
    uint64_t address = self->place.address, skipped = address % (uint64_t)sysconf(_SC_PAGESIZE);
    if (!address) return gh_fail(GH_INVALID_ARGUMENT, "%s is null", self->role);
    if (self->place.said == GH_ON_DEVICE) {
        return gh_fail(GH_INVALID_ARGUMENT, "%s, 0x%" PRIx64 ", should be device memory, but is in no allocation",
                       self->role, address);
    }
    if (lent_count) GH_RETURN_IF_FAILED(check_lent(self, span));
    // This does nothing to memory that exists, and fails if any does not.
    if (span < INT64_MAX && msync(host_pointer(address - skipped), skipped + span, MS_ASYNC) == 0) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT,
                   "%s, %" PRIu64 " bytes at 0x%" PRIx64 ", is neither in an allocation nor all host memory",
                   self->role, span, address);
}

// Whether the range is what is left of a pool, or holds a whole one. Allocators clear those, and programs save them.
static bool is_pool_wide(const gh_partition *partition, uint64_t begin, uint64_t end) {
    GH_EACH (pool, &partition->pools) {
        if (begin <= pool->begin && gh_part_end(*pool) <= end) return true;
    }
    const gh_part *pool = gh_partition_pool(partition, begin), *next = gh_partition_search(partition, begin);
    bool has_next = next && next < partition->parts.items + partition->parts.count && next->begin < end;
    return pool && end == gh_part_end(*pool) && !has_next;
}

// A row keeps to one suballocation. One that ends exactly where a neighbour does may be meant to move both.
static gh_status check_row(const side *self, gh_storage *storage, uint64_t begin, uint64_t bytes) {
    const gh_partition *partition = storage->partition;
    uint64_t end = begin + bytes;
    const gh_part *holder = gh_partition_find(partition, begin), *last = gh_partition_find(partition, end - 1);
    bool is_live = holder && !holder->identity->freed_at;
    if ((is_live && holder == last) || is_pool_wide(partition, begin, end)) return NULL;
    gh_part meant = holder ? *holder : gh_partition_bound(partition, begin);
    if (!meant.identity) return NULL;
    bool is_freed = holder && !is_live;
    gh_report *report = gh_report_access(is_freed ? GH_USE_AFTER_FREE : GH_INVALID_ARGUMENT, meant.identity,
                                         (int64_t)(begin - meant.begin), bytes);
    gh_report_prefix(report, "%s %s: ", self->role,
                     is_live    ? "is too small"
                     : is_freed ? "has been freed"
                                : "is in no suballocation");
    bool may_be_meant = is_live && last && gh_part_end(*last) == end;
    for (const gh_part *part = holder; may_be_meant && part <= last; part++) may_be_meant = !part->identity->freed_at;
    return may_be_meant ? gh_doubt(storage->runtime, report) : report;
}

static gh_status check_parts(const side *self, gh_view view, gh_box box) {
    if (is_pool_wide(view.storage->partition, view.offset, view.offset + span_of(self->place, box))) return NULL;
    for (uint64_t row = 0; row < row_count(box); row++)
        GH_RETURN_IF_FAILED(check_row(self, view.storage, view.offset + row_offset(self->place, box, row), box.width));
    return NULL;
}

static gh_status open_side(gh_runtime *runtime, side *self, gh_box box) {
    gh_view view = gh_address_lookup(runtime, self->place.address);
    uint64_t span = span_of(self->place, box);
    self->kind = gh_kind_of_storage(view.storage);
    if (!view.storage) {
        // A pointer just past the end still says which allocation was meant.
        gh_view before = gh_address_lookup(runtime, self->place.address - 1);
        if (!before.storage || before.storage->kind == GH_MEMORY_REGISTERED) return check_pageable(self, span);
        view = (gh_view){before.storage, before.offset + 1, 0, GH_U8, NULL};
    }
    if (view.storage->is_freed) return refuse(GH_USE_AFTER_FREE, self, view, span, "has been freed");
    if (span > view.count) return refuse(GH_INVALID_ARGUMENT, self, view, span, "is too small");
    if (self->kind == GH_MEMORY_DEVICE && self->place.said == GH_ON_HOST) {
        return refuse(GH_INVALID_ARGUMENT, self, view, span,
                      "should be host memory, by the direction, but is on a device");
    }
    if (view.storage->partition) GH_RETURN_IF_FAILED(check_parts(self, view, box));
    self->view = gh_view_retain(view);
    return NULL;
}

static bool rows_overlap(const side *to, const side *from, gh_box box) {
    if (!to->view.storage || to->view.storage != from->view.storage) return false;
    for (uint64_t i = 0, j = 0; i < row_count(box) && j < row_count(box);) {
        uint64_t a = row_of(to, box, i).offset, b = row_of(from, box, j).offset;
        if (a < b + box.width && b < a + box.width) return true;
        i += a < b;
        j += a > b;
    }
    return false;
}

static void exchange_rows(const side *self, gh_box box, bool to_array) {
    for (uint64_t row = 0; row < row_count(box); row++) {
        uint8_t *own = host_pointer(self->place.address + row_offset(self->place, box, row));
        uint8_t *staged = self->view.storage->host + row * box.width;
        memcpy(to_array ? staged : own, to_array ? own : staged, box.width);
    }
}

static gh_status stage(gh_runtime *runtime, side *self, gh_box box, bool is_source) {
    if (self->kind != GH_MEMORY_PLAIN) return NULL;
    GH_RETURN_IF_FAILED(gh_array_create_pinned(runtime, GH_U8, box.width * row_count(box), "host memory", &self->view));
    // A copy that a rule drops must leave the destination as it was.
    if (is_source || runtime->rules.count) exchange_rows(self, box, true);
    return NULL;
}

static gh_status enqueue_rows(gh_stream *stream, const side *to, const side *from, gh_box box) {
    gh_view all = from->view;
    all.count = box.width * row_count(box);
    GH_RETURN_IF_FAILED(gh_check_transfer(all, to->view.storage->device, true));
    gh_op *op = NULL;
    bool is_fetch = from->kind == GH_MEMORY_DEVICE && to->kind != GH_MEMORY_DEVICE;
    GH_RETURN_IF_FAILED(
        (is_fetch ? gh_create_fetch : gh_create_copy)(stream, row_of(to, box, 0), row_of(from, box, 0), &op));
    for (uint64_t row = 1; row < row_count(box); row++)
        gh_add_to_copy(op, row_of(to, box, row), row_of(from, box, row));
    gh_view first = row_of(to, box, 0), source = row_of(from, box, 0);
    gh_candidate candidate = {GH_TARGET_COPY, {gh_view_name(first), gh_view_name(source)}, first};
    GH_RETURN_IF_FAILED(gh_enqueue_under_rules(op, &candidate));
    gh_pointees_replace(first, &source);
    return NULL;
}

static bool is_host_only(const side *self) { return self->kind != GH_MEMORY_DEVICE && self->kind != GH_MEMORY_MANAGED; }

static bool host_waits(gh_runtime *runtime, const side *to, const side *from, bool is_async) {
    if (to->kind == GH_MEMORY_PLAIN || (is_host_only(to) && is_host_only(from))) return true;
    if (is_async) return false;
    if (to->kind != GH_MEMORY_DEVICE) return true;
    // From pageable memory the call may return once the bytes are staged. Few programs know, so that is for strict
    // mode.
    return from->kind == GH_MEMORY_PLAIN ? !gh_is_strict(runtime) : from->kind != GH_MEMORY_DEVICE;
}

static gh_status copy(gh_stream *stream, side *to, side *from, gh_box box, bool is_async) {
    gh_runtime *runtime = stream->device->runtime;
    GH_RETURN_IF_FAILED(open_side(runtime, to, box));
    GH_RETURN_IF_FAILED(open_side(runtime, from, box));
    // A copy onto itself changes nothing, and programs that work in place make such copies.
    bool is_idle = to->place.address == from->place.address && span_of(to->place, box) == span_of(from->place, box);
    if (!is_idle && rows_overlap(to, from, box)) {
        return refuse(GH_INVALID_ARGUMENT, to, to->view, span_of(to->place, box), "overlaps the source");
    }
    bool waits = host_waits(runtime, to, from, is_async);
    if (waits) GH_RETURN_IF_FAILED(gh_require_may_wait(runtime));
    if (from->kind == GH_MEMORY_PLAIN && (waits || !is_async)) {
        GH_RETURN_IF_FAILED(gh_wait_for_stream(stream));
        if (to->view.storage) GH_RETURN_IF_FAILED(gh_view_require_live(to->view));
    }
    if (is_idle) return waits ? gh_wait_for_stream(stream) : NULL;
    GH_RETURN_IF_FAILED(stage(runtime, from, box, true));
    GH_RETURN_IF_FAILED(stage(runtime, to, box, false));
    GH_RETURN_IF_FAILED(enqueue_rows(stream, to, from, box));
    if (waits) GH_RETURN_IF_FAILED(gh_wait_for_stream(stream));
    if (to->kind == GH_MEMORY_PLAIN) exchange_rows(to, box, false);
    return NULL;
}

// Rows with no gaps are one row.
static gh_box simplify(gh_box box, gh_box_place to, gh_box_place from) {
    return is_packed(to, box) && is_packed(from, box) ? (gh_box){span_of(to, box), 1, 1} : box;
}

gh_status gh_pointer_copy(gh_stream *stream, gh_box_place to, gh_box_place from, gh_box box, bool is_async) {
    GH_LOCKED(stream->device->runtime);
    GH_RETURN_IF_FAILED(gh_require_device(stream->device->runtime));
    if (!box.width || !box.height || !box.depth) return NULL;
    side target = {.role = "the destination", .place = to}, source = {.role = "the source", .place = from};
    gh_status status = copy(stream, &target, &source, simplify(box, to, from), is_async);
    gh_view_release(&target.view);
    gh_view_release(&source.view);
    return status;
}

typedef struct rows_fill_op {
    gh_op base;
    uint32_t pattern;
    gh_view bytes; // a row of that value, for memory that the stream's kernels cannot reach
} rows_fill_op;

static gh_status run_fill(gh_op *op) {
    const rows_fill_op *self = (rows_fill_op *)op;
    GH_EACH (use, &op->uses) {
        gh_zone range = {gh_buffer_address(use->view), use->view.count, self->pattern * UINT64_C(0x100000001)};
        if (!self->bytes.storage) {
            GH_RETURN_IF_FAILED(gh_fill_range(op->stream, range));
            continue;
        }
        gh_endpoint to = {.device = use->view.storage->device->ordinal, .address = range.address};
        gh_endpoint from = {.host = self->bytes.storage->host};
        GH_RETURN_IF_FAILED(GH_BACKEND(gh_runtime_of(op), copy, op->stream->queue, to, from, range.bytes));
    }
    return NULL;
}

static void destroy_fill(gh_op *op) { gh_view_release(&((rows_fill_op *)op)->bytes); }

static gh_status fill(gh_stream *stream, side *to, uint32_t pattern, gh_box box, bool is_async) {
    static const gh_op_class class = {.action = "fill", .run = run_fill, .destroy = destroy_fill};
    gh_runtime *runtime = stream->device->runtime;
    GH_RETURN_IF_FAILED(open_side(runtime, to, box));
    gh_view bytes = {0}, first = row_of(to, box, 0);
    if (to->kind == GH_MEMORY_DEVICE && first.storage->device != stream->device) {
        GH_RETURN_IF_FAILED(gh_array_create_pinned(runtime, GH_U8, box.width, "fill", &bytes));
        for (uint64_t i = 0; i < box.width; i++) bytes.storage->host[i] = (uint8_t)(pattern >> 8 * (i % 4));
    }
    rows_fill_op *op = gh_op_create(&class, sizeof *op, stream);
    op->pattern = pattern;
    op->bytes = bytes;
    for (uint64_t row = 0; row < row_count(box); row++)
        gh_op_use(&op->base, row_of(to, box, row), GH_USE_WRITES, GH_EXACT);
    gh_watch_storage(first.storage);
    GH_RETURN_IF_FAILED(
        gh_enqueue_under_rules(&op->base, &(gh_candidate){GH_TARGET_FILL, {gh_view_name(first)}, first}));
    gh_pointees_replace(first, NULL);
    return is_async || to->kind == GH_MEMORY_DEVICE ? NULL : gh_wait_for_stream(stream);
}

gh_status gh_pointer_fill(gh_stream *stream, gh_box_place to, uint32_t pattern, gh_box box, bool is_async) {
    GH_LOCKED(stream->device->runtime);
    GH_RETURN_IF_FAILED(gh_require_device(stream->device->runtime));
    if (!box.width || !box.height || !box.depth) return NULL;
    to.said = GH_ON_DEVICE;
    side target = {.role = "the destination", .place = to};
    gh_status status = fill(stream, &target, pattern, simplify(box, to, to), is_async);
    gh_view_release(&target.view);
    return status;
}
