// Reservations: device memory that is allocated and freed again and again at one address.
//
// It keeps its memory while it is vacant, but has `freeing` set, so the race check reports any use as one after a free.
#include "runtime/core/operations/reservation.h"

#include "runtime/core/memory/buffer.h"
#include "runtime/core/memory/owned.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/storage/addresses.h"

static void set_freeing(gh_storage *storage, const gh_op_label *label) {
    free((void *)storage->freeing);
    storage->freeing = label ? gh_copy_bytes(label, sizeof *label) : NULL;
}

static void set_occupied(gh_storage *storage, bool is_occupied) {
    uint64_t *total = &storage->device->reserved_bytes;
    *total = is_occupied ? *total + storage->identity->bytes : *total - storage->identity->bytes;
    storage->is_vacant = !is_occupied;
    storage->identity->freed_at = is_occupied ? NULL : gh_caller_in_full();
}

gh_status gh_reservation_create(const gh_pointer_request *request, gh_view *out) {
    gh_runtime *runtime = gh_allocator_device(request->allocator)->runtime;
    GH_LOCKED(runtime);
    uint64_t address;
    GH_RETURN_IF_FAILED(gh_pointer_alloc(request, &address));
    *out = gh_view_retain(gh_address_lookup(runtime, address));
    gh_storage *storage = out->storage;
    gh_op_label label = gh_new_op_label(runtime, "reservation");
    storage->reservations = 1;
    storage->is_from_stream = storage->is_vacant = true;
    storage->identity->freed_at = "no line: its graph has not been launched yet";
    set_freeing(storage, &label);
    return NULL;
}

void gh_reservation_retain(gh_view reservation) {
    GH_LOCKED(reservation.storage->runtime);
    gh_view_retain(reservation).storage->reservations++;
}

void gh_reservation_release(gh_view reservation) {
    gh_storage *storage = reservation.storage;
    GH_LOCKED(storage->runtime);
    GH_ASSERT(storage->reservations);
    if (!--storage->reservations && !storage->is_vacant) storage->device->reserved_bytes -= storage->identity->bytes;
    if (!storage->reservations && storage->is_vacant && !storage->is_freed) {
        const char *freed_at = storage->identity->freed_at;
        gh_buffer_mark_freed(storage);
        storage->identity->freed_at = freed_at;
        gh_owned_retire(storage);
    }
    gh_view_release(&reservation);
}

// The allocation counts as a write, so the race check finds a use that does not wait for it.
static gh_status run_occupy(gh_op *op) {
    gh_use *use = &op->uses.items[0];
    set_freeing(use->view.storage, NULL);
    use->accesses = GH_USE_WRITES;
    gh_races_check_uses(op);
    return GH_BACKEND(gh_runtime_of(op), poison, op->stream->queue, gh_buffer_address(use->view), use->view.count);
}

static gh_status run_vacate(gh_op *op) {
    gh_storage *storage = op->uses.items[0].view.storage;
    gh_races_check_free(op, storage);
    set_freeing(storage, &op->label);
    return NULL;
}

static gh_status change(gh_stream *stream, gh_storage *storage, const gh_op_class *class) {
    GH_RETURN_IF_FAILED(gh_require_device(storage->runtime));
    gh_op *op = gh_op_create(class, sizeof *op, stream);
    gh_op_use(op, gh_whole_view(storage), 0, GH_EXACT);
    set_occupied(storage, storage->is_vacant);
    return gh_enqueue(op);
}

gh_status gh_reservation_occupy(gh_stream *stream, gh_view reservation) {
    static const gh_op_class class = {.action = "allocation", .run = run_occupy};
    GH_LOCKED(reservation.storage->runtime);
    GH_RETURN_IF_FAILED(gh_view_require_live(reservation));
    if (reservation.storage->is_vacant) return change(stream, reservation.storage, &class);
    return gh_fail(GH_INVALID_ARGUMENT, "the graph's last launch allocated this memory, and nothing has freed it");
}

gh_status gh_reservation_free(gh_storage *storage, gh_stream *stream) {
    static const gh_op_class class = {.action = "free", .run = run_vacate};
    GH_ASSERT(storage->reservations && !storage->is_vacant);
    if (stream) return change(stream, storage, &class);
    set_freeing(storage, NULL);
    gh_races_check_host_free(storage);
    set_occupied(storage, false);
    return NULL;
}

gh_status gh_reservation_vacate(gh_stream *stream, gh_view reservation) {
    GH_LOCKED(reservation.storage->runtime);
    return reservation.storage->is_vacant ? NULL : gh_reservation_free(reservation.storage, stream);
}

uint64_t gh_reserved_bytes(gh_device *device) {
    GH_LOCKED(device->runtime);
    return device->reserved_bytes;
}
