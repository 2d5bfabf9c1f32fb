// The general path: a transfer is cut into spans, and each is located, observed and moved in turn.
#include <sched.h>

#include "runtime/emu/checks/checks.h"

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
    transfer->warp = warp;
    transfer->instruction = instruction;
    transfer->lanes = lanes;
    transfer->excused = emu_require_defined(warp, instruction, base, lanes, "is used as an address");
    transfer->ordering = 0;
    transfer->loaded = NULL;
    transfer->stored = NULL;
    transfer->update = NULL;
    transfer->is_async = transfer->is_vetted = false;
}

// Bit i says how lane i lies to lane i - 1.
typedef struct runs {
    emu_lanes follows, repeats;
} runs;

EMU_VECTORISED(find_runs) {
    const emu_transfer *transfer = operand[0];
    runs *found = operand[1];
    const uint64_t *address = transfer->address;
    uint64_t first = address[emu_first_lane(active)] - emu_first_lane(active) * transfer->size, stray = 0;
    EMU_EACH_LANE (i) stray |= address[i] - first - (uint64_t)i * transfer->size;
    *found = (runs){stray ? 0 : EMU_ALL_LANES, 0};
    if (stray) {
        emu_lanes follows = 0, repeats = 0;
        for (unsigned i = 1; i < EMU_LANES; i++) {
            follows |= emu_lane_bits[i] & -(emu_lanes)(address[i] - address[i - 1] == transfer->size);
            repeats |= emu_lane_bits[i] & -(emu_lanes)(address[i] == address[i - 1]);
        }
        *found = (runs){follows, repeats};
    }
    found->follows &= active & active << 1;
    found->repeats &= active & active << 1;
}

// How many lanes in a row, from `lane` on, are joined by `links`.
static unsigned run_length(emu_lanes links, unsigned lane) { return 1 + emu_first_lane(~(links >> lane >> 1)); }

static void lock_page(emu_page *page) {
    enum { SPINS_BEFORE_YIELD = 1000 };
    while (atomic_exchange_explicit(&page->locked, true, memory_order_acquire)) {
        for (unsigned spins = 0; atomic_load_explicit(&page->locked, memory_order_relaxed); spins++) {
            if (spins > SPINS_BEFORE_YIELD) sched_yield();
        }
    }
}

// The common sizes become single moves, where memcpy would be a call.
static void move_bytes(uint8_t *to, const uint8_t *from, uint32_t length) {
    if (length == sizeof(uint32_t)) {
        memcpy(to, from, sizeof(uint32_t));
    } else {
        memcpy(to, from, length);
    }
}

static void move(emu_transfer *transfer, const emu_span *span) {
    uint32_t start = span->lane * transfer->size;
    bool changed = transfer->stored;
    if (transfer->loaded) move_bytes(transfer->loaded->bytes + start, span->bytes, span->length);
    if (transfer->update) {
        changed = false;
        for (unsigned i = 0; i < span->count; i++) {
            changed |= transfer->update(transfer, span->lane + i, span->bytes + i * transfer->size, span->space);
        }
    } else if (transfer->stored) {
        move_bytes(span->bytes, transfer->stored->bytes + start, span->length);
    }
    if (span->space != PTX_LOCAL) transfer->warp->worker->changes += changed;
}

static void observe_and_move(emu_transfer *transfer, const emu_span *span) {
    unsigned checks = transfer->warp->checks;
    bool may_race = checks & GH_CHECK_RACE && (span->page || span->space == PTX_SHARED);
    bool has_marks = span->marks || (span->page && span->page->marks);
    if (may_race && !transfer->is_vetted) emu_race_observe(transfer, span);
    if (may_race && transfer->ordering) emu_order_observe(transfer, span);
    if (has_marks && transfer->loaded && checks & GH_CHECK_INIT) emu_init_observe_load(transfer, span);
    if (transfer->stored && (has_marks || transfer->stored->undefined)) emu_init_observe_store(transfer, span);
    move(transfer, span);
}

static bool access_page(emu_transfer *transfer, emu_span *span) {
    emu_launch *launch = transfer->warp->worker->launch;
    emu_page *page = span->page;
    if (launch->is_parallel) lock_page(page);
    gh_status failure =
        page->bytes ? NULL : emu_page_commit(&launch->machine->memory, span->allocation, span->offset, false);
    if (!failure) {
        span->bytes = page->bytes + span->at;
        observe_and_move(transfer, span);
    }
    if (launch->is_parallel) atomic_store_explicit(&page->locked, false, memory_order_release);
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
    if (verdict == EMU_DROPPED) {
        transfer->has_dropped = true;
    } else if (!span.page) {
        observe_and_move(transfer, &span);
    } else if (!access_page(transfer, &span)) {
        return 0;
    }
    return span.count;
}

// Many lanes that load the same bytes. The race check keeps two readers, so the first and the last stand for them all.
static unsigned broadcast(emu_transfer *transfer, unsigned lane, unsigned count) {
    emu_payload *loaded = transfer->loaded;
    transfer->has_dropped = false;
    if (!access_span(transfer, lane, 1)) return 0;
    if (transfer->has_dropped || loaded->undefined >> lane & 1) return 1;
    for (unsigned i = lane + 1; i < lane + count - 1; i++) {
        move_bytes(loaded->bytes + i * transfer->size, loaded->bytes + lane * transfer->size, transfer->size);
    }
    return count - 1;
}

static bool may_broadcast(const emu_transfer *transfer) {
    return transfer->access == EMU_READ && !transfer->warp->order.informed && transfer->space != PTX_LOCAL &&
           emu_space_of(transfer->address[emu_first_lane(transfer->lanes)]) != PTX_LOCAL;
}

bool emu_transfer_run(emu_transfer *transfer) {
    runs found = {0};
    if (!transfer->lanes) return true;
    if (transfer->warp->worker->launch->machine->takes_shortcuts && transfer->length == transfer->size) {
        if (emu_transfer_quickly(transfer)) return true;
        find_runs[transfer->warp->level](NULL, (void *[]){transfer, &found}, transfer->lanes);
        if (found.repeats && !may_broadcast(transfer)) found.repeats = 0;
    }
    for (emu_lanes left = transfer->lanes; left;) {
        unsigned lane = emu_first_lane(left), repeats = run_length(found.repeats, lane);
        unsigned done = repeats > 2 ? broadcast(transfer, lane, repeats)
                                    : access_span(transfer, lane, run_length(found.follows, lane));
        if (!done) return false;
        left &= ~emu_lane_range(lane, done);
    }
    return true;
}

static emu_storage local_storage(const emu_frame *frame, uint64_t number) {
    while (frame && number < frame->first_local) frame = frame->caller;
    if (!frame || number - frame->first_local >= frame->routine->locals.count) return (emu_storage){0};
    return (emu_storage){.variable = &frame->routine->locals.items[number - frame->first_local],
                         .bytes = frame->locals,
                         .marks = frame->local_marks,
                         .size = frame->routine->local_bytes,
                         .lane_stride = frame->routine->local_bytes};
}

emu_storage emu_storage_at(const emu_warp *warp, ptx_space space, uint64_t address) {
    const emu_launch *launch = warp->worker->launch;
    if (space == PTX_SHARED) address = (uint32_t)address;
    uint64_t number = emu_variable_number(address);
    emu_storage storage = {0};
    if (space == PTX_SHARED) {
        storage = (emu_storage){.variable = emu_shared_variable(launch, number),
                                .bytes = warp->block->shared,
                                .marks = warp->block->shared_marks,
                                .size = launch->shared_bytes};
    } else if (space == PTX_LOCAL) {
        storage = local_storage(warp->frame, number);
    } else if (number < launch->program->parameters.count) {
        storage = (emu_storage){.variable = &launch->program->parameters.items[number],
                                .bytes = (uint8_t *)launch->request->arguments,
                                .size = (uint32_t)launch->program->routines.items[0]->function->parameter_bytes};
    }
    if (!(warp->checks & GH_CHECK_INIT)) storage.marks = NULL;
    storage.offset = (int64_t)(address - emu_variable_address(number));
    return storage;
}
