#include "runtime/emu/provenance/replay.h"

#include "runtime/base/interrupt.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/machine/stop.h"
#include "runtime/emu/memory/copy.h"
#include "runtime/emu/memory/heap.h"
#include "runtime/emu/provenance/scratch.h"
#include "runtime/emu/run/launch.h"
#include "runtime/emu/translate/build.h"

// The marks from `first_mark` on were made by this launch, or a later one.
typedef struct marked_launch {
    const emu_entry *entry;
    size_t first_mark;
} marked_launch;

typedef struct replay {
    emu_scratch scratch;
    const emu_replay_plan *plan;
    const emu_allocation *target; // the twin of the plan's
    const emu_entry *entry;       // in hand
    bool is_uncertain;
    bool may_lack_blocks; // of the heap, which have no twin once they are freed
    uint8_t stored[8];    // the element, before the store in hand
    emu_replay_result result;
    gh_map programs; // by the plain program
    GH_VEC(marked_launch) launches;
} replay;

static uint32_t element_size(const replay *r) { return (uint32_t)gh_type_size(r->plan->type); }

static bool hits_element(const replay *r, const emu_allocation *allocation, int64_t offset, uint64_t bytes) {
    return allocation == r->target && offset < r->plan->offset + element_size(r) &&
           r->plan->offset < offset + (int64_t)bytes;
}

// Returns the first mark of the element; `lost` goes before any other. It may straddle two pages.
static emu_mark read_element(const replay *r, uint8_t *out) {
    emu_mark found = EMU_DEFINED;
    for (uint32_t i = 0; i < element_size(r); i++) {
        int64_t offset = r->plan->offset + i;
        uint32_t at = (uint32_t)(offset % EMU_PAGE_BYTES);
        const emu_page *page = emu_page_at(r->target, offset);
        out[i] = page->bytes ? page->bytes[at] : EMU_POISON;
        emu_mark mark = !page->bytes ? EMU_UNWRITTEN : page->marks && at < page->marked ? page->marks[at] : EMU_DEFINED;
        mark = emu_whole_mark(r->scratch.taints.origins, mark);
        if (!found || mark == EMU_LOST_DATA) found = mark;
    }
    return found;
}

static void set_writer(replay *r, gh_report *place) {
    gh_report_free(r->result.writer.place);
    r->result.writer = (emu_suspect){r->entry, place};
}

// Watching a launch

// A page that stays closed has all its stores shown to `note_store`.
static void open_unless_watched(emu_watcher *self, const emu_allocation *allocation, int64_t offset, emu_page *page) {
    replay *r = (replay *)self;
    bool has_element = hits_element(r, allocation, offset & -(int64_t)EMU_PAGE_BYTES, EMU_PAGE_BYTES);
    if (has_element) read_element(r, r->stored);
    if (!has_element && !r->plan->traces_origin) page->pass = r->scratch.machine->memory.pass;
}

static bool is_failed_swap(replay *r, const emu_instruction *instruction) {
    uint8_t now[sizeof r->stored];
    if (instruction->effect != EMU_ATOMIC || !ptx_has_modifier(instruction->text->spelling, "cas")) return false;
    r->is_uncertain |= read_element(r, now) == EMU_LOST_DATA;
    return memcmp(now, r->stored, element_size(r)) == 0;
}

static void note_store(emu_watcher *self, emu_warp *warp, const emu_instruction *instruction, const emu_span *span,
                       uint32_t lane_bytes) {
    replay *r = (replay *)self;
    bool is_users = r->entry->work.source;
    int64_t offset = span->offset;
    if (r->plan->traces_origin) {
        emu_scratch_mark_nonfinite(&r->scratch, span->allocation, offset, span->length,
                                   is_users ? emu_mark_for_store(warp, instruction) : EMU_UNWRITTEN);
    }
    if (!hits_element(r, span->allocation, offset, span->length) || is_failed_swap(r, instruction)) return;
    unsigned lane = span->lane + (unsigned)(GH_MAX(r->plan->offset - offset, 0) / lane_bytes);
    emu_witness witness = emu_witness_in(warp, warp->frame, instruction, lane);
    set_writer(r, is_users ? emu_place_report(warp->worker->launch, witness, GH_NEW(gh_report)) : NULL);
}

static void compute(emu_watcher *self, emu_warp *warp, emu_frame *frame, const emu_instruction *instruction,
                    emu_lanes lanes) {
    emu_compute_tainted(&((emu_scratch *)self)->taints, warp, frame, instruction, lanes);
}

static void note_update(emu_watcher *self, const emu_access *access, const emu_span *span) {
    emu_update_tainted(&((emu_scratch *)self)->taints, access, span);
}

// While origins are traced, marks are kept apart. Otherwise that of a value which really is undefined can hide `lost`.
static bool may_rest_on_lost_data(const replay *r, const emu_finding *finding) {
    if (finding->kind == GH_USE_AFTER_FREE) return r->may_lack_blocks && !finding->identity;
    if (finding->kind != GH_UNINITIALIZED || !r->scratch.has_lost_data) return false;
    return !r->plan->traces_origin || finding->varies & GH_VARIES_OTHER ||
           emu_whole_mark(r->scratch.taints.origins, (emu_mark)finding->origin.mark) == EMU_LOST_DATA;
}

// Lost data may keep a loop going for ever, so this is asked as the launch runs.
static bool should_go_on(emu_watcher *self, const emu_worker *worker) {
    replay *r = (replay *)self;
    GH_EACH (finding, &worker->findings.list) r->is_uncertain |= may_rest_on_lost_data(r, *finding);
    r->result.is_out_of_time |= gh_now() > r->plan->deadline;
    return !r->is_uncertain && !r->result.is_out_of_time;
}

static void discard_finding(GH_UNUSED void *context, gh_report *report) { gh_report_free(report); }

static void compute_slowly(emu_routine *routine) {
    GH_EACH (instruction, &routine->code) {
        if (instruction->kind == EMU_QUICK) instruction->kind = EMU_COMPUTE;
    }
}

// A kernel translated again, since a program finds its marks through its image's memory. The variables are shared.
typedef struct twin_program {
    gh_image image;
    emu_program *program;
} twin_program;

static emu_program *twin_of(replay *r, const emu_program *plain, bool is_traced) {
    static const emu_tool tracing = {.instrument = compute_slowly};
    uintptr_t key = (uintptr_t)plain;
    twin_program *twin = gh_map_get(&r->programs, &key, sizeof key);
    if (twin) return twin->program;
    twin = GH_NEW(twin_program);
    twin->image = *plain->image;
    twin->image.memory = &r->scratch.machine->memory;
    twin->program =
        emu_program_build_for(&twin->image, plain->routines.items[0]->function, is_traced ? &tracing : NULL);
    gh_map_set(&r->programs, &key, sizeof key, twin);
    return twin->program;
}

static void free_twin(void *twin) {
    emu_program_free(((twin_program *)twin)->program);
    free(twin);
}

static gh_status launch_again(replay *r, const emu_machine *original) {
    static const gh_launch_observer deaf = {.finding = discard_finding};
    const emu_entry *entry = r->entry;
    emu_machine *machine = r->scratch.machine;
    gh_launch request = entry->request;
    request.arguments = entry->data;
    request.observer = entry->is_checked ? &deaf : NULL;
    if (r->plan->traces_origin) {
        emu_taints_start_afresh(&r->scratch.taints);
        GH_PUSH(&r->launches, (marked_launch){entry, EMU_FIRST_TRACED + machine->memory.origins.causes.count});
    }
    bool is_traced = r->plan->traces_origin && entry->work.source;
    request.function = twin_of(r, request.function, is_traced);
    r->scratch.watcher.compute = is_traced ? compute : NULL;
    r->scratch.watcher.updated = is_traced ? note_update : NULL;
    machine->arch = entry->arch;
    machine->launches = entry->earlier_launches;
    // The race check has a say in the order of threads only where they release.
    bool needs_races = request.function->order_matters || request.function->traits & EMU_HAS_RELEASES;
    machine->backend.checks =
        GH_CHECK_INIT | (original->backend.checks & (needs_races ? GH_CHECK_ALL : ~GH_CHECK_RACE));
    gh_status status = emu_launch_run(machine, NULL, &request);
    r->is_uncertain |= emu_heap_end_launch(&machine->memory, NULL);
    return status;
}

// The other operations

static gh_status change_range(replay *r) {
    const emu_entry *entry = r->entry;
    emu_memory *memory = &r->scratch.machine->memory;
    if (hits_element(r, emu_whole_at(memory, entry->to), emu_window_offset(entry->to), entry->bytes))
        set_writer(r, NULL);
    if (entry->deed == EMU_UPLOADED) return emu_scratch_upload(&r->scratch, entry);
    GH_RETURN_IF_FAILED(emu_scratch_recall(&r->scratch, entry->to, entry->bytes));
    if (entry->deed == EMU_POISONED) return emu_poison(memory, entry->to, entry->bytes);
    GH_RETURN_IF_FAILED(emu_scratch_recall(&r->scratch, entry->from, entry->bytes));
    return emu_copy(memory, (gh_endpoint){.address = entry->to}, (gh_endpoint){.address = entry->from}, entry->bytes);
}

static bool do_again(replay *r, const emu_machine *original) {
    const emu_entry *entry = r->entry;
    emu_memory *memory = &r->scratch.machine->memory;
    gh_status status = NULL;
    if (entry->obstacle) return false;
    if (entry->deed == EMU_FREED) {
        emu_release(memory, emu_allocation_at(memory, entry->freed->address));
    } else {
        status = entry->deed == EMU_LAUNCHED ? launch_again(r, original) : change_range(r);
    }
    bool has_failed = status;
    gh_report_free(status);
    r->result.is_out_of_time |= gh_interrupted() || (entry != r->plan->last && gh_now() > r->plan->deadline);
    return !has_failed && !r->is_uncertain && !r->result.is_out_of_time;
}

// The origin

static emu_suspect suspect_for(const replay *r, emu_mark mark, emu_cause cause) {
    emu_suspect suspect = {.place = GH_NEW(gh_report)};
    GH_EACH (launch, &r->launches) {
        if (launch->first_mark <= mark) suspect.entry = launch->entry;
    }
    gh_text text = {0};
    emu_cause_describe(&cause, &text);
    suspect.place->message = gh_text_take(&text);
    suspect.place->file = gh_copy_string(cause.file);
    suspect.place->line = cause.line;
    suspect.place->buffer = cause.identity ? gh_copy_string(cause.identity->name) : NULL;
    return suspect;
}

static emu_lineage trace_back(replay *r, emu_mark mark) {
    emu_taints *taints = &r->scratch.taints;
    if (taints->infinities[mark]) r->result.became_nan = suspect_for(r, mark, emu_cause_of(taints->origins, mark));
    while (taints->infinities[mark]) mark = taints->infinities[mark];
    if (mark == EMU_LOST_DATA || mark == EMU_AROSE_EARLIER) return EMU_EARLIER;
    if (mark == EMU_UNWRITTEN) return EMU_NO_KERNEL;
    emu_cause cause = emu_cause_of(taints->origins, mark);
    if (!cause.file) return EMU_UNCLEAR;
    r->result.origin = suspect_for(r, mark, cause);
    if (!cause.text) return cause.space == PTX_GLOBAL || cause.space == PTX_CONST ? EMU_LOADED : EMU_UNSET;
    if (strcmp(cause.text, EMU_AROSE_TEXT) == 0) return EMU_AROSE;
    if (strcmp(cause.text, EMU_CONSTANT_TEXT) == 0) return taints->is_doubted[mark] ? EMU_CHOSEN : EMU_AROSE;
    if (gh_starts_with(cause.text, EMU_MOVED_TEXT)) return EMU_MOVED;
    return strcmp(cause.text, EMU_FIRST_SEEN_TEXT) == 0 ? EMU_FIRST_SEEN : EMU_UNSET;
}

static const emu_entry *run_all(replay *r, const emu_machine *machine) {
    const emu_replay_plan *plan = r->plan;
    uint64_t address = plan->allocation->address + (uint64_t)plan->offset;
    gh_status status = emu_scratch_open(&r->scratch, machine);
    if (!status) status = emu_scratch_recall(&r->scratch, address, element_size(r));
    if (status) {
        gh_report_free(status);
        return plan->first;
    }
    r->target = emu_allocation_at(&r->scratch.machine->memory, address);
    r->scratch.watcher.changing = open_unless_watched;
    r->scratch.watcher.stored = note_store;
    r->scratch.watcher.goes_on = should_go_on;
    for (r->entry = plan->first; r->entry != plan->last->later; r->entry = r->entry->later) {
        if (!do_again(r, machine)) return r->entry;
    }
    emu_mark mark = read_element(r, r->result.value);
    r->result.has_value = mark != EMU_LOST_DATA && (plan->traces_origin || !mark || !r->scratch.has_lost_data);
    if (plan->traces_origin) r->result.lineage = trace_back(r, mark);
    return NULL;
}

emu_replay_result emu_replay(const emu_machine *machine, const emu_replay_plan *plan) {
    replay *r = GH_NEW(replay);
    r->plan = plan;
    r->may_lack_blocks = machine->memory.heap;
    r->scratch.era = plan->first->era;
    r->scratch.marks_nonfinite = plan->traces_origin;
    r->scratch.raw_type = plan->type;
    r->result.failed = run_all(r, machine);
    emu_replay_result result = r->result;
    emu_scratch_close(&r->scratch);
    gh_map_clear(&r->programs, free_twin);
    GH_VEC_FREE(&r->launches);
    free(r);
    return result;
}

void emu_replay_result_free(emu_replay_result *result) {
    gh_report_free(result->writer.place);
    gh_report_free(result->origin.place);
    gh_report_free(result->became_nan.place);
    *result = (emu_replay_result){0};
}
