#include "runtime/emu/memory/heap.h"

#include "runtime/base/map.h"
#include "runtime/base/partition.h"

enum { GRANULE = 16 };

typedef struct block {
    emu_allocation *allocation;
    gh_partition bar; // once it has been freed
    size_t index;     // among the live
} block;

typedef GH_VEC(block *) blocks;

typedef struct emu_heap {
    uint64_t size[EMU_DEVICES], used[EMU_DEVICES];
    gh_map by_address;
    blocks live, freed;
    GH_VEC(gh_identity *) fresh; // of this launch's blocks
    bool has_refused;            // in this launch
} heap;

static heap *heap_of(emu_memory *memory) {
    if (memory->heap) return memory->heap;
    memory->heap = GH_NEW(heap);
    for (int i = 0; i < EMU_DEVICES; i++) memory->heap->size[i] = GH_DEFAULT_HEAP_BYTES;
    return memory->heap;
}

static uint64_t cost_of(uint64_t bytes) { return gh_round_up(GH_MAX(bytes, 1), GRANULE); }

gh_status emu_heap_allocate(emu_memory *memory, int device, uint64_t bytes, const char *where, uint64_t *out_address) {
    heap *self = heap_of(memory);
    *out_address = 0;
    uint64_t room = self->size[device] - self->used[device];
    if (bytes > room || cost_of(bytes) > room) {
        self->has_refused = true;
        return NULL;
    }
    if (self->fresh.count == EMU_MAX_HEAP_CALLS)
        return gh_fail(GH_UNSUPPORTED, "a launch may call malloc at most %d times", EMU_MAX_HEAP_CALLS);
    gh_memory_request request = {.identity = gh_identity_create("heap block", GH_U8, bytes, where)};
    GH_PUSH(&self->fresh, request.identity);
    // A history lists what happens between launches.
    emu_watcher *watcher = memory->watcher;
    memory->watcher = NULL;
    emu_allocation *allocation;
    gh_status status = emu_allocate(memory, device, &request, &allocation);
    memory->watcher = watcher;
    if (status) request.identity->freed_at = where;
    GH_RETURN_IF_FAILED(status);
    block *made = gh_copy_bytes(&(block){.allocation = allocation, .index = self->live.count}, sizeof *made);
    GH_PUSH(&self->live, made);
    self->used[device] += cost_of(bytes);
    *out_address = allocation->address;
    gh_map_set(&self->by_address, out_address, sizeof *out_address, made);
    return NULL;
}

bool emu_heap_free(emu_memory *memory, uint64_t address, const char *where) {
    heap *self = heap_of(memory);
    block *gone = gh_map_get(&self->by_address, &address, sizeof address);
    if (!gone) return false;
    gh_map_remove(&self->by_address, &address, sizeof address);
    GH_ASSERT(self->live.items[gone->index] == gone);
    self->live.items[gone->index] = self->live.items[--self->live.count];
    self->live.items[gone->index]->index = gone->index;
    gh_identity *identity = gone->allocation->identity;
    identity->freed_at = where;
    self->used[gone->allocation->device] -= cost_of(identity->bytes);
    GH_PUSH(&gone->bar.pools, (gh_part){0, gh_identity_retain(identity)});
    gone->allocation->partition = &gone->bar;
    GH_PUSH(&self->freed, gone);
    return true;
}

bool emu_heap_end_launch(emu_memory *memory, const gh_backend *backend) {
    heap *self = memory->heap;
    if (!self) return false;
    bool is_entangled = self->has_refused || self->fresh.count != self->freed.count;
    GH_EACH (identity, &self->fresh) {
        is_entangled |= !(*identity)->freed_at;
        if (!(*identity)->freed_at && backend && backend->allocated) backend->allocated(backend->listener, *identity);
        gh_identity_release(*identity);
    }
    emu_watcher *watcher = memory->watcher;
    memory->watcher = NULL;
    GH_EACH (gone, &self->freed) {
        (*gone)->allocation->partition = NULL;
        emu_release(memory, (*gone)->allocation);
        gh_partition_free(&(*gone)->bar);
        free(*gone);
    }
    memory->watcher = watcher;
    self->fresh.count = self->freed.count = 0;
    self->has_refused = false;
    return is_entangled;
}

void emu_heap_reset(emu_memory *memory, int device, uint64_t bytes) {
    heap *self = heap_of(memory);
    for (size_t i = self->live.count; i-- > 0;) {
        const emu_allocation *allocation = self->live.items[i]->allocation;
        if (allocation->device == device) emu_heap_free(memory, allocation->address, "the device's reset");
    }
    emu_heap_end_launch(memory, NULL);
    self->size[device] = bytes;
}

void emu_heap_destroy(emu_memory *memory) {
    if (!memory->heap) return;
    for (int device = 0; device < EMU_DEVICES; device++) emu_heap_reset(memory, device, 0);
    GH_VEC_FREE(&memory->heap->live);
    GH_VEC_FREE(&memory->heap->freed);
    GH_VEC_FREE(&memory->heap->fresh);
    free(memory->heap);
    memory->heap = NULL;
}
