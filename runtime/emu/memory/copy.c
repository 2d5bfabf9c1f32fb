#include <inttypes.h>

#include "runtime/base/paths.h"
#include "runtime/emu/memory/copy.h"

// A place in device memory.
typedef struct cursor {
    emu_memory *memory;
    const emu_allocation *allocation;
    int64_t offset;
} cursor;

static gh_status open_cursor(emu_memory *memory, uint64_t address, uint64_t bytes, cursor *out) {
    const emu_allocation *allocation = emu_whole_at(memory, address);
    int64_t offset = emu_window_offset(address);
    *out = (cursor){memory, allocation, offset};
    if (allocation && allocation->leaves && offset >= allocation->lowest && offset <= allocation->limit &&
        bytes <= (uint64_t)(allocation->limit - offset)) {
        return NULL;
    }
    return gh_fail(GH_INVALID_ARGUMENT, "%" PRIu64 " bytes at 0x%" PRIx64 " are not device memory", bytes, address);
}

static uint32_t place_in_page(const cursor *at) { return (uint32_t)(at->offset & (EMU_PAGE_BYTES - 1)); }

static uint32_t piece_size(const cursor *at, uint64_t left) {
    return (uint32_t)GH_MIN(left, EMU_PAGE_BYTES - place_in_page(at));
}

static bool covers_page(const cursor *at, uint32_t size) { return size == emu_page_length(at->allocation, at->offset); }

// NULL for an untouched page.
static const emu_page *touched_page(const cursor *at) {
    const emu_page *page = emu_existing_page(at->allocation, at->offset);
    if (at->allocation->host && !(page && page->bytes)) {
        gh_report_free(emu_page_commit(at->memory, at->allocation, at->offset, false)); // which cannot fail for these
        page = emu_existing_page(at->allocation, at->offset);
    }
    return page && page->bytes ? page : NULL;
}

static gh_status write_piece(const cursor *to, const uint8_t *bytes, const emu_mark *marks, uint32_t size) {
    emu_page *page = emu_page_at(to->allocation, to->offset);
    if (!page->bytes)
        GH_RETURN_IF_FAILED(emu_page_commit(to->memory, to->allocation, to->offset, covers_page(to, size)));
    emu_page_will_change(to->memory, to->allocation, to->offset, page);
    memcpy(page->bytes + place_in_page(to), bytes, size);
    emu_page_mark(page, place_in_page(to), size, marks);
    return NULL;
}

static gh_status poison_piece(const cursor *to, uint32_t size) {
    emu_page *page = emu_existing_page(to->allocation, to->offset);
    if (page && page->bytes) emu_page_will_change(to->memory, to->allocation, to->offset, page);
    if (covers_page(to, size)) emu_page_discard(to->memory, to->allocation, to->offset);
    if (!touched_page(to)) return NULL;
    uint8_t bytes[EMU_PAGE_BYTES];
    emu_mark marks[EMU_PAGE_BYTES];
    memset(bytes, EMU_POISON, size);
    emu_set_marks(marks, size, EMU_UNWRITTEN);
    return write_piece(to, bytes, marks, size);
}

// NULL unless the address is one of mapped host memory.
static void *host_memory_at(const emu_memory *memory, uint64_t address) {
    if (emu_device_address(memory, address) == address) return NULL;
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): it was a pointer to begin with
}

gh_status emu_poison(emu_memory *memory, uint64_t address, uint64_t bytes) {
    void *host = host_memory_at(memory, address);
    if (host) {
        memset(host, EMU_POISON, bytes);
        return NULL;
    }
    const uint64_t leaf_bytes = (uint64_t)EMU_PAGES_PER_LEAF * EMU_PAGE_BYTES;
    cursor to;
    GH_RETURN_IF_FAILED(open_cursor(memory, address, bytes, &to));
    for (uint64_t size; bytes; bytes -= size, to.offset += (int64_t)size) {
        if (emu_existing_page(to.allocation, to.offset)) {
            size = piece_size(&to, bytes);
            GH_RETURN_IF_FAILED(poison_piece(&to, (uint32_t)size));
        } else {
            uint64_t place = (uint64_t)to.offset + to.allocation->front_pages * EMU_PAGE_BYTES;
            size = GH_MIN(bytes, leaf_bytes - place % leaf_bytes);
        }
    }
    return NULL;
}

// Returns false, and leaves `out` alone, if the whole piece is defined.
static bool read_marks(const cursor *from, uint32_t size, emu_mark *out) {
    const emu_page *page = touched_page(from);
    int64_t in_data = from->offset < 0 ? 0 : GH_MIN((int64_t)from->allocation->bytes - from->offset, (int64_t)size);
    if (!from->memory->tracks_definedness || in_data <= 0 || (page && !page->marks)) return false;
    emu_set_marks(out, size, EMU_DEFINED);
    if (page) {
        memcpy(out, page->marks + place_in_page(from), (size_t)in_data * sizeof *out);
    } else {
        emu_set_marks(out, (size_t)in_data, EMU_UNWRITTEN);
    }
    return emu_count_undefined(out, size) > 0;
}

static emu_mark mark_of_host_values(emu_memory *memory, const gh_marks *marks) {
    if (!marks->origin && !marks->source) return EMU_UNTRACED;
    emu_cause cause = {.text = marks->origin, .identity = marks->origin ? NULL : marks->source, .space = PTX_GLOBAL};
    return emu_mark_for(&memory->origins, &cause);
}

// Returns false, and leaves `out` alone, if the whole piece is defined.
static bool read_host_marks(emu_memory *memory, const gh_marks *marks, uint64_t start, uint32_t size, emu_mark *out) {
    if (!marks || gh_marks_find(marks, start, start + size, true) == start + size) return false;
    emu_mark mark = mark_of_host_values(memory, marks);
    for (uint64_t i = start; i < start + size; i++) {
        out[i - start] = marks->undefined[i / 64] >> i % 64 & 1 ? mark : EMU_DEFINED;
    }
    return true;
}

static gh_status copy_from_host(cursor to, gh_endpoint from, uint64_t bytes) {
    emu_mark marks[EMU_PAGE_BYTES];
    for (uint64_t done = 0, size; done < bytes; done += size, to.offset += (int64_t)size) {
        size = piece_size(&to, bytes - done);
        bool undefined = read_host_marks(to.memory, from.marks, from.offset + done, (uint32_t)size, marks);
        GH_RETURN_IF_FAILED(write_piece(&to, (uint8_t *)from.host + done, undefined ? marks : NULL, (uint32_t)size));
    }
    return NULL;
}

// Returns the first mark that is not EMU_DEFINED.
static emu_mark write_host_marks(gh_marks *to, uint64_t start, const emu_mark *marks, uint32_t size) {
    emu_mark first = EMU_DEFINED;
    for (uint32_t begin = 0, end; begin < size; begin = end) {
        for (end = begin + 1; end < size && marks[end] == marks[begin];) end++;
        if (marks[begin]) gh_marks_set(to, start + begin, end - begin, true);
        if (!first) first = marks[begin];
    }
    return first;
}

static void name_source(gh_marks *to, const cursor *from, int64_t shift, emu_mark mark) {
    gh_text origin = {0};
    if (mark != EMU_UNWRITTEN) {
        emu_cause cause = emu_cause_of(&from->memory->origins, mark);
        emu_cause_describe(&cause, &origin);
        if (cause.file) gh_text_printf(&origin, ", at %s:%d", gh_path_for_display(cause.file), cause.line);
    }
    gh_marks_set_source(to, from->allocation->identity, shift, origin.data);
    gh_text_free(&origin);
}

static void copy_to_host(gh_endpoint to, cursor from, uint64_t bytes) {
    emu_mark marks[EMU_PAGE_BYTES], first = EMU_DEFINED;
    int64_t shift = from.offset - (int64_t)to.offset;
    if (to.marks) gh_marks_set(to.marks, to.offset, bytes, false);
    for (uint64_t done = 0, size; done < bytes; done += size, from.offset += (int64_t)size) {
        size = piece_size(&from, bytes - done);
        const emu_page *page = touched_page(&from);
        if (page) {
            memcpy((uint8_t *)to.host + done, page->bytes + place_in_page(&from), size);
        } else {
            memset((uint8_t *)to.host + done, EMU_POISON, size);
        }
        if (!to.marks || !read_marks(&from, (uint32_t)size, marks)) continue;
        emu_mark mark = write_host_marks(to.marks, to.offset + done, marks, (uint32_t)size);
        if (!first) first = mark;
    }
    if (first) name_source(to.marks, &from, shift, first);
}

static gh_status copy_piece(const cursor *to, const cursor *from, uint32_t size) {
    const emu_page *page = touched_page(from);
    if (!page) return poison_piece(to, size);
    emu_mark marks[EMU_PAGE_BYTES];
    return write_piece(to, page->bytes + place_in_page(from), read_marks(from, size, marks) ? marks : NULL, size);
}

static gh_status copy_on_device(cursor to, cursor from, uint64_t bytes) {
    for (uint32_t size; bytes; bytes -= size, to.offset += size, from.offset += size) {
        size = piece_size(&to, piece_size(&from, bytes));
        GH_RETURN_IF_FAILED(copy_piece(&to, &from, size));
    }
    return NULL;
}

gh_status emu_copy(emu_memory *memory, gh_endpoint to, gh_endpoint from, uint64_t bytes) {
    if (!to.host) to = (gh_endpoint){.host = host_memory_at(memory, to.address), .address = to.address};
    if (!from.host) from = (gh_endpoint){.host = host_memory_at(memory, from.address), .address = from.address};
    if (to.host && from.host) {
        memcpy(to.host, from.host, bytes);
        if (to.marks) gh_marks_set(to.marks, to.offset, bytes, false);
        return NULL;
    }
    cursor target = {0}, source = {0};
    if (!to.host) GH_RETURN_IF_FAILED(open_cursor(memory, to.address, bytes, &target));
    if (from.host) return copy_from_host(target, from, bytes);
    GH_RETURN_IF_FAILED(open_cursor(memory, from.address, bytes, &source));
    if (!to.host) return copy_on_device(target, source, bytes);
    copy_to_host(to, source, bytes);
    return NULL;
}
