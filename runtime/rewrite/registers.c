// How many registers a rewritten kernel may have.
#include "runtime/rewrite/rewriter.h"

// A multiprocessor's registers are in four equal parts, and a thread gets its own in units.
enum { REGISTERS = 64 << 10, PARTS = 4, WARP = 32, UNIT = 8, FEWEST = 32, MOST = 255 };
// Left alone, ptxas takes a dozen more for the calls of exact checks; under a limit it saves a few around them instead.
enum { THRIFTY_EXTRA = 6, FEWEST_WITH_CALLS = 24 };

// The driver passes the workspace of a cooperative launch in %envreg.
static bool may_sync_grid(const ptx_module *module, const ptx_function *kernel) {
    gh_needs needs = gh_needs_of(module, kernel);
    bool reads_workspace = false;
    GH_EACH (function, &needs.functions) {
        for (size_t i = 0; i < (*function)->instruction_count; i++) {
            const ptx_instruction *instruction = &(*function)->instructions[i];
            const ptx_operand *source = instruction->operand_count == 2 ? &instruction->operands[1] : NULL;
            reads_workspace |=
                source && source->kind == PTX_OPERAND_SPECIAL && gh_starts_with(source->special, "%envreg");
        }
    }
    gh_needs_free(&needs);
    return reads_workspace;
}

uint32_t gh_register_limit(const ptx_module *module, const ptx_function *kernel, uint32_t registers,
                           uint32_t max_threads, bool is_thrifty) {
    // These directives already set the limit, and `setmaxnreg` counts on it.
    if (kernel->max_registers || kernel->min_blocks || !max_threads) return 0;
    uint32_t limit = REGISTERS / (uint32_t)gh_round_up(max_threads, (uint64_t)PARTS * WARP) / UNIT * UNIT;
    // All its blocks must be resident, so as many must fit as before. With the fewest, registers never limit that.
    if (may_sync_grid(module, kernel))
        limit = GH_MIN(limit, GH_MAX((uint32_t)gh_round_up(registers, UNIT), (uint32_t)FEWEST));
    if (is_thrifty) limit = GH_MIN(limit, GH_MAX(registers + THRIFTY_EXTRA, (uint32_t)FEWEST_WITH_CALLS));
    return GH_MIN(limit, (uint32_t)MOST);
}
