// Memory has no types, so a word counts as a pointer if it lies in or near a known allocation. To keep numbers from
// passing for pointers, memory is searched only if the kernel's code may follow a pointer that it loads from there.
#include "runtime/core/launch/snapshot_contents.h"

#include <unistd.h>

#include "runtime/base/interrupt.h"
#include "runtime/core/launch/kernel.h"
#include "runtime/core/memory/array.h"
#include "runtime/core/storage/addresses.h"

enum { WORD = sizeof(uint64_t), NEAR_BYTES = 1 << 16, LOWEST_ADDRESS = 1 << 16, POLL_MICROSECONDS = 20 };

static const ptx_use any_use = {.direct = PTX_ACCESSES | PTX_ESCAPES, .indirect = PTX_ACCESSES | PTX_ESCAPES};

typedef struct search {
    gh_snapshot *snapshot;
    GH_VEC(size_t) changed; // regions whose use has grown
} search;

static gh_runtime *runtime_of(const gh_snapshot *snapshot) { return snapshot->stream->device->runtime; }

static bool locate_exactly(gh_runtime *runtime, uint64_t address, gh_region *out) {
    gh_view view = gh_address_lookup(runtime, address);
    if (!view.storage) return false;
    gh_storage *storage = view.storage;
    int device = storage->device ? storage->device->ordinal : runtime->chosen;
    *out = (gh_region){storage->identity, address - view.offset, device, storage->is_freed};
    return true;
}

// A pointer may lie outside its buffer: just past the end, or wherever a wrong offset has put it.
static bool locate(gh_runtime *runtime, uint64_t address, bool is_certain, gh_region *out) {
    if (address < LOWEST_ADDRESS) return false;
    if (locate_exactly(runtime, address, out) || locate_exactly(runtime, address - 1, out)) return true;
    if (!runtime->backend->calls->locate || !GH_BACKEND(runtime, locate, address, out)) return false;
    return is_certain || address - out->address + NEAR_BYTES <= out->identity->bytes + 2 * (uint64_t)NEAR_BYTES;
}

// A launch that was held runs after the calls that follow it, which may have freed its buffers.
static bool is_freed_by_now(const gh_storage *storage) {
    return storage->is_freed && (!storage->is_freed_in_order || storage->freeing);
}

static const gh_variable *variable_of(const gh_kernel *kernel, const gh_storage *storage) {
    if (!storage || storage->owner != kernel->module) return NULL;
    GH_EACH (image, &kernel->module->images) {
        if ((*image)->index != kernel->declared->image) continue;
        GH_EACH (variable, &(*image)->variables) {
            if (variable->home == storage) return variable;
        }
    }
    return NULL;
}

// Adds the region unless it is known, and returns its number.
static size_t add_region(gh_snapshot *snapshot, gh_saved_region region) {
    uintptr_t known = (uintptr_t)gh_map_get(&snapshot->region_numbers, &region.identity, sizeof(gh_identity *));
    if (known) return known - 1;
    gh_identity_retain(region.identity);
    GH_PUSH(&snapshot->regions, region);
    void *number = (void *)snapshot->regions.count; // NOLINT(performance-no-int-to-ptr)
    gh_map_set(&snapshot->region_numbers, &region.identity, sizeof(gh_identity *), number);
    if (!region.is_slice && !region.is_freed) snapshot->total_bytes += region.identity->bytes;
    return snapshot->regions.count - 1;
}

static size_t add_whole(search *self, gh_region found, ptx_use use) {
    const gh_storage *storage = found.identity->owner;
    const gh_variable *variable = variable_of(self->snapshot->kernel, storage);
    gh_saved_region region = {.identity = storage ? storage->identity : found.identity,
                              .start = {.host = storage ? storage->host : NULL,
                                        .device = found.device,
                                        .address = storage ? storage->memory.address : found.address},
                              .is_freed = storage ? is_freed_by_now(storage) : found.is_freed,
                              .variable = variable ? variable->declared : NULL};
    size_t number = add_region(self->snapshot, region);
    ptx_use *known = &self->snapshot->regions.items[number].use;
    if ((use.direct & ~known->direct) || (use.indirect & ~known->indirect)) GH_PUSH(&self->changed, number);
    known->direct |= use.direct;
    known->indirect |= use.indirect;
    return number;
}

// Notes the word at `offset` if it is a pointer.
static bool follow(search *self, const uint8_t *bytes, uint64_t offset, ptx_use use, gh_relocations *out) {
    uint64_t address;
    memcpy(&address, bytes + offset, WORD);
    gh_region found;
    if (!locate(runtime_of(self->snapshot), address, use.is_address, &found)) return false;
    size_t target = add_whole(self, found, use);
    const gh_storage *storage = found.identity->owner;
    uint64_t start = found.address;
    bool is_through_slice = storage && start != storage->memory.address;
    for (const gh_slice *slice = is_through_slice ? storage->slices : NULL; slice; slice = slice->next) {
        if (slice->address - slice->offset != found.address) continue;
        gh_saved_region part = {
            .identity = slice->identity, .is_slice = true, .whole = target, .offset = slice->offset};
        target = add_region(self->snapshot, part);
        start = slice->address;
    }
    GH_PUSH(out, (gh_relocation){(int64_t)offset, (int64_t)target, (int64_t)(address - start)});
    return true;
}

// A packed struct may have a pointer anywhere, and nothing is known of what the kernel does with that.
static void follow_argument(search *self, size_t index) {
    gh_snapshot *snapshot = self->snapshot;
    const gh_parameter *parameter = &snapshot->kernel->parameters[index];
    bool is_number =
        parameter->form == GH_FORM_FLOAT || (parameter->form == GH_FORM_INTEGER && !parameter->may_be_pointer);
    for (uint32_t at = 0; at + WORD <= parameter->slot.size; at++) {
        ptx_use use = at % WORD ? any_use : gh_kernel_pointer_use(snapshot->kernel, index, at);
        if (is_number && !use.direct) continue;
        use.is_address |= parameter->form == GH_FORM_POINTER;
        // It may be read in pieces, or be a tensor map's.
        if (!use.direct && parameter->form == GH_FORM_BYTES) use.direct = PTX_ACCESSES;
        if (follow(self, snapshot->launch.arguments, parameter->slot.offset + at, use, &snapshot->argument_pointers)) {
            at += WORD - 1;
        }
    }
}

static gh_status await_queue(const gh_snapshot *snapshot) {
    gh_runtime *runtime = runtime_of(snapshot);
    if (!runtime->backend->takes_binaries) return NULL;
    gh_marker *marker;
    GH_RETURN_IF_FAILED(GH_BACKEND(runtime, record, snapshot->stream->queue, false, &marker));
    gh_status status = NULL;
    for (bool reached = false; !(status = GH_BACKEND(runtime, poll, marker, &reached)) && !reached;) {
        if (gh_interrupted()) {
            status = gh_fail(GH_INTERRUPTED, "interrupted");
            break;
        }
        usleep(POLL_MICROSECONDS);
    }
    return gh_first_failure(status, GH_BACKEND(runtime, release_marker, marker));
}

// The addresses of functions mean nothing elsewhere, so a variable that holds some keeps its initial value.
static bool has_contents(const gh_saved_region *region) {
    return !region->is_slice && !region->is_freed && region->identity->bytes &&
           !(region->variable && region->variable->holds_code);
}

static gh_status read_region(const gh_snapshot *snapshot, gh_saved_region *region) {
    if (region->bytes.storage || !has_contents(region)) return NULL;
    gh_runtime *runtime = runtime_of(snapshot);
    uint64_t size = region->identity->bytes;
    GH_RETURN_IF_FAILED(gh_array_create_pinned(runtime, GH_U8, size, "snapshot", &region->bytes));
    if (region->start.host) {
        // No copy goes from host to host in a stream's order, so the work before it must finish first.
        GH_RETURN_IF_FAILED(await_queue(snapshot));
        memcpy(region->bytes.storage->host, region->start.host, size);
        return NULL;
    }
    gh_endpoint host = {.host = region->bytes.storage->host, .marks = &region->bytes.storage->marks};
    GH_RETURN_IF_FAILED(GH_BACKEND(runtime, copy, snapshot->stream->queue, host, region->start, size));
    return await_queue(snapshot);
}

static gh_status check_limits(const gh_snapshot *snapshot) {
    if (snapshot->total_bytes > GH_MAX_SNAPSHOT_BYTES) {
        return gh_fail(GH_UNSUPPORTED, "it reaches more than %d MiB", GH_MAX_SNAPSHOT_BYTES >> 20);
    }
    if (snapshot->regions.count <= GH_MAX_SNAPSHOT_REGIONS) return NULL;
    return gh_fail(GH_UNSUPPORTED, "it reaches more than %d buffers", GH_MAX_SNAPSHOT_REGIONS);
}

static gh_status follow_contents(search *self, size_t number) {
    gh_saved_region *region = &self->snapshot->regions.items[number];
    uint8_t onward = region->use.direct & PTX_ESCAPES ? any_use.indirect : region->use.indirect;
    if (!onward || !has_contents(region)) return NULL;
    GH_RETURN_IF_FAILED(read_region(self->snapshot, region));
    const gh_storage *array = region->bytes.storage;
    gh_relocations pointers = {0};
    for (uint64_t at = 0; at + WORD <= array->identity->bytes; at += WORD) {
        if (gh_marks_find(&array->marks, at, at + WORD, true) < at + WORD) continue;
        follow(self, array->host, at, (ptx_use){.direct = onward, .indirect = onward}, &pointers);
    }
    // The list has grown, and may have moved.
    region = &self->snapshot->regions.items[number];
    GH_VEC_FREE(&region->pointers);
    region->pointers = pointers;
    return NULL;
}

gh_status gh_snapshot_gather(gh_snapshot *snapshot) {
    search self = {.snapshot = snapshot};
    for (size_t i = 0; i < snapshot->kernel->info.parameter_count; i++) follow_argument(&self, i);
    GH_EACH (used, &snapshot->kernel->variables) {
        add_whole(&self, (gh_region){used->variable.home->identity, .device = snapshot->stream->device->ordinal},
                  used->use);
    }
    gh_status status;
    while (!(status = check_limits(snapshot)) && self.changed.count) {
        if ((status = follow_contents(&self, self.changed.items[--self.changed.count]))) break;
    }
    GH_VEC_FREE(&self.changed);
    GH_RETURN_IF_FAILED(status);
    GH_EACH (region, &snapshot->regions) {
        bool can_wait = gh_judges_at_once(runtime_of(snapshot)->backend) && !(region->use.direct & ~PTX_READS);
        if (!can_wait) GH_RETURN_IF_FAILED(read_region(snapshot, region));
    }
    return NULL;
}

gh_status gh_snapshot_read_rest(gh_snapshot *snapshot) {
    GH_EACH (region, &snapshot->regions) GH_RETURN_IF_FAILED(read_region(snapshot, region));
    return NULL;
}

void gh_snapshot_free(gh_snapshot *snapshot) {
    GH_EACH (region, &snapshot->regions) {
        gh_identity_release(region->identity);
        gh_view_release(&region->bytes);
        GH_VEC_FREE(&region->pointers);
    }
    GH_VEC_FREE(&snapshot->regions);
    GH_VEC_FREE(&snapshot->argument_pointers);
    gh_map_clear(&snapshot->region_numbers, NULL);
    gh_report_free(snapshot->failure);
    gh_report_list_free(&snapshot->findings);
    free((void *)snapshot->launch.arguments);
    free(snapshot);
}
