#include "runtime/emu/checks/registers_in_flight.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/tensor_memory.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/stop.h"

enum { BANNER_BYTES = 256 };

typedef enum role { NO_ROLE, ACCUMULATOR, FACTOR, LOADED } role;

typedef struct watched {
    uint32_t group, site; // of the latest instruction that gave it its role; for a load, that load's number
    uint32_t stretch;     // the one in which anything else last touched it, or that product was started
    uint32_t touch_site;
    uint16_t shape;
    uint8_t role, touch; // `touch` is an emu_probe_kind
    bool is_touched;     // since that instruction
    bool is_copied;      // a move has taken the value on, so this register is free
} watched;

// Groups are counted from 1. A stretch is the time from one fence to the next, and the first is 0.
typedef struct warp_state {
    watched *registers;
    uint32_t committed, completed;
    uint32_t stretch, fence_site;
    bool has_waited; // in this stretch
} warp_state;

static void release(void *state) {
    for (warp_state *w = state; w < (warp_state *)state + EMU_MAX_WARPS; w++) free(w->registers);
}

static const emu_extension extension = {.size = EMU_MAX_WARPS * sizeof(warp_state), .release = release};

// NULL if nothing is checked.
static warp_state *state_of(const emu_warp *warp) {
    const emu_program *program = warp->worker->launch->program;
    if (!(warp->checks & GH_CHECK_RACE)) return NULL;
    warp_state *state = (warp_state *)emu_state_of(warp->block, &extension) + warp->index;
    if (!state->registers) state->registers = gh_alloc(program->watched_registers + 1, sizeof(watched));
    return state;
}

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = gh_fail(finding->kind, "%s", finding->action);
    if (finding->other_action)
        report->other = emu_place_report(launch, finding->other, gh_fail(finding->kind, "%s", finding->other_action));
    return report;
}

static void report(emu_warp *warp, const emu_instruction *instruction, const char *what, uint32_t other_site,
                   const char *other) {
    emu_finding finding = {.kind = GH_DATA_RACE,
                           .by = emu_witness_in(warp, warp->frame, instruction, emu_first_lane(warp->running)),
                           .count = 1,
                           .word = word,
                           .action = what,
                           .other_action = other};
    finding.other = (emu_witness){finding.by.block, finding.by.thread, other_site};
    emu_findings_add(&warp->worker->findings, &finding);
}

static bool is_in_flight(const warp_state *state, const watched *reg, role as) {
    return reg->role == as && reg->group > state->completed;
}

static void report_early(emu_warp *warp, const emu_instruction *instruction, const watched *reg, const char *what) {
    report(warp, instruction, what, reg->site, "while this wgmma is in flight: no wgmma.wait_group has covered it");
}

static void check_write(emu_warp *warp, const emu_instruction *instruction, const warp_state *state,
                        const watched *reg) {
    if (reg->is_copied) return;
    if (is_in_flight(state, reg, ACCUMULATOR)) report_early(warp, instruction, reg, "an accumulator is overwritten");
    if (is_in_flight(state, reg, FACTOR)) report_early(warp, instruction, reg, "a register of A is overwritten");
}

static void check_read(emu_warp *warp, const emu_instruction *instruction, const warp_state *state, watched *reg) {
    if (is_in_flight(state, reg, ACCUMULATOR)) report_early(warp, instruction, reg, "an accumulator is read");
    if (reg->role != LOADED) return;
    emu_tensor_complete_loads(warp, reg->group);
    reg->role = NO_ROLE;
}

static watched touched(const warp_state *state, uint32_t site, emu_probe_kind kind) {
    return (watched){.stretch = state->stretch, .touch_site = site, .touch = (uint8_t)kind, .is_touched = true};
}

// What a move's results inherit: the state of the source that completes last. NULL if none has a role.
static const watched *moved_state(warp_state *state, const emu_probe *probe) {
    const watched *latest = NULL;
    for (unsigned i = probe->result_count; i < probe->count; i++) {
        const watched *source = &state->registers[probe->registers[i]];
        if (source->role != ACCUMULATOR && source->role != LOADED) continue;
        if (!latest || source->group > latest->group) latest = source;
    }
    return latest;
}

bool emu_run_probe(emu_warp *warp, const emu_instruction *instruction, GH_UNUSED emu_lanes lanes) {
    warp_state *state = state_of(warp);
    if (!state) return true;
    const emu_probe *probe = EMU_OWN_MODIFIERS(const emu_probe, instruction);
    const watched *moved = probe->kind == EMU_PROBES_MOVE ? moved_state(state, probe) : NULL;
    watched result = moved ? *moved : touched(state, emu_user_site(warp, warp->frame, instruction), probe->kind);
    result.is_copied = false;
    for (unsigned i = probe->result_count; i < probe->count; i++) {
        watched *source = &state->registers[probe->registers[i]];
        if (probe->kind == EMU_PROBES_MOVE) {
            source->is_copied |= source->role == ACCUMULATOR;
        } else {
            check_read(warp, instruction, state, source);
        }
    }
    for (unsigned i = 0; i < probe->result_count; i++) {
        watched *reg = &state->registers[probe->registers[i]];
        if (!moved || reg->role != ACCUMULATOR) check_write(warp, instruction, state, reg);
        *reg = result;
    }
    return true;
}

void emu_registers_fence(emu_warp *warp, const emu_instruction *instruction) {
    warp_state *state = state_of(warp);
    if (!state) return;
    state->stretch++;
    state->fence_site = emu_user_site(warp, warp->frame, instruction);
    state->has_waited = false;
}

static unsigned depth_of(const ptx_site *site) {
    unsigned depth = 0;
    for (const ptx_location *call = site->inlined_at; call; call = call->inlined_at) depth++;
    return depth;
}

// Where the site is within the function that lies `level` inlined calls below the outermost. Its own column is unknown.
static ptx_location place_at(const ptx_site *site, unsigned level) {
    unsigned depth = depth_of(site);
    if (level >= depth) return (ptx_location){.line = level == depth ? (uint32_t)site->line : 0};
    const ptx_location *call = site->inlined_at;
    while (--depth > level) call = call->inlined_at;
    return *call;
}

static bool is_same_call(ptx_location a, ptx_location b) {
    return a.file && a.file == b.file && a.line == b.line && a.column == b.column;
}

// Whether the source has the three in this order, in the innermost function that holds them all.
static bool are_in_order(const emu_program *program, uint32_t first, uint32_t second, uint32_t third) {
    const ptx_site *sites = program->sites.items;
    const ptx_module *module = program->image->module;
    if ((sites[first].is_ptx || sites[second].is_ptx || sites[third].is_ptx) &&
        memmem(module->text, GH_MIN(module->text_size, BANNER_BYTES), "Generated by", 12))
        return false;
    for (unsigned level = 0;; level++) {
        ptx_location a = place_at(&sites[first], level), b = place_at(&sites[second], level),
                     c = place_at(&sites[third], level);
        if (!is_same_call(a, b) || !is_same_call(b, c)) return a.line < b.line && b.line < c.line;
    }
}

static bool lacks_fence(const emu_program *program, const warp_state *state, const watched *reg, uint32_t site) {
    if (!reg->is_touched || reg->stretch != state->stretch) return false;
    if (!state->stretch || reg->touch == EMU_PROBES_LOAD) return true;
    if (state->has_waited && reg->touch == EMU_PROBES_COMPUTATION) return true;
    return are_in_order(program, state->fence_site, reg->touch_site, site);
}

static void take_register(emu_warp *warp, const emu_instruction *instruction, const warp_state *state, watched *reg,
                          watched taken) {
    const char *unfenced = "a wgmma needs a wgmma.fence between it and an earlier access to its registers";
    bool is_reshaped = reg->role == ACCUMULATOR && reg->shape != taken.shape && reg->stretch == state->stretch;
    if (taken.role == FACTOR) {
        check_read(warp, instruction, state, reg);
    } else if (is_in_flight(state, reg, FACTOR)) {
        check_write(warp, instruction, state, reg);
    }
    if (lacks_fence(warp->worker->launch->program, state, reg, taken.site)) {
        report(warp, instruction, unfenced, reg->touch_site, "this wrote one of them, and no fence has followed");
    } else if (is_reshaped && taken.role == ACCUMULATOR) {
        report(warp, instruction, unfenced, reg->site, "this product of another shape has the same accumulators");
    } else if (!state->stretch) {
        report(warp, instruction, "a warpgroup needs a wgmma.fence before its first wgmma", 0, NULL);
    }
    *reg = taken;
}

// NULL for what is not a watched register.
static watched *register_at(const emu_warp *warp, const warp_state *state, const ptx_operand *text) {
    const uint16_t *numbers = warp->frame->routine->watch_numbers;
    bool is_watched = numbers && text->kind == PTX_OPERAND_REGISTER && numbers[text->reg];
    return is_watched ? &state->registers[numbers[text->reg]] : NULL;
}

void emu_registers_multiply(emu_warp *warp, const emu_instruction *instruction, uint16_t shape) {
    warp_state *state = state_of(warp);
    if (!state) return;
    watched taken = {.group = state->committed + 1,
                     .site = emu_user_site(warp, warp->frame, instruction),
                     .stretch = state->stretch,
                     .shape = shape};
    for (unsigned operand = 2; operand--;) {
        const ptx_operand *text = &instruction->text->operands[operand];
        taken.role = operand ? FACTOR : ACCUMULATOR;
        for (uint32_t i = 0; text->kind == PTX_OPERAND_VECTOR && i < text->count; i++) {
            watched *reg = register_at(warp, state, &text->items[i]);
            if (reg) take_register(warp, instruction, state, reg, taken);
        }
    }
}

void emu_registers_commit(emu_warp *warp) {
    warp_state *state = state_of(warp);
    if (state) state->committed++;
}

void emu_registers_wait(emu_warp *warp, uint32_t groups_left) {
    warp_state *state = state_of(warp);
    if (!state) return;
    if (state->committed - state->completed > groups_left) state->completed = state->committed - groups_left;
    state->has_waited = true;
}

void emu_registers_load(emu_warp *warp, const emu_instruction *instruction, uint32_t load) {
    warp_state *state = state_of(warp);
    const ptx_operand *text = instruction->text->operands;
    for (uint32_t i = 0; state && i < instruction->result_count; i++) {
        watched *reg = register_at(warp, state, text->kind == PTX_OPERAND_VECTOR ? &text->items[i] : text);
        if (reg) *reg = (watched){.group = load, .role = LOADED};
    }
}
