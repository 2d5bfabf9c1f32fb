// A range is cut into spans as an access of single bytes would be, so locate.c words what is out of bounds.
#include "runtime/emu/access/bulk.h"
#include "runtime/emu/access/locate.h"
#include "runtime/emu/checks/async_global.h"
#include "runtime/emu/checks/async_watch.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/peers.h"
#include "runtime/emu/machine/stop.h"

// What is left of a range.
typedef struct transfer {
    emu_operation *operation;
    emu_access_kind kind; // EMU_READ, EMU_WRITE or EMU_UPDATE
    uint8_t *bytes;
    emu_mark *marks;
    uint32_t element_bytes;
    emu_combiner *combine;
    const void *context;
} transfer;

// Returns whether any is undefined.
static bool load_marks(const emu_span *span, emu_mark *marks) {
    const emu_mark *from = span->marks;
    uint32_t count = from ? span->length : 0;
    if (span->page && span->page->marks && span->at < span->page->marked) {
        from = span->page->marks + span->at;
        count = GH_MIN(span->length, span->page->marked - span->at);
    }
    if (count) memcpy(marks, from, count * sizeof *marks);
    memset(marks + count, 0, (span->length - count) * sizeof *marks);
    return count && emu_count_undefined(marks, count);
}

static void store_marks(const emu_span *span, const emu_mark *marks) {
    if (marks && !emu_count_undefined(marks, span->length)) marks = NULL;
    if (span->page) {
        if (marks || span->page->marks) emu_page_mark(span->page, span->at, span->length, marks);
    } else if (marks) {
        memcpy(span->marks, marks, span->length * sizeof *marks);
        memset(span->owner->defined_bytes, 0, span->owner->variable_count * sizeof *span->owner->defined_bytes);
    } else {
        memset(span->marks, 0, span->length * sizeof *marks);
    }
}

static void update_marks(const transfer *t, const emu_span *span) {
    emu_mark marks[EMU_PAGE_BYTES];
    if (!load_marks(span, marks) && !t->marks) return;
    emu_name_unwritten(t->operation->warp, t->operation->instruction, span, marks);
    for (uint32_t start = 0; start < span->length; start += t->element_bytes) {
        uint32_t end = GH_MIN(start + t->element_bytes, span->length);
        emu_mark mark = EMU_DEFINED;
        for (uint32_t i = start; i < end && !mark; i++) mark = marks[i] || !t->marks ? marks[i] : t->marks[i];
        emu_set_marks(marks + start, end - start, mark);
    }
    store_marks(span, marks);
}

static void observe_and_move(const transfer *t, const emu_span *span) {
    emu_operation *operation = t->operation;
    emu_warp *warp = operation->warp;
    if (warp->checks & GH_CHECK_RACE && span->page) {
        emu_async_access_global(operation, span, t->kind);
    } else if (warp->checks & GH_CHECK_RACE) {
        if (span->owner != warp->block) emu_peers_check_reach(warp, operation->instruction, operation->lanes, span);
        emu_async_access(operation, span->owner, &span->at, 1, span->length, t->kind);
    }
    if (t->kind == EMU_READ) {
        memcpy(t->bytes, span->bytes, span->length);
        if (!load_marks(span, t->marks)) return;
        emu_name_unwritten(warp, operation->instruction, span, t->marks);
        operation->has_read_undefined = true;
        return;
    }
    warp->worker->changes++;
    if (t->kind == EMU_WRITE) {
        memcpy(span->bytes, t->bytes, span->length);
        if (warp->checks & GH_CHECK_INIT) store_marks(span, t->marks);
    } else {
        t->combine(t->context, span->bytes, t->bytes, span->length - span->length % t->element_bytes);
        if (warp->checks & GH_CHECK_INIT) update_marks(t, span);
    }
}

static bool access_page(const transfer *t, emu_span *span) {
    emu_warp *warp = t->operation->warp;
    emu_launch *launch = warp->worker->launch;
    if (launch->is_parallel) emu_page_lock(span->page);
    gh_status failure =
        span->page->bytes ? NULL : emu_page_commit(&launch->machine->memory, span->allocation, span->offset, false);
    if (!failure) {
        span->bytes = span->page->bytes + span->at;
        if (t->kind != EMU_READ)
            emu_page_will_change(&launch->machine->memory, span->allocation, span->offset, span->page);
        observe_and_move(t, span);
        if (t->kind != EMU_READ) emu_note_store(warp, t->operation->instruction, span, span->length);
    }
    if (launch->is_parallel) emu_page_unlock(span->page);
    return !failure || emu_stop_at(warp, t->operation->instruction, span->lane, failure);
}

static bool run(transfer t, ptx_space space, uint64_t address, uint32_t length) {
    static const emu_payload anything;
    unsigned lane = emu_first_lane(t.operation->lanes);
    emu_access access;
    access.warp = t.operation->warp;
    access.instruction = t.operation->instruction;
    access.lanes = access.reported = 0;
    access.stored = t.kind == EMU_READ ? NULL : &anything;
    access.update = NULL;
    access.is_async = false;
    emu_access_shape(&access, space, t.kind, 1);
    while (length) {
        emu_span span = {.lane = lane, .count = GH_MIN(length, EMU_PAGE_BYTES), .operation = t.operation->name};
        access.address[lane] = address;
        emu_verdict verdict = emu_locate(&access, &span);
        if (verdict == EMU_FAULTED) return false;
        if (verdict == EMU_DROPPED) {
            span.length = GH_MIN(length, EMU_CHUNK_BYTES - (uint32_t)(address % EMU_CHUNK_BYTES));
            if (t.kind == EMU_READ) memset(t.bytes, 0, span.length);
            if (t.kind == EMU_READ) emu_set_marks(t.marks, span.length, EMU_DEFINED);
        } else if (!span.page) {
            observe_and_move(&t, &span);
        } else if (!access_page(&t, &span)) {
            return false;
        }
        address += span.length;
        length -= span.length;
        t.bytes += span.length;
        if (t.marks) t.marks += span.length;
    }
    return true;
}

bool emu_bulk_read(emu_operation *operation, ptx_space space, uint64_t address, uint32_t length, uint8_t *bytes,
                   emu_mark *marks) {
    return run((transfer){.operation = operation, .kind = EMU_READ, .bytes = bytes, .marks = marks}, space, address,
               length);
}

bool emu_bulk_write(emu_operation *operation, ptx_space space, uint64_t address, uint32_t length, const uint8_t *bytes,
                    const emu_mark *marks) {
    transfer t = {.operation = operation, .kind = EMU_WRITE, .bytes = (uint8_t *)bytes, .marks = (emu_mark *)marks};
    return run(t, space, address, length);
}

bool emu_bulk_update(emu_operation *operation, ptx_space space, uint64_t address, uint32_t length, const uint8_t *bytes,
                     const emu_mark *marks, uint32_t element_bytes, emu_combiner *combine, const void *context) {
    transfer t = {operation, EMU_UPDATE, (uint8_t *)bytes, (emu_mark *)marks, element_bytes, combine, context};
    return run(t, space, address, length);
}

enum { CHUNKS_AT_ONCE = 512 };

// Finds the chunks' places in the block's storage, if all lie within one variable. Returns that block, or NULL.
static emu_block *place_chunks(emu_operation *operation, const uint32_t *addresses, uint32_t count, uint32_t *at) {
    emu_warp *warp = operation->warp;
    emu_storage storage;
    emu_find_storage(warp, PTX_SHARED, addresses[0], &storage);
    const emu_variable *variable = storage.variable;
    if (!warp->takes_shortcuts || !variable || variable->size < EMU_CHUNK_BYTES) return NULL;
    uint32_t base = addresses[0] - (uint32_t)storage.offset, start = variable->start, highest = 0;
    for (uint32_t i = 0; i < count; i++) {
        highest = GH_MAX(highest, addresses[i] - base);
        at[i] = start + addresses[i] - base;
    }
    if (highest > variable->size - EMU_CHUNK_BYTES) return NULL;
    if (storage.owner != warp->block && warp->checks & GH_CHECK_RACE) {
        emu_span span = {.identity = variable->identity,
                         .offset = storage.offset,
                         .length = EMU_CHUNK_BYTES,
                         .owner = storage.owner};
        emu_peers_check_reach(warp, operation->instruction, operation->lanes, &span);
    }
    return storage.owner;
}

static bool are_defined(const emu_mark *marks, const uint32_t *at, uint32_t count) {
    uint64_t any = 0;
    for (uint32_t i = 0; marks && i < count; i++) {
        uint64_t words[EMU_CHUNK_BYTES * sizeof *marks / sizeof(uint64_t)];
        memcpy(words, marks + at[i], sizeof words);
        any |= words[0] | words[1] | words[2] | words[3];
    }
    return !any;
}

bool emu_bulk_gather(emu_operation *operation, const uint32_t *addresses, uint32_t count, uint8_t *bytes,
                     emu_mark *marks) {
    uint32_t at[CHUNKS_AT_ONCE];
    size_t done = 0;
    for (uint32_t part; done < count && !operation->has_read_undefined; done += part) {
        part = GH_MIN(count - (uint32_t)done, CHUNKS_AT_ONCE);
        emu_block *owner = place_chunks(operation, addresses + done, part, at);
        if (!owner || !are_defined(owner->shared_marks, at, part)) break;
        if (owner->async) emu_async_access(operation, owner, at, part, EMU_CHUNK_BYTES, EMU_READ);
        const uint8_t *shared = owner->shared;
        for (uint32_t i = 0; i < part; i++)
            memcpy(bytes + (done + i) * EMU_CHUNK_BYTES, shared + at[i], EMU_CHUNK_BYTES);
    }
    if (done < count) emu_set_marks(marks, done * EMU_CHUNK_BYTES, EMU_DEFINED);
    for (; done < count; done++) {
        size_t start = done * EMU_CHUNK_BYTES;
        if (!emu_bulk_read(operation, PTX_SHARED, addresses[done], EMU_CHUNK_BYTES, bytes + start, marks + start))
            return false;
    }
    return true;
}

bool emu_bulk_scatter(emu_operation *operation, const uint32_t *addresses, uint32_t count, const uint8_t *bytes,
                      const emu_mark *marks) {
    uint32_t at[CHUNKS_AT_ONCE];
    size_t done = 0;
    if (marks && !emu_count_undefined(marks, (size_t)count * EMU_CHUNK_BYTES)) marks = NULL;
    for (uint32_t part; done < count && !marks; done += part) {
        part = GH_MIN(count - (uint32_t)done, CHUNKS_AT_ONCE);
        emu_block *owner = place_chunks(operation, addresses + done, part, at);
        if (!owner) break;
        if (owner->async) emu_async_access(operation, owner, at, part, EMU_CHUNK_BYTES, EMU_WRITE);
        for (uint32_t i = 0; i < part; i++) {
            memcpy(owner->shared + at[i], bytes + (done + i) * EMU_CHUNK_BYTES, EMU_CHUNK_BYTES);
            if (owner->shared_marks) memset(owner->shared_marks + at[i], 0, EMU_CHUNK_BYTES * sizeof *marks);
        }
        operation->warp->worker->changes++;
    }
    for (; done < count; done++) {
        size_t start = done * EMU_CHUNK_BYTES;
        if (!emu_bulk_write(operation, PTX_SHARED, addresses[done], EMU_CHUNK_BYTES, bytes + start,
                            marks ? marks + start : NULL))
            return false;
    }
    return true;
}
