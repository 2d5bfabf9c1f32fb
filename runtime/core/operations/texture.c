// Texture and surface objects: small buffers that hold a gh_texture. So a destroyed one is a use after free.
#include "runtime/core/checks.h"
#include "runtime/core/memory/buffer.h"
#include "runtime/core/operations/operations.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/storage/addresses.h"
#include "runtime/core/storage/pointees.h"

typedef struct describe_op {
    gh_op base;
    gh_texture texture;
} describe_op;

static gh_status run_describe(gh_op *op) {
    gh_endpoint to = {.device = op->stream->device->ordinal, .address = gh_buffer_address(op->uses.items[0].view)};
    gh_endpoint from = {.host = &((describe_op *)op)->texture};
    return GH_BACKEND(gh_runtime_of(op), copy, op->stream->queue, to, from, sizeof(gh_texture));
}

gh_status gh_texture_create(gh_device *device, const gh_texture *texture, gh_view *out) {
    static const gh_op_class class = {.action = "texture's description", .run = run_describe};
    const char *name = texture->magic == GH_SURFACE_MAGIC ? "surface object" : "texture object";
    GH_LOCKED(device->runtime);
    if (device->runtime->backend->takes_binaries) return gh_fail(GH_UNSUPPORTED, "a %s needs the emulator", name);
    bool own_work = gh_set_own_work(true);
    gh_status status = gh_buffer_alloc(device->default_allocator, GH_U8, sizeof *texture, name, out);
    gh_set_own_work(own_work);
    if (status) return status;
    gh_view texels = gh_address_lookup(device->runtime, texture->texels.address);
    if (texels.storage) gh_pointees_add(*out, texels);
    describe_op *op = gh_op_create(&class, sizeof *op, device->own_stream);
    op->texture = *texture;
    gh_op_use(&op->base, *out, 0, GH_EXACT);
    status = gh_enqueue(&op->base);
    if (status) gh_view_release(out);
    return status;
}

bool gh_texture_is_in_use(gh_view object) {
    const gh_storage *storage = object.storage;
    GH_LOCKED(storage->runtime);
    gh_access_record whole = {.end = storage->identity->bytes, .access = GH_WRITE};
    return storage->held_uses || gh_history_search(&storage->history, &whole, &storage->runtime->order.host).earlier;
}

void gh_texture_destroy(gh_view *object) {
    GH_LOCKED(object->storage->runtime);
    gh_buffer_mark_freed(object->storage);
    gh_flush_pending_frees(object->storage->device);
    gh_view_release(object);
}
