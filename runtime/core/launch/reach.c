// The memory that a launch can reach: what it keeps alive, whose zones are checked, and what may race.
#include "runtime/core/launch/reach.h"

#include "runtime/core/launch/signals.h"
#include "runtime/core/memory/owned.h"
#include "runtime/core/rules/transfer_guard.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/storage/addresses.h"
#include "runtime/core/storage/slice.h"

static void guard_mapped(gh_reach *reach, gh_view view, uint8_t use) {
    const gh_op_label *label = &reach->op->label;
    // Where the code does not show the accesses, a footprint will.
    if (use & PTX_ESCAPES && gh_has_footprint(view.storage->runtime)) return;
    view.storage->guarded = label->serial;
    if (use & (PTX_READS | PTX_UPDATES)) reach->is_left_out |= !gh_admit_mapped_access(view, GH_READ, label);
    if (use & (PTX_WRITES | PTX_UPDATES)) reach->is_left_out |= !gh_admit_mapped_access(view, GH_WRITE, label);
}

static void mark_read(bool *was_read, const gh_touch *touch) {
    GH_ASSERT(touch->end <= touch->identity->bytes);
    for (uint64_t i = 0; i < touch->end - touch->begin; i++)
        was_read[touch->begin + i] |= !touch->bits || touch->bits[i / 8] >> i % 8 & 1;
}

void gh_reach_touched(const gh_op *op, const gh_touch *touch) {
    gh_storage *storage = touch->identity->owner;
    if (storage && storage->was_read && touch->access != GH_WRITE) mark_read(storage->was_read, touch);
    if (!storage || !gh_is_mapped(storage) || storage->guarded == op->label.serial) return;
    gh_view view = {storage, 0, touch->end - touch->begin, GH_U8, NULL};
    if (!gh_admit_mapped_access(view, touch->access, &op->label)) storage->guarded = op->label.serial;
}

// Any of a program's memory may lead to mapped memory.
static void examine_kernel(gh_reach *reach) {
    if (reach->is_examined || !reach->kernel || !gh_has_mapped_memory(gh_runtime_of(reach->op))) return;
    const ptx_function *function = reach->kernel->declared->function;
    reach->op->talks_to_host = !function || gh_may_signal_host(function);
    reach->is_examined = true;
}

static void add_use(gh_reach *reach, gh_view view, uint8_t use) {
    examine_kernel(reach);
    if (gh_is_mapped(view.storage)) guard_mapped(reach, view, use);
    if (gh_is_mapped(view.storage) && (use & ~PTX_WRITES) && reach->op->talks_to_host) {
        reach->op->is_deferred = !view.storage->runtime->backend->calls->give_up; // the backend runs it at once
    }
    unsigned accesses = (use & PTX_READS ? GH_USE_READS : 0) | (use & PTX_WRITES ? GH_USE_WRITES : 0) |
                        (use & PTX_UPDATES ? GH_USE_UPDATES : 0);
    if (use == PTX_ESCAPES) accesses = GH_USE_WRITES;
    if ((accesses & ~GH_USE_READS) && !reach->first_output.storage) reach->first_output = view;
    gh_op_use(reach->op, view, gh_has_footprint(view.storage->runtime) ? 0 : accesses,
              use & PTX_ESCAPES    ? GH_GUESS
              : view.storage->kind ? GH_SOMEWHERE
                                   : GH_EXTENT);
}

// A table may keep a stale pointer that is never followed. Only exact bounds can tell; elsewhere it counts as followed.
static void add_freed_pointee(gh_reach *reach, gh_view target, uint8_t use) {
    gh_storage *storage = target.storage;
    unsigned exact = GH_CHECK_BOUNDS | GH_CHECK_RACE;
    if (storage->holds_memory) gh_op_use(reach->op, target, 0, GH_EXTENT);
    if (!use || (storage->runtime->backend->checks & exact) == exact) return;
    gh_report_late_use(target, &reach->op->label);
    reach->is_left_out = true;
}

static void add_pointee(gh_reach *reach, const gh_pointee *pointee, gh_view table, uint8_t use) {
    if (pointee->target.storage->is_freed) {
        add_freed_pointee(reach, pointee->target, use);
        return;
    }
    add_use(reach, pointee->target, use);
    if (use) gh_note_slice_use(pointee->target, &reach->op->label);
    // Launches that get different parts of one table from gh_stream_batch_pointers reach different parts of its target.
    if (table.offset > pointee->begin) reach->op->uses.items[reach->op->uses.count - 1].part = table.offset;
}

static void add_pointees(gh_reach *reach, gh_view table, uint8_t use) {
    if (!table.storage->pointees.count) return;
    uint64_t stamp = ++table.storage->runtime->stamp;
    GH_VEC(gh_view) tables = {0};
    GH_PUSH(&tables, table);
    while (tables.count) {
        gh_view next = tables.items[--tables.count];
        GH_EACH (pointee, &next.storage->pointees) {
            gh_storage *target = pointee->target.storage;
            if (pointee->end <= next.offset || pointee->begin >= next.offset + gh_view_bytes(next)) continue;
            add_pointee(reach, pointee, next, use);
            if (target->stamp != stamp && target->pointees.count) GH_PUSH(&tables, gh_whole_view(target));
            target->stamp = stamp;
        }
    }
    GH_VEC_FREE(&tables);
}

void gh_reach_buffer(gh_reach *reach, gh_view view, ptx_use use) {
    if (view.storage->is_freed) {
        gh_report_late_use(view, &reach->op->label);
        reach->is_left_out = true;
        return;
    }
    add_use(reach, view, use.direct);
    if (use.direct && !reach->checks_slices) gh_note_slice_use(view, &reach->op->label);
    add_pointees(reach, view, use.direct & PTX_ESCAPES ? use.indirect | PTX_ESCAPES : use.indirect);
}

void gh_reach_address(gh_reach *reach, uint64_t address, ptx_use use) {
    gh_view view = gh_address_lookup(gh_runtime_of(reach->op), address);
    const gh_storage *storage = view.storage;
    if (storage && storage->is_freed && storage->owned) add_freed_pointee(reach, view, use.is_address ? use.direct : 0);
    if (!storage || storage->is_freed || (!storage->holds_memory && !storage->owner && !storage->owned)) return;
    // An address within a buffer does not say how far the kernel goes from there.
    if (view.offset) use.direct |= PTX_ESCAPES;
    gh_reach_buffer(reach, view, use);
}
