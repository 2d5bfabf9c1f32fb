#include "runtime/emu/provenance/scratch.h"
#include "runtime/emu/memory/copy.h"

// A scratch allocation's `watched`.
typedef struct twin {
    const emu_allocation *original;
    bool is_recalled[]; // by page; one that is poisoned later must not be recalled again
} twin;

static uint32_t place_in_page(int64_t offset) { return (uint32_t)(offset & (EMU_PAGE_BYTES - 1)); }

static void set_marks(emu_page *page, uint32_t at, uint32_t length, emu_mark mark) {
    emu_mark marks[EMU_PAGE_BYTES];
    emu_set_marks(marks, length, mark);
    emu_page_mark(page, at, length, marks);
}

void emu_scratch_mark_nonfinite(const emu_scratch *scratch, const emu_allocation *allocation, int64_t offset,
                                uint32_t length, emu_mark mark) {
    gh_type type = gh_type_is_float(allocation->identity->type) ? allocation->identity->type : scratch->raw_type;
    emu_page *page = emu_page_at(allocation, offset);
    uint32_t size = (uint32_t)gh_type_size(type), start = place_in_page(offset);
    for (uint32_t at = start - start % size; at < start + length && at + size <= page->marked; at += size) {
        bool is_marked = page->marks && emu_count_undefined(page->marks + at, size);
        if (!is_marked && emu_is_nonfinite(type, page->bytes + at)) set_marks(page, at, size, mark);
    }
}

// Gives some bytes of a page what it held then. Its non-finite elements get `mark`.
static void restore(emu_scratch *scratch, const emu_allocation *allocation, int64_t offset, uint32_t length,
                    const uint8_t *bytes, emu_mark mark) {
    emu_page *page = emu_page_at(allocation, offset);
    uint32_t at = place_in_page(offset);
    if (!bytes) {
        scratch->has_lost_data = true;
        memset(page->bytes + at, 0, length);
        set_marks(page, at, length, EMU_LOST_DATA);
        return;
    }
    memcpy(page->bytes + at, bytes, length);
    emu_page_mark(page, at, length, NULL);
    if (scratch->marks_nonfinite) emu_scratch_mark_nonfinite(scratch, allocation, offset, length, mark);
}

static void recall_page(emu_watcher *self, const emu_allocation *allocation, int64_t offset, GH_UNUSED emu_page *page) {
    emu_scratch *scratch = (emu_scratch *)self;
    twin *known = allocation->watched;
    if (!known || known->is_recalled[emu_page_number(allocation, offset)]) return;
    known->is_recalled[emu_page_number(allocation, offset)] = true;
    emu_recalled then = emu_history_recall(known->original, offset, scratch->era);
    if (then.state == EMU_BLANK) return;
    uint32_t first = emu_history_changes(known->original, offset).first;
    bool is_initial = !first || first >= scratch->era; // as a variable starts
    restore(scratch, allocation, offset - place_in_page(offset),
            GH_MIN(emu_page_length(allocation, offset), emu_page_length(known->original, offset)), then.bytes,
            is_initial ? EMU_UNWRITTEN : EMU_AROSE_EARLIER);
}

static void forget_twin(GH_UNUSED emu_watcher *self, emu_allocation *allocation) {
    free(allocation->watched);
    allocation->watched = NULL;
}

// Makes the next allocation or slice take the window of `address`.
static void aim_at(emu_memory *memory, uint64_t address) {
    bool is_paged = emu_window_of(address) >= EMU_FIRST_PAGED_WINDOW;
    memory->windows_used[is_paged] =
        emu_window_of(address) - (is_paged ? EMU_FIRST_PAGED_WINDOW : EMU_FIRST_PLAIN_WINDOW);
}

static gh_status add_twin(emu_memory *memory, const emu_allocation *original) {
    gh_memory_request request = {.identity = original->identity,
                                 .front = (uint64_t)-original->lowest,
                                 .rear = (uint64_t)original->limit - original->identity->bytes,
                                 .paging = original->paging};
    emu_allocation *copy;
    aim_at(memory, original->address);
    memory->device_bytes[original->device] = 0; // these were not all live at once
    GH_RETURN_IF_FAILED(emu_allocate(memory, original->device, &request, &copy));
    GH_ASSERT(copy->address == original->address && copy->page_count == original->page_count);
    copy->bytes = original->bytes;
    copy->space = original->space;
    twin *known = copy->watched = gh_alloc(1, sizeof *known + copy->page_count);
    known->original = original;
    for (const emu_allocation *slice = original->next_slice; slice; slice = slice->next_slice) {
        uint64_t address;
        aim_at(memory, slice->address);
        GH_RETURN_IF_FAILED(emu_add_slice(memory, copy->address + (uint64_t)slice->lowest, slice->identity, &address));
    }
    return NULL;
}

gh_status emu_scratch_open(emu_scratch *scratch, const emu_machine *original) {
    gh_emu_options options = {original->backend.checks | GH_CHECK_INIT, 1, original->arch, original->arch_suffix};
    gh_backend *backend;
    GH_RETURN_IF_FAILED(gh_emu_open(&options, &backend));
    scratch->machine = emu_machine_of(backend);
    scratch->watcher = (emu_watcher){.committed = recall_page, .releasing = forget_twin, .silences = true};
    emu_memory *memory = &scratch->machine->memory;
    emu_taints_init(&scratch->taints, &memory->origins);
    memory->watcher = &scratch->watcher;
    memory->pass = 1;
    memory->host_ranges = original->memory.host_ranges; // borrowed; they lead to twins too
    memset(memory->reaches, true, sizeof memory->reaches);
    const emu_allocation *allocation;
    for (uint64_t window = 0; (allocation = emu_next_allocation(&original->memory, &window));) {
        if (emu_history_was_live(allocation, scratch->era)) GH_RETURN_IF_FAILED(add_twin(memory, allocation));
    }
    memcpy(memory->windows_used, original->memory.windows_used, sizeof memory->windows_used);
    return NULL;
}

void emu_scratch_close(emu_scratch *scratch) {
    if (!scratch->machine) return;
    emu_memory *memory = &scratch->machine->memory;
    emu_allocation *allocation;
    for (uint64_t window = 0; (allocation = emu_next_allocation(memory, &window));) forget_twin(NULL, allocation);
    memory->host_ranges = NULL;
    scratch->machine->backend.calls->close(&scratch->machine->backend);
}

static gh_status find_twin(const emu_scratch *scratch, uint64_t address, const emu_allocation **out) {
    *out = emu_whole_at(&scratch->machine->memory, address);
    return *out && (*out)->watched ? NULL : gh_fail(GH_NOT_FOUND, "the buffer is no longer known");
}

static gh_status commit(emu_scratch *scratch, const emu_allocation *allocation, int64_t offset) {
    if (emu_page_at(allocation, offset)->bytes) return NULL;
    return emu_page_commit(&scratch->machine->memory, allocation, offset, false);
}

gh_status emu_scratch_recall(emu_scratch *scratch, uint64_t address, uint64_t bytes) {
    const emu_allocation *allocation;
    GH_RETURN_IF_FAILED(find_twin(scratch, address, &allocation));
    const twin *known = allocation->watched;
    int64_t start = emu_window_offset(address);
    for (int64_t offset = start - place_in_page(start); offset < start + (int64_t)bytes; offset += EMU_PAGE_BYTES) {
        if (emu_history_recall(known->original, offset, scratch->era).state == EMU_BLANK) continue;
        GH_RETURN_IF_FAILED(commit(scratch, allocation, offset));
    }
    return NULL;
}

// What was uploaded is what its pages held before the next operation.
gh_status emu_scratch_upload(emu_scratch *scratch, const emu_entry *upload) {
    const emu_allocation *allocation;
    GH_RETURN_IF_FAILED(find_twin(scratch, upload->to, &allocation));
    const twin *known = allocation->watched;
    for (uint64_t done = 0, length; done < upload->bytes; done += length) {
        int64_t offset = emu_window_offset(upload->to + done);
        length = GH_MIN(upload->bytes - done, EMU_PAGE_BYTES - place_in_page(offset));
        GH_RETURN_IF_FAILED(commit(scratch, allocation, offset));
        const uint8_t *page = emu_history_recall(known->original, offset, upload->era + 1).bytes;
        const uint8_t *bytes = upload->has_data ? upload->data + done : page ? page + place_in_page(offset) : NULL;
        restore(scratch, allocation, offset, (uint32_t)length, bytes, EMU_UNWRITTEN);
    }
    return NULL;
}
