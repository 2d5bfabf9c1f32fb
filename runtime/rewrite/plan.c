// Deciding how each access of a function is checked, and which share a quick check.
#include "runtime/rewrite/rewriter.h"

enum { MAX_OFFSET = 1 << 28 };

// What is known of a register at the instruction being planned. Zeros mean nothing, as does all from an earlier block.
typedef struct register_state {
    uint32_t written_before; // the instruction after the last one that wrote it
    // It is `base` plus `offset`, for as long as `base` is not written.
    bool is_sum;
    uint32_t base, scope;
    int64_t offset;
    rw_group *groups; // of its present value
    uint32_t groups_block;
} register_state;

typedef struct planner {
    rw_function *f;
    rw_range *ranges;
    register_state *registers;
    bool *is_label;
    int32_t *loop_changes; // how many more loops an instruction is in than the one before it
    int32_t loop_depth;
    uint32_t block; // its first instruction
    bool is_run_open;
    size_t runs_before_carry; // those that started before the carry flag was last read or written
    GH_VEC(uint32_t) cached_loads;
} planner;

static void find_labels_and_loops(planner *p) {
    const ptx_function *function = p->f->function;
    for (size_t i = 0; i < function->label_count; i++) p->is_label[function->labels[i]->position] = true;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        if (!rw_is(instruction, "bra") || !instruction->operand_count) continue;
        const ptx_operand *target = instruction->operands;
        if (target->kind != PTX_OPERAND_LABEL || target->label->position > i) continue;
        p->loop_changes[target->label->position]++;
        p->loop_changes[i + 1]--;
    }
}

static bool is_bounded(const rw_function *f, const ptx_variable *variable, ptx_space space) {
    bool has_size = variable->space == PTX_SHARED || (variable->space == PTX_GLOBAL && variable->linkage != PTX_EXTERN);
    return has_size && (space == PTX_GENERIC || space == variable->space) && rw_can_name(f->function, variable);
}

static bool find_candidates(const rw_function *f, ptx_space space, rw_check *check) {
    size_t count = 0;
    for (uint32_t i = 0; i < f->origins.root_count && count < RW_MAX_CANDIDATES; i++) {
        const ptx_variable *variable = f->origins.roots[i].variable;
        if (check->origin.sources & f->origins.shared & rw_root_bit(i) && is_bounded(f, variable, space))
            check->variables[count++] = variable;
    }
    return count > 0;
}

// Pointers that different instructions have loaded get different caches, as far as those go.
static uint32_t cache_for(planner *p, uint32_t loaded_at) {
    size_t index = 0;
    while (index < p->cached_loads.count && p->cached_loads.items[index] != loaded_at) index++;
    if (index == p->cached_loads.count) GH_PUSH(&p->cached_loads, loaded_at);
    p->f->cache_count = (uint32_t)GH_MIN(p->cached_loads.count, (size_t)RW_CACHES);
    return (uint32_t)(index % RW_CACHES);
}

// Whether the base is a register that has a name and a width which this space takes, or no register.
static bool has_usable_base(const rw_function *f, const rw_reference *reference) {
    const ptx_operand *base = reference->base;
    if (base->kind != PTX_OPERAND_REGISTER)
        return base->kind == PTX_OPERAND_VARIABLE || base->kind == PTX_OPERAND_INTEGER;
    const ptx_instruction *definition = f->origins.definitions[base->reg];
    unsigned bits = rw_register_bits(f, base->reg);
    return (!definition || definition->end) && (bits == 64 || bits == rw_width_of(reference->space));
}

static rw_check choose_check(planner *p, const rw_reference *reference) {
    rw_function *f = p->f;
    ptx_space space = reference->space;
    rw_value value = rw_value_of(&f->origins, reference->base);
    gh_origin origin = value.origin;
    const ptx_variable *variable = rw_variable_of(&f->origins, origin);
    bool is_elsewhere =
        variable && space == PTX_GENERIC && variable->space != PTX_GLOBAL && variable->space != PTX_SHARED;
    bool is_the_drivers = value.is_workspace && space != PTX_SHARED && !origin.sources && !origin.is_opaque;
    if (is_elsewhere || is_the_drivers || rw_is_proven(&f->origins, p->ranges, reference))
        return (rw_check){.kind = RW_NOT_NEEDED};
    if (!has_usable_base(f, reference) || (reference->may_be_remote && !variable) ||
        (value.is_remote && space == PTX_GENERIC))
        return (rw_check){.kind = RW_NOT_POSSIBLE};
    if (!variable && space == PTX_SHARED && f->shared.count == 1) variable = f->shared.items[0];
    if (variable && is_bounded(f, variable, space)) return (rw_check){.kind = RW_IN_VARIABLE, .variables = {variable}};
    if (reference->may_be_remote) return (rw_check){.kind = RW_NOT_POSSIBLE};

    rw_check check = {.kind = RW_BY_ADDRESS, .origin = origin};
    check.is_global = space == PTX_GLOBAL || (space == PTX_GENERIC && !origin.is_opaque && origin.sources &&
                                              !(origin.sources & ~f->origins.words));
    if (reference->base->kind != PTX_OPERAND_REGISTER) return check;
    if (!check.is_global && find_candidates(f, space, &check)) {
        check.kind = RW_IN_ANY_OF;
    } else if (space != PTX_SHARED && origin.anchors & f->origins.words && !(origin.sources & ~f->origins.words) &&
               f->tie_limit) {
        check.kind = RW_TIED;
    } else if (space != PTX_SHARED && p->loop_depth && !f->parent->module->is_debug && reference->sizing < RW_COUNTED) {
        check.kind = RW_CACHED;
        check.cache = cache_for(p, value.loaded_at);
    }
    return check;
}

static bool is_same_origin(gh_origin a, gh_origin b) {
    return a.anchors == b.anchors && a.sources == b.sources && a.others == b.others && a.is_opaque == b.is_opaque;
}

static bool can_join(const rw_group *group, const rw_check *check, const rw_reference *reference) {
    const rw_check *own = &group->check;
    return own->kind == check->kind && own->variables[0] == check->variables[0] && own->cache == check->cache &&
           is_same_origin(own->origin, check->origin) && group->reference->space == reference->space &&
           group->reference->sizing < RW_COUNTED && reference->sizing < RW_COUNTED;
}

static rw_group *group_for(planner *p, uint32_t index, rw_check *check, const rw_reference *reference) {
    if (check->kind < RW_IN_VARIABLE || check->kind == RW_BY_ADDRESS || reference->base->kind != PTX_OPERAND_REGISTER)
        return NULL;
    if (reference->offset < -MAX_OFFSET || reference->offset > MAX_OFFSET) return NULL;
    uint32_t base = reference->base->reg;
    int64_t first = reference->offset;
    register_state *state = &p->registers[base];
    if (state->is_sum && state->written_before > p->block &&
        state->scope == p->f->function->instructions[index].scope &&
        p->registers[state->base].written_before < state->written_before) {
        first += state->offset;
        base = state->base;
        state = &p->registers[base];
    }
    check->offset = first;
    int64_t last = first + (reference->sizing < RW_COUNTED ? reference->size : 0);
    if (state->groups_block != p->block) state->groups = NULL;
    rw_group *group = state->groups;
    while (group && !can_join(group, check, reference)) group = group->next;
    if (!group) {
        rw_group made = {
            *check, reference, base, state->written_before, first, last, p->loop_depth > 0, .next = state->groups};
        state->groups = group = gh_copy_bytes(&made, sizeof made);
        state->groups_block = p->block;
        GH_PUSH(&p->f->groups, group);
    }
    group->operands++;
    group->first = GH_MIN(group->first, first);
    group->last = GH_MAX(group->last, last);
    return group;
}

// A size that is in a register may still be a constant, and a predicate looks like any other register.
static void refine_size(planner *p, rw_reference *reference) {
    if (!reference->amount) return;
    if (reference->amount->kind == PTX_OPERAND_REGISTER && rw_register_bits(p->f, reference->amount->reg) == 1) {
        reference->sizing = RW_IGNORABLE;
        return;
    }
    rw_range range = rw_range_of(&p->f->origins, p->ranges, reference->amount);
    if (!range.is_known || range.variable || range.least != range.most || range.most > MAX_OFFSET >> 10) return;
    uint32_t amount = (uint32_t)range.most;
    if (reference->sizing == RW_STRIDED)
        amount = reference->size + amount * reference->steps * reference->element_bits / 8;
    reference->size = reference->sizing == RW_AT_MOST ? GH_MIN(amount, reference->size) : amount;
    reference->sizing = RW_FIXED;
}

static bool is_set_before(const planner *p, const ptx_operand *operand, uint32_t instruction) {
    return !operand || operand->kind != PTX_OPERAND_REGISTER ||
           p->registers[operand->reg].written_before <= instruction;
}

// A step joins a run if all that it is judged by is there at the run's start.
static void add_to_runs(planner *p, const rw_step *step) {
    rw_function *f = p->f;
    const ptx_instruction *instructions = f->function->instructions;
    rw_run *run = p->is_run_open ? &f->runs.items[f->runs.count - 1] : NULL;
    uint32_t start = run ? f->steps.items[run->begin].instruction : 0;
    bool is_quick = true, fits = run && instructions[start].scope == instructions[step->instruction].scope;
    fits = fits && run->operands + step->access.count <= RW_MAX_RUN_OPERANDS &&
           is_set_before(p, instructions[step->instruction].guard, start);
    for (uint32_t i = 0; i < step->access.count; i++) {
        const rw_check *check = &step->checks[i];
        const rw_reference *reference = &step->access.references[i];
        fits &= reference->sizing == RW_FIXED || is_set_before(p, reference->amount, start);
        is_quick &= check->group || check->kind < RW_IN_VARIABLE;
        fits &= !check->group || check->group->available_from <= start;
    }
    if (!fits || !is_quick) GH_PUSH(&f->runs, (rw_run){.begin = f->steps.count - 1, .is_quick = is_quick});
    run = &f->runs.items[f->runs.count - 1];
    run->end = f->steps.count;
    run->operands += step->access.count;
    run->is_collective |= rw_is_collective(step->access.form);
    p->is_run_open = is_quick;
}

// Returns whether it gets a check. The steps have room for it, so that groups can point into them.
static bool plan_access(planner *p, uint32_t index, rw_access access) {
    rw_function *f = p->f;
    rw_step *step = &f->steps.items[f->steps.count];
    *step = (rw_step){.instruction = index, .access = access};
    bool is_needed = false, is_complete = access.form != RW_UNCHECKED, is_untied = false, may_be_shared = false;
    for (uint32_t i = 0; i < access.count && access.form != RW_UNCHECKED; i++) {
        refine_size(p, &step->access.references[i]);
        rw_check check = step->checks[i] = choose_check(p, &step->access.references[i]);
        if (access.form == RW_MBARRIER && check.kind != RW_NOT_NEEDED) check.kind = RW_NOT_POSSIBLE;
        bool is_in_shared = access.references[i].space == PTX_SHARED;
        bool is_looked_up = check.kind > RW_IN_VARIABLE && check.kind != RW_TIED;
        is_needed |= check.kind >= RW_IN_VARIABLE;
        is_complete &= check.kind != RW_NOT_POSSIBLE;
        may_be_shared |= is_looked_up && !check.is_global;
        is_untied |= is_looked_up && !is_in_shared;
    }
    rw_summary *summary = &f->parent->summaries[f->function->index];
    summary->unchecked += !is_complete;
    summary->untied += is_untied;
    summary->maybe_shared += is_complete && may_be_shared;
    if (!is_needed) return false;
    f->steps.count++;
    for (uint32_t i = 0; i < access.count; i++)
        step->checks[i].group = group_for(p, index, &step->checks[i], &step->access.references[i]);
    add_to_runs(p, step);
    return true;
}

static void note_results(planner *p, uint32_t index) {
    const ptx_instruction *instruction = &p->f->function->instructions[index];
    const ptx_operand *operands = instruction->operands;
    register_state state = {.written_before = index + 1, .scope = instruction->scope};
    if (instruction->operand_count == 3 && !instruction->guard && instruction->end &&
        operands[1].kind == PTX_OPERAND_REGISTER && operands[2].kind == PTX_OPERAND_INTEGER &&
        rw_is_among(instruction->spelling->text, " add.s32 add.u32 add.s64 add.u64 ")) {
        state.base = operands[1].reg;
        state.offset = (int64_t)operands[2].bits;
        state.is_sum = state.offset > -MAX_OFFSET && state.offset < MAX_OFFSET;
    }
    uint32_t count;
    for (const ptx_operand *result = rw_results_of(instruction, &count); count--; result++)
        if (result->kind == PTX_OPERAND_REGISTER) p->registers[result->reg] = state;
}

static void note_carry(planner *p, const ptx_instruction *instruction) {
    bool reads = rw_is_among(instruction->spelling->opcode, " addc subc madc ");
    for (size_t i = p->runs_before_carry; reads && i < p->f->runs.count; i++) p->f->runs.items[i].keeps_carry = true;
    if (reads || ptx_has_modifier(instruction->spelling, "cc")) p->runs_before_carry = p->f->runs.count;
}

void rw_plan(rw_function *f) {
    const ptx_function *function = f->function;
    size_t count = function->instruction_count, accesses = 0;
    planner p = {.f = f,
                 .ranges = gh_alloc(function->register_count + 1, sizeof(rw_range)),
                 .registers = gh_alloc(function->register_count + 1, sizeof(register_state)),
                 .is_label = gh_alloc(count + 1, sizeof(bool)),
                 .loop_changes = gh_alloc(count + 1, sizeof(int32_t))};
    find_labels_and_loops(&p);
    for (size_t i = 0; i < count; i++) accesses += rw_access_of(&function->instructions[i]).form != RW_NO_ACCESS;
    GH_RESERVE(&f->steps, accesses + 1);
    for (uint32_t i = 0; i < count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        p.loop_depth += p.loop_changes[i];
        if (p.is_label[i] || (i && rw_is_among(instruction[-1].spelling->opcode, " bra brx ret exit "))) {
            p.block = i;
            p.is_run_open = false;
        }
        rw_access access = rw_access_of(instruction);
        bool is_checked = access.form != RW_NO_ACCESS && plan_access(&p, i, access);
        if (!is_checked && !rw_may_be_copied(instruction)) p.is_run_open = false;
        note_results(&p, i);
        note_carry(&p, instruction);
    }
    free(p.ranges);
    free(p.registers);
    free(p.is_label);
    free(p.loop_changes);
    GH_VEC_FREE(&p.cached_loads);
}

uint32_t rw_tie_of(rw_function *f, const rw_group *group) {
    gh_rewritten *out = f->parent->out;
    gh_rewritten_kernel *kernel = rw_kernel_of(f);
    for (uint32_t i = 0; i < kernel->tie_count; i++) {
        gh_tie *tie = &out->ties.items[kernel->first_tie + i];
        if (tie->first != group->first || tie->last != group->last || !is_same_origin(tie->origin, group->check.origin))
            continue;
        tie->accesses += group->operands;
        return i;
    }
    if (kernel->tie_count == f->tie_limit) return UINT32_MAX;
    GH_PUSH(&out->ties, (gh_tie){group->check.origin, group->first, group->last, group->operands});
    return kernel->tie_count++;
}
