#include "runtime/emu/access/reach.h"

// No number this small can be the distance between two buffers, even in the widest elements.
#define MAX_INDEX (INT64_C(1) << 34)

static uint64_t value_of(const emu_launch *launch, const emu_pointer *root) {
    return *(const uint64_t *)(launch->constants + root->offset);
}

// The host's own addresses can be as small.
static bool is_index(const emu_launch *launch, const emu_pointer *root) {
    uint64_t value = value_of(launch, root);
    return value + MAX_INDEX < 2 * MAX_INDEX && emu_device_address(&launch->machine->memory, value) == value;
}

// NULL unless the root is a pointer into a live buffer, or just outside one.
static emu_allocation *target_of(const emu_launch *launch, const emu_pointer *root) {
    uint64_t address = value_of(launch, root);
    emu_allocation *allocation = emu_whole_at(&launch->machine->memory, address);
    int64_t offset = emu_window_offset(address);
    bool is_near = allocation && offset > -MAX_INDEX && offset < (int64_t)allocation->bytes + MAX_INDEX;
    return is_near && allocation->leaves ? allocation : NULL;
}

void emu_find_uses(emu_launch *launch) {
    const emu_pointers *pointers = &launch->program->pointers;
    launch->untraced_uses = pointers->untraced;
    GH_EACH (root, &pointers->roots) {
        emu_allocation *target = target_of(launch, root);
        if (target) target->uses |= root->uses;
        if (!target && !is_index(launch, root)) launch->untraced_uses |= root->uses;
    }
}

void emu_forget_uses(const emu_launch *launch) {
    GH_EACH (root, &launch->program->pointers.roots) {
        emu_allocation *target = target_of(launch, root);
        if (target) target->uses = 0;
    }
}

bool emu_reduces_apart(const emu_launch *launch) {
    GH_EACH (root, &launch->program->pointers.roots) {
        const emu_allocation *target = root->uses & EMU_REDUCES_THROUGH ? target_of(launch, root) : NULL;
        if (target && emu_uses_of(launch, target) != EMU_REDUCES_THROUGH) return false;
    }
    return !(launch->untraced_uses & EMU_REDUCES_THROUGH);
}

const emu_reach *emu_find_reach(emu_worker *worker, uint64_t address, uint32_t length) {
    const emu_launch *launch = worker->launch;
    const emu_memory *memory = &launch->machine->memory;
    const emu_allocation *window = emu_allocation_at(memory, address);
    const emu_allocation *allocation = window && window->whole ? window->whole : window;
    if (!allocation || !allocation->leaves || window->partition || launch->predecessor ||
        !emu_can_reach(memory, launch->program->image->device, allocation))
        return NULL;
    emu_reach *reach = &worker->reaches[emu_window_of(address) % GH_COUNT(worker->reaches)];
    *reach = (emu_reach){.first = window->address + (window->whole ? (uint64_t)window->lowest : 0),
                         .bytes = window->whole ? (uint64_t)(window->limit - window->lowest) : window->bytes,
                         .origin = window->address,
                         .allocation = allocation,
                         .uses = emu_uses_of(launch, allocation),
                         .is_writable = allocation->space == PTX_GLOBAL};
    return address - reach->first < reach->bytes && address + length - reach->first <= reach->bytes ? reach : NULL;
}
