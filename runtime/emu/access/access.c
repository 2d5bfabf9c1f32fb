// The general path: a transfer is cut into spans, and each is located, observed and moved in turn.

#include "runtime/emu/checks/checks.h"

enum { CACHE_LINE_BYTES = 64, STREAMING_BYTES = 32 };

EMU_VECTORISED(displace_32) {
    uint64_t *address = operand[0], displacement = *(const uint64_t *)operand[2];
    const uint32_t *base = operand[1];
    EMU_EACH_LANE (i) address[i] = (uint32_t)(base[i] + displacement);
}

EMU_VECTORISED(displace_64) {
    uint64_t *address = operand[0], displacement = *(const uint64_t *)operand[2];
    const uint64_t *base = operand[1];
    EMU_EACH_LANE (i) address[i] = base[i] + displacement;
}

void emu_transfer_begin(emu_transfer *transfer, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                        emu_operand base, int64_t displacement) {
    void *operands[] = {transfer->address, emu_lanes_of(warp->frame, base), &displacement};
    (emu_is_wide(base) ? displace_64 : displace_32)[warp->level](NULL, operands, lanes);
    transfer->address[EMU_LANES] = 0;
    transfer->warp = warp;
    transfer->instruction = instruction;
    transfer->lanes = lanes;
    transfer->excused = emu_require_defined(warp, instruction, base, lanes, "is used as an address");
    transfer->ordering = 0;
    transfer->loaded = NULL;
    transfer->stored = NULL;
    transfer->update = NULL;
    transfer->is_async = transfer->is_read_only = transfer->is_vetted = false;
}

// Bit i says how lane i lies to lane i - 1.
typedef struct runs {
    emu_lanes follows, repeats;
} runs;

EMU_VECTORISED(find_runs) {
    const emu_transfer *transfer = operand[0];
    runs *found = operand[1];
    const uint64_t *address = transfer->address;
    uint32_t size_log = (uint32_t)__builtin_ctz(transfer->size);
    uint64_t first = address[0], stray = 0;
    EMU_EACH_LANE (i) stray |= address[i] - first - (i << size_log);
    *found = (runs){stray ? 0 : EMU_ALL_LANES, 0};
    if (stray) {
        emu_lanes follows = 0, repeats = 0;
        EMU_EACH_LANE (i) {
            uint64_t step = address[i + 1] - address[i];
            follows |= emu_lane_bits[i] & -(emu_lanes)(step == transfer->size);
            repeats |= emu_lane_bits[i] & -(emu_lanes)(step == 0);
        }
        *found = (runs){follows << 1, repeats << 1};
    }
    found->follows &= active & active << 1;
    found->repeats &= active & active << 1;
}

// How many lanes in a row, from `lane` on, are joined by `links`.
static unsigned run_length(emu_lanes links, unsigned lane) { return 1 + emu_first_lane(~(links >> lane >> 1)); }

// The common sizes become single moves, where memcpy would be a call.
static void move_bytes(uint8_t *to, const uint8_t *from, uint32_t length) {
    if (length == sizeof(uint32_t)) {
        memcpy(to, from, sizeof(uint32_t));
    } else {
        memcpy(to, from, length);
    }
}

static bool update(emu_transfer *transfer, const emu_span *span) {
    uint32_t at[EMU_LANES], size = transfer->size, first = span->lane;
    EMU_EACH_LANE (i) at[i] = (i - first) * size;
    return transfer->update(transfer, emu_lane_range(span->lane, span->count), span->bytes, at, span->space);
}

static void move(emu_transfer *transfer, const emu_span *span) {
    uint32_t start = span->lane * transfer->size;
    if (transfer->update) {
        transfer->warp->worker->changes += update(transfer, span);
    } else if (transfer->loaded) {
        move_bytes(transfer->loaded->bytes + start, span->bytes, span->length);
    } else {
        move_bytes(span->bytes, transfer->stored->bytes + start, span->length);
        transfer->warp->worker->changes += span->space != PTX_LOCAL;
    }
}

static void observe_and_move(emu_transfer *transfer, const emu_span *span) {
    unsigned checks = transfer->warp->checks;
    bool may_race = checks & GH_CHECK_RACE && (span->page || span->space == PTX_SHARED);
    bool has_marks = span->marks || (span->page && span->page->marks);
    if (may_race && transfer->is_read_only && span->page) emu_race_check_read_only(transfer, span);
    if (may_race && !transfer->is_vetted) emu_race_observe(transfer, span);
    if (may_race && transfer->ordering) emu_order_observe(transfer, span);
    if (has_marks && transfer->loaded && checks & GH_CHECK_INIT) emu_init_observe_load(transfer, span);
    if (transfer->stored && (has_marks || transfer->stored->undefined)) emu_init_observe_store(transfer, span);
    move(transfer, span);
}

// Warps take their turns in no simple order, so the processor does not see that a page is about to be streamed.
static void prefetch(const emu_page *page) {
    for (size_t at = 0; at < EMU_PAGE_BYTES; at += CACHE_LINE_BYTES)
        __builtin_prefetch((void *)((uintptr_t)page->bytes + at));
}

static bool access_page(emu_transfer *transfer, emu_span *span) {
    emu_launch *launch = transfer->warp->worker->launch;
    emu_page *page = span->page;
    if (launch->is_parallel) emu_page_lock(page);
    gh_status failure =
        page->bytes ? NULL : emu_page_commit(&launch->machine->memory, span->allocation, span->offset, false);
    if (!failure) {
        span->bytes = page->bytes + span->at;
        if (!page->shadow && span->length >= STREAMING_BYTES && transfer->warp->checks & GH_CHECK_RACE) prefetch(page);
        observe_and_move(transfer, span);
    }
    if (launch->is_parallel) emu_page_unlock(page);
    return !failure || emu_stop_at(transfer->warp, transfer->instruction, span->lane, failure);
}

// Accesses up to `count` lanes, and returns how many it did; 0 if that ended the launch.
static unsigned access_span(emu_transfer *transfer, unsigned lane, unsigned count) {
    emu_span span = {.lane = lane, .count = count};
    emu_verdict verdict = emu_locate(transfer, &span);
    if (verdict == EMU_FAULTED) return 0;
    if (transfer->loaded && span.length < transfer->size) {
        memset(transfer->loaded->bytes + lane * transfer->size, 0, transfer->size);
    }
    transfer->has_dropped = span.length < transfer->size;
    if (verdict == EMU_DROPPED) return 1;
    if (!span.page) observe_and_move(transfer, &span);
    return !span.page || access_page(transfer, &span) ? span.count : 0;
}

// Many lanes that load the same bytes. The race check keeps two readers, so the first and the last stand for them all.
static unsigned broadcast(emu_transfer *transfer, unsigned lane, unsigned count) {
    emu_payload *loaded = transfer->loaded;

    if (!access_span(transfer, lane, 1)) return 0;
    if (transfer->has_dropped || loaded->undefined >> lane & 1 || emu_space_of(transfer->address[lane]) == PTX_LOCAL)
        return 1;
    for (unsigned i = lane + 1; i < lane + count - 1; i++) {
        move_bytes(loaded->bytes + i * transfer->size, loaded->bytes + lane * transfer->size, transfer->size);
    }
    return count - 1;
}

// Takes a run of lanes at a time if `takes_shortcuts`, else one.
static bool run_spans(emu_transfer *transfer, ptx_space space, bool takes_shortcuts) {
    runs found = {0};
    if (takes_shortcuts) find_runs[transfer->warp->level](NULL, (void *[]){transfer, &found}, transfer->lanes);
    if (transfer->access != EMU_READ || transfer->warp->order.informed || space == PTX_LOCAL || space == PTX_SHARED)
        found.repeats = 0;
    bool is_scattered =
        takes_shortcuts && (found.follows | emu_lane_bit(emu_first_lane(transfer->lanes))) != transfer->lanes;
    bool rereads = is_scattered && transfer->access == EMU_READ && (space == PTX_GLOBAL || space == PTX_CONST);
    for (emu_lanes left = rereads ? emu_transfer_reread(transfer) : transfer->lanes; left;) {
        unsigned lane = emu_first_lane(left), repeats = run_length(found.repeats, lane);
        unsigned done = repeats > 2 ? broadcast(transfer, lane, repeats)
                                    : access_span(transfer, lane, run_length(found.follows, lane));
        if (!done) return false;
        left &= ~emu_lane_range(lane, done);
    }
    return true;
}

bool emu_transfer_run(emu_transfer *transfer) {
    if (!transfer->lanes) return true;
    ptx_space space = transfer->space;
    if (space == PTX_GENERIC) space = emu_space_of(transfer->address[emu_first_lane(transfer->lanes)]);
    bool takes_shortcuts = transfer->warp->takes_shortcuts && transfer->length == transfer->size;
    if (takes_shortcuts && space != PTX_GLOBAL && space != PTX_CONST && emu_transfer_quickly(transfer, space))
        return true;
    return run_spans(transfer, space, takes_shortcuts);
}

void emu_find_private_storage(const emu_warp *warp, ptx_space space, emu_storage *storage) {
    const emu_launch *launch = warp->worker->launch;
    const emu_frame *frame = warp->frame;
    if (space == PTX_PARAM) {
        const emu_variables *parameters = &launch->program->parameters;
        storage->variable = storage->number < parameters->count ? &parameters->items[storage->number] : NULL;
        storage->bytes = launch->arguments;
        storage->marks = NULL;
        storage->size = (uint32_t)launch->program->routines.items[0]->function->parameter_bytes;
        storage->lane_stride = 0;
        return;
    }
    while (storage->number < frame->first_local) frame = frame->caller;
    uint64_t index = storage->number - frame->first_local;
    storage->variable = index < frame->routine->locals.count ? &frame->routine->locals.items[index] : NULL;
    storage->bytes = frame->locals;
    storage->marks = warp->checks & GH_CHECK_INIT ? frame->local_marks : NULL;
    storage->size = storage->lane_stride = frame->routine->local_bytes;
}
