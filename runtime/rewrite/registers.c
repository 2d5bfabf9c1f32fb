// How many registers a rewritten kernel may have.
#include "runtime/rewrite/rewriter.h"

// A multiprocessor's registers are in four equal parts, and a thread gets its own in units.
enum { REGISTERS = 64 << 10, PARTS = 4, WARP = 32, UNIT = 8, FEWEST = 32, MOST = 255 };
// Left alone, ptxas takes a dozen more for the calls of exact checks; under a limit it saves a few around them instead.
enum { THRIFTY_EXTRA = 6, FEWEST_WITH_CALLS = 24 };

bool rw_may_sync_grid(const gh_needs *needs) {
    GH_EACH (function, &needs->functions) {
        for (size_t i = 0; i < (*function)->instruction_count; i++) {
            const ptx_instruction *instruction = &(*function)->instructions[i];
            const ptx_operand *source = instruction->operand_count == 2 ? &instruction->operands[1] : NULL;
            if (source && source->kind == PTX_OPERAND_SPECIAL && gh_starts_with(source->special, "%envreg"))
                return true;
        }
    }
    return false;
}

// Whether it can see what another block has just written.
static bool polls(const ptx_instruction *instruction) {
    ptx_space space = rw_space_of(instruction);
    if ((space != PTX_GLOBAL && space != PTX_GENERIC) || ptx_type_is_float(rw_type_of(instruction))) return false;
    bool is_fresh = false;
    for (uint32_t i = 0; i < instruction->spelling->modifier_count; i++)
        is_fresh |= rw_is_among(instruction->spelling->modifiers[i], " volatile relaxed acquire cv cg ");
    return rw_is(instruction, "atom") || (rw_is(instruction, "ld") && is_fresh);
}

// As at a barrier of the kernel's own making: it polls in a loop, or in a function, which a loop may call.
static bool may_wait_for_blocks(const gh_needs *needs) {
    GH_EACH (function, &needs->functions) {
        size_t after_poll = 0;
        for (size_t i = 0; i < (*function)->instruction_count; i++) {
            const ptx_instruction *instruction = &(*function)->instructions[i];
            if (polls(instruction)) after_poll = i + 1;
            if (after_poll && !(*function)->is_kernel) return true;
            const ptx_operand *target = instruction->operands;
            if (rw_is(instruction, "bra") && instruction->operand_count && target->kind == PTX_OPERAND_LABEL &&
                target->label->position < after_poll)
                return true;
        }
    }
    return false;
}

static bool trades_registers(const ptx_function *function) {
    for (size_t i = 0; i < function->instruction_count; i++)
        if (rw_is(&function->instructions[i], "setmaxnreg")) return true;
    return false;
}

// `setmaxnreg` waits for registers that other warps give up, so it counts on the number that the directives fix.
static bool can_keep_trading(const ptx_function *kernel, const gh_needs *needs) {
    bool has_threads = kernel->max_threads[0] || kernel->required_threads[0];
    bool can = has_threads && (kernel->max_registers || kernel->min_blocks);
    GH_EACH (function, &needs->functions) can = can && trades_registers(*function) == (*function == kernel);
    return can;
}

uint32_t gh_register_limit(const ptx_module *module, const ptx_function *kernel, uint32_t registers,
                           uint32_t max_threads, bool is_thrifty) {
    gh_needs needs = gh_needs_of(module, kernel);
    bool keeps_trading = is_thrifty && can_keep_trading(kernel, &needs);
    bool syncs_grid = rw_may_sync_grid(&needs) || (!module->is_debug && may_wait_for_blocks(&needs));
    gh_needs_free(&needs);
    if (keeps_trading || !max_threads) return 0;
    uint32_t limit = REGISTERS / (uint32_t)gh_round_up(max_threads, (uint64_t)PARTS * WARP) / UNIT * UNIT;
    // All its blocks must be resident, so as many must fit as before. With the fewest, registers never limit that.
    if (syncs_grid) limit = GH_MIN(limit, GH_MAX((uint32_t)gh_round_up(registers, UNIT), (uint32_t)FEWEST));
    if (is_thrifty) limit = GH_MIN(limit, GH_MAX(registers + THRIFTY_EXTRA, (uint32_t)FEWEST_WITH_CALLS));
    if (kernel->max_registers) limit = GH_MIN(limit, kernel->max_registers);
    return GH_MIN(limit, (uint32_t)MOST);
}

static uint32_t limit_of(const rw_module *m, const ptx_function *function) {
    return m->request->max_registers ? m->request->max_registers[function->index] : 0;
}

// Of two `.maxnreg` the last counts, so this one goes just before the body.
void rw_write_register_limit(rw_module *m, const ptx_signature *signature) {
    uint32_t limit = limit_of(m, signature->function);
    if (!limit || !signature->has_body) return;
    ptx_lexer lexer = rw_lexer_at(m->module, signature->list_begin ? signature->list_end : signature->name_end);
    while (ptx_next_token(&lexer).kind != '{') continue;
    rw_insert(&m->splicer, rw_place_of(&lexer) - 1);
    rw_write(&m->splicer, ".maxnreg %u ", limit);
}

// It is only a hint. Under a new limit it might wait for ever, or leave a warp too few registers for a check's call.
void rw_drop_register_trades(rw_module *m, const ptx_function *function) {
    if (function->is_kernel && !limit_of(m, function)) return;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        if (rw_is(instruction, "setmaxnreg")) rw_replace(&m->splicer, instruction->begin, instruction->end);
    }
}
