#include "runtime/emu/checks/tensor_memory.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/stop.h"

enum { UNIT = 32, UNITS = EMU_TENSOR_COLUMNS / UNIT };

typedef enum use_kind { LOAD, STORE, OPERATION, FREEING } use_kind;

typedef struct use {
    emu_tensor_area area;
    use_kind kind;
    bool writes;
    bool is_pending; // a load or store that its warp has not waited for
    uint32_t load;
    uint64_t time; // at which a load or store completed, or an operation was issued
    emu_ticket ticket;
    emu_witness by;
    const char *name;
} use;

// The columns are allocated in units.
typedef struct unit {
    enum { UNUSED, ALLOCATED, FREED } state;
    bool starts_allocation;
    emu_witness by; // who last changed the state
} unit;

typedef struct tensor_memory {
    emu_tensor_cells cells;
    unit units[UNITS];
    GH_VEC(use) uses;
    uint32_t loads[EMU_MAX_WARPS], completed_loads[EMU_MAX_WARPS];
    uint32_t latest_columns; // 0 before the first allocation
    emu_witness latest_allocation, relinquished_by;
    bool is_relinquished;
} tensor_memory;

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = gh_fail(finding->kind, "%s", finding->action);
    if (finding->other_action)
        report->other = emu_place_report(launch, finding->other, gh_fail(finding->kind, "%s", finding->other_action));
    return report;
}

static void report_misuse(emu_block *block, emu_witness by, const char *what, emu_witness other, const char *why) {
    emu_finding finding = {.kind = GH_INVALID_OPERATION,
                           .by = by,
                           .count = 1,
                           .word = word,
                           .other = other,
                           .action = what,
                           .other_action = why};
    if (block->worker->launch->checks & GH_CHECK_SYNC) emu_findings_add(&block->worker->findings, &finding);
}

static void end_block(void *state, emu_block *block) {
    const tensor_memory *memory = state;
    for (const unit *u = memory->units; u < memory->units + UNITS; u++) {
        if (u->state == ALLOCATED && (u->starts_allocation || u[-1].state != ALLOCATED))
            report_misuse(block, u->by, "the block exits without freeing this tensor memory", u->by, NULL);
    }
}

static void release(void *state) { free(((tensor_memory *)state)->uses.items); }

static const emu_extension extension = {.size = sizeof(tensor_memory), .end_block = end_block, .release = release};

static tensor_memory *memory_of(emu_block *block) { return emu_state_of(block, &extension); }

emu_tensor_cells *emu_tensor_cells_of(emu_block *block) { return &memory_of(block)->cells; }

static bool check_allocated(emu_warp *warp, const tensor_memory *memory, const use *u) {
    const emu_launch *launch = warp->worker->launch;
    uint32_t end = u->area.column + u->area.columns, number = u->area.column / UNIT;
    while (number < UNITS && number * UNIT < end && memory->units[number].state == ALLOCATED) number++;
    if (number * UNIT >= end) return true;
    bool is_freed = number < UNITS && memory->units[number].state == FREED;
    gh_kind kind = is_freed             ? GH_USE_AFTER_FREE
                   : u->kind == FREEING ? GH_INVALID_OPERATION
                   : u->writes          ? GH_OOB_WRITE
                                        : GH_OOB_READ;
    gh_report *report =
        gh_fail(kind, "a %s takes the columns %u to %u of tensor memory, but column %u is not allocated", u->name,
                u->area.column, end - 1, GH_MAX(number * UNIT, u->area.column));
    if (is_freed) {
        report->other = emu_place_report(launch, memory->units[number].by, gh_fail(kind, "it was freed here"));
    } else if (memory->latest_columns) {
        report->other = emu_place_report(launch, memory->latest_allocation,
                                         gh_fail(kind, "this allocated %u columns", memory->latest_columns));
    }
    return emu_stop(warp->block, emu_place_report(launch, u->by, report));
}

static bool is_by_warp(const use *u, const emu_warp *warp) {
    return u->by.block == warp->block->index && u->by.thread / EMU_LANES == warp->index;
}

// A warp loads and stores as one, so any of its threads may pass on, or learn, that it has.
static bool knows_of(const emu_warp *warp, emu_lanes lanes, const use *earlier, unsigned threads) {
    if (is_by_warp(earlier, warp)) return true;
    EMU_EACH_OF (lane, lanes) {
        for (uint32_t i = 0; i < threads; i++)
            if (emu_order_precedes(warp, lane, earlier->by.block, earlier->by.thread + i, earlier->time)) return true;
    }
    return false;
}

static bool is_ordered(const emu_warp *warp, emu_lanes lanes, const use *earlier, const use *later) {
    if (earlier->kind != OPERATION) return !earlier->is_pending && knows_of(warp, lanes, earlier, EMU_LANES);
    return (later->kind == OPERATION && knows_of(warp, lanes, earlier, 1)) ||
           emu_order_completed(warp, lanes, earlier->ticket);
}

static gh_report *word_race(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report =
        gh_fail(GH_DATA_RACE, "a %s at column %lld of tensor memory", finding->action, (long long)finding->offset);
    report->other = emu_place_report(
        launch, finding->other,
        gh_fail(GH_DATA_RACE, "races with this %s: it must first be known to have completed", finding->other_action));
    return report;
}

static void report_race(emu_warp *warp, const use *earlier, const use *later) {
    emu_finding finding = {.kind = GH_DATA_RACE,
                           .by = later->by,
                           .offset = GH_MAX(earlier->area.column, later->area.column),
                           .count = 1,
                           .word = word_race,
                           .other = earlier->by,
                           .action = later->name,
                           .other_action = earlier->name};
    emu_findings_add(&warp->worker->findings, &finding);
}

static bool overlaps(emu_tensor_area a, emu_tensor_area b) {
    return a.lanes & b.lanes && a.column < b.column + b.columns && b.column < a.column + a.columns;
}

static bool stands_for(const use *later, const use *earlier) {
    emu_tensor_area a = later->area, b = earlier->area;
    if (b.lanes & ~a.lanes || b.column < a.column || b.column + b.columns > a.column + a.columns) return false;
    return later->writes || (!earlier->writes && earlier->kind == later->kind && earlier->by.block == later->by.block &&
                             earlier->by.thread == later->by.thread);
}

static bool observe(emu_warp *warp, emu_lanes lanes, tensor_memory *memory, const use *later) {
    if (!check_allocated(warp, memory, later)) return false;
    if (!(warp->checks & GH_CHECK_RACE)) return true;
    for (size_t i = memory->uses.count; i--;) {
        use *earlier = &memory->uses.items[i];
        if (!overlaps(earlier->area, later->area)) continue;
        if ((earlier->writes || later->writes) && !is_ordered(warp, lanes, earlier, later))
            report_race(warp, earlier, later);
        if (stands_for(later, earlier)) *earlier = memory->uses.items[--memory->uses.count];
    }
    if (later->kind != FREEING) GH_PUSH(&memory->uses, *later);
    return true;
}

bool emu_tensor_access(emu_warp *warp, const emu_instruction *instruction, emu_tensor_area area, uint32_t *out_load) {
    tensor_memory *memory = memory_of(warp->block);
    use access = {.area = area,
                  .kind = out_load ? LOAD : STORE,
                  .writes = !out_load,
                  .is_pending = true,
                  .by = emu_witness_in(warp, warp->frame, instruction, 0),
                  .name = out_load ? "tcgen05.ld" : "tcgen05.st"};
    if (out_load) *out_load = access.load = ++memory->loads[warp->index];
    return observe(warp, warp->live, memory, &access);
}

static void complete(emu_warp *warp, tensor_memory *memory, use_kind kind, uint32_t last) {
    if (!memory->uses.count) return;
    uint64_t now = emu_order_now(warp);
    GH_EACH (u, &memory->uses) {
        if (!u->is_pending || u->kind != kind || u->load > last || !is_by_warp(u, warp)) continue;
        u->is_pending = false;
        u->time = now;
    }
}

void emu_tensor_complete_loads(emu_warp *warp, uint32_t last) {
    tensor_memory *memory = memory_of(warp->block);
    last = GH_MIN(last, memory->loads[warp->index]);
    if (last <= memory->completed_loads[warp->index]) return;
    memory->completed_loads[warp->index] = last;
    complete(warp, memory, LOAD, last);
}

void emu_tensor_complete_stores(emu_warp *warp) { complete(warp, memory_of(warp->block), STORE, 0); }

bool emu_tensor_operate(const emu_operation *operation, emu_block *block, emu_tensor_area area, bool writes) {
    emu_warp *warp = operation->warp;
    use access = {.area = area,
                  .kind = OPERATION,
                  .writes = writes,
                  .time = emu_order_now(warp),
                  .ticket = operation->ticket,
                  .by = emu_witness_in(warp, warp->frame, operation->instruction, emu_first_lane(operation->lanes)),
                  .name = operation->name};
    return observe(warp, operation->lanes, memory_of(block), &access);
}

static bool check_count(emu_warp *warp, const emu_instruction *instruction, uint32_t columns) {
    if (columns >= UNIT && columns <= EMU_TENSOR_COLUMNS && !(columns & (columns - 1))) return true;
    return emu_stop_at(warp, instruction, 0,
                       gh_fail(GH_INVALID_OPERATION, "%u columns of tensor memory is not a power of two from %d to %d",
                               columns, UNIT, EMU_TENSOR_COLUMNS));
}

static uint32_t find_room(const tensor_memory *memory, uint32_t columns) {
    uint32_t taken = 0, wanted = (1U << columns / UNIT) - 1, column = 0;
    for (unsigned i = 0; i < UNITS; i++) taken |= (uint32_t)(memory->units[i].state == ALLOCATED) << i;
    while (column < EMU_NO_COLUMNS && taken >> column / UNIT & wanted) column += columns;
    return column;
}

bool emu_tensor_allocate(emu_warp *warp, const emu_instruction *instruction, uint32_t columns, uint32_t *out_column) {
    tensor_memory *memory = memory_of(warp->block);
    emu_witness here = emu_witness_in(warp, warp->frame, instruction, 0);
    if (!check_count(warp, instruction, columns)) return false;
    uint32_t first = *out_column = find_room(memory, columns);
    if (first == EMU_NO_COLUMNS) return true;
    if (memory->is_relinquished) {
        report_misuse(warp->block, here, "tensor memory is allocated", memory->relinquished_by,
                      "after the block has given up the right to, here");
    } else if (memory->latest_columns && columns > memory->latest_columns) {
        report_misuse(warp->block, here, "a block may not allocate more columns of tensor memory than the time before",
                      memory->latest_allocation, "this allocated fewer");
    }
    memory->latest_columns = columns;
    memory->latest_allocation = here;
    for (uint32_t i = 0; i < columns / UNIT; i++) memory->units[first / UNIT + i] = (unit){ALLOCATED, !i, here};
    emu_mark mark = EMU_DEFINED;
    if (warp->checks & GH_CHECK_INIT)
        mark = (emu_mark)emu_origin_here(warp, warp->frame, instruction, "tensor memory that nothing had written").mark;
    for (unsigned lane = 0; lane < EMU_TENSOR_LANES; lane++) {
        memset(memory->cells.words[lane] + first, EMU_POISON, columns * sizeof(uint32_t));
        emu_set_marks(memory->cells.marks[lane] + first, columns, mark);
    }
    return true;
}

bool emu_tensor_free(emu_warp *warp, const emu_instruction *instruction, uint32_t address, uint32_t columns) {
    tensor_memory *memory = memory_of(warp->block);
    use freeing = {.area = {address, columns, UINT8_MAX},
                   .kind = FREEING,
                   .writes = true,
                   .by = emu_witness_in(warp, warp->frame, instruction, 0),
                   .name = "tcgen05.dealloc"};
    if (!check_count(warp, instruction, columns)) return false;
    if (address % UNIT || address >= EMU_TENSOR_COLUMNS) {
        return emu_stop_at(warp, instruction, 0,
                           gh_fail(GH_INVALID_OPERATION, "no allocation of tensor memory starts at 0x%x", address));
    }
    if (!observe(warp, warp->live, memory, &freeing)) return false;
    for (uint32_t i = 0; i < columns / UNIT; i++) memory->units[address / UNIT + i] = (unit){FREED, false, freeing.by};
    return true;
}

void emu_tensor_relinquish(emu_warp *warp, const emu_instruction *instruction) {
    tensor_memory *memory = memory_of(warp->block);
    memory->is_relinquished = true;
    memory->relinquished_by = emu_witness_in(warp, warp->frame, instruction, 0);
}
