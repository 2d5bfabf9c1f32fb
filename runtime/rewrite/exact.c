// Judging each operand of a run, and writing its accesses so that a bad one touches nothing.
//
// All are judged before the run, into one bit each of %__gh_rights. The copy is then straight code too, and needs no
// more registers than the original; with calls between its accesses, it needs three times as many.
#include <inttypes.h>

#include "runtime/rewrite/rewriter.h"

// Sets %__gh_a32 to a shared address, or %__gh_a64 to any other.
static void write_address(rw_function *f, const ptx_operand *base, int64_t offset, ptx_space space) {
    unsigned width = rw_width_of(space);
    const char *to = width == 32 ? "%__gh_a32" : "%__gh_a64";
    if (base->kind == PTX_OPERAND_VARIABLE)
        rw_write_variable_address(f, to, base->variable, space);
    else if (base->kind == PTX_OPERAND_REGISTER && rw_register_bits(f, base->reg) != width)
        rw_write(f->splicer, "cvt.u32.u64 %s, %s; ", to, rw_name(f, base));
    else
        rw_write(f->splicer, "mov.b%u %s, %s; ", width, to, rw_name(f, base));
    if (offset)
        rw_write(f->splicer, "add.s%u %s, %s, %" PRId64 "; ", width, to, to, width == 32 ? (int32_t)offset : offset);
}

// Turns the address into an offset in %__gh_a64, and puts the size in %__gh_b64.
static void write_variable_terms(rw_function *f, const ptx_variable *variable, const rw_reference *reference) {
    rw_splicer *out = f->splicer;
    ptx_space space = reference->space;
    // Kernels reach another block's copy of an array by changing the rank, which GPUs keep above the low 24 bits.
    const char *without_rank = reference->may_be_remote ? "bfe.s32 %__gh_a32, %__gh_a32, 0, 24; " : "";
    rw_write_variable_address(f, space == PTX_SHARED ? "%__gh_b32" : "%__gh_b64", variable, space);
    if (space == PTX_SHARED)
        rw_write(out, "sub.s32 %%__gh_a32, %%__gh_a32, %%__gh_b32; %scvt.s64.s32 %%__gh_a64, %%__gh_a32; ",
                 without_rank);
    else
        rw_write(out, "sub.s64 %%__gh_a64, %%__gh_a64, %%__gh_b64; ");
    if (rw_is_dynamic(variable))
        rw_write(out, "mov.u32 %%__gh_b32, %%dynamic_smem_size; cvt.u64.u32 %%__gh_b64, %%__gh_b32; ");
    else
        rw_write(out, "mov.b64 %%__gh_b64, %" PRIu64 "; ", variable->size);
}

static void write_target(rw_function *f, const rw_check *check, ptx_space space) {
    if (check->kind == RW_TIED && check->group && check->group->tie != UINT32_MAX) {
        size_t targets = sizeof(gh_launch_header) + rw_kernel_of(f)->tie_count * sizeof(gh_window);
        rw_write(f->splicer, "ld.param.u32 %%__gh_b32, [__gh_launch+%zu]; ",
                 targets + check->group->tie * sizeof(uint32_t));
        return;
    }
    uint32_t target = check->kind == RW_IN_VARIABLE ? GH_TARGET_VARIABLE | check->variables[0]->index
                      : space == PTX_SHARED         ? GH_TARGET_SHARED_BY_ADDRESS
                                                    : GH_TARGET_BY_ADDRESS;
    rw_write(f->splicer, "mov.b32 %%__gh_b32, 0x%X; ", target);
}

static void write_site(rw_function *f, const rw_step *step, bool is_write) {
    size_t site = GH_PUSH(&f->parent->out->sites, (gh_checked_site){f->function->index, step->instruction, is_write});
    rw_write(f->splicer, "mov.b32 %%__gh_c32, %zu; ", site);
    if (!rw_defers_to_caller(f, step->instruction)) return;
    rw_write(f->splicer, "setp.ge.s32 %%__gh_p, %%__gh_caller, 0; @%%__gh_p add.s32 %%__gh_c32, %%__gh_caller, %d; ",
             is_write);
}

static const ptx_operand *matrices_of(const ptx_instruction *instruction, uint32_t *out_count) {
    const ptx_operand *data = &instruction->operands[rw_is(instruction, "stmatrix")];
    *out_count = data->kind == PTX_OPERAND_VECTOR ? data->count : 1;
    return data->kind == PTX_OPERAND_VECTOR ? data->items : data;
}

// The size is 0 for a thread that touches nothing.
static void write_size_touched(rw_function *f, const rw_step *step, const rw_reference *reference) {
    const ptx_instruction *instruction = &f->function->instructions[step->instruction];
    const ptx_operand *guard = instruction->guard;
    rw_write_size(f, reference);
    if (guard) rw_write(f->splicer, "@%s%s mov.b32 %%__gh_size, 0; ", guard->negated ? "" : "!", rw_name(f, guard));
    if (step->access.form != RW_MATRIX) return;
    uint32_t count;
    matrices_of(instruction, &count);
    // Eight lanes give the rows of each matrix.
    rw_write(f->splicer,
             "mov.u32 %%__gh_a32, %%laneid; setp.ge.u32 %%__gh_p, %%__gh_a32, %u; @%%__gh_p mov.b32 %%__gh_size, 0; ",
             8 * count);
}

// Sets %__gh_b32 to 1 if the operand may be touched, else to 0.
static void write_judgement(rw_function *f, const rw_step *step, uint32_t operand) {
    const rw_reference *reference = &step->access.references[operand];
    const rw_check *check = &step->checks[operand];
    rw_splicer *out = f->splicer;
    if (check->kind < RW_IN_VARIABLE) {
        rw_write(out, "mov.b32 %%__gh_b32, 1; ");
        return;
    }
    bool is_kernel = f->function->is_kernel, is_variable = check->kind == RW_IN_VARIABLE;
    write_size_touched(f, step, reference);
    if (check->group)
        write_address(f, &(ptx_operand){PTX_OPERAND_REGISTER, .reg = check->group->base}, check->offset,
                      reference->space);
    else
        write_address(f, reference->base, reference->offset, reference->space);
    if (is_variable) write_variable_terms(f, check->variables[0], reference);
    write_target(f, check, reference->space);
    write_site(f, step, reference->is_write);
    if (is_variable || (check->is_global && is_kernel)) {
        rw_write(out,
                 is_kernel ? "ld.param.u64 %%__gh_c64, [__gh_launch]; " : "ld.local.u64 %%__gh_c64, [%%__gh_frame]; ");
        if (!is_variable) rw_write(out, "ld.param.u64 %%__gh_b64, [__gh_launch+8]; ");
        rw_write(out, "call (%%__gh_b32), __gh_check, (%%__gh_c64, %%__gh_b64, ");
    } else {
        f->needs_frame = true;
        if (reference->space == PTX_SHARED) rw_write(out, "cvt.u64.u32 %%__gh_a64, %%__gh_a32; ");
        rw_write(out, "call (%%__gh_b32), __gh_check_any, (%%__gh_frame, ");
    }
    rw_write(out, "%%__gh_a64, %%__gh_size, %%__gh_c32, %%__gh_b32); ");
}

static void write_unguarded(rw_function *f, const ptx_instruction *instruction) {
    ptx_lexer lexer = rw_lexer_at(f->parent->module, instruction->begin);
    if (instruction->guard) {
        while (ptx_next_token(&lexer).kind != TOKEN_NAME) continue;
    }
    rw_copy(f->splicer, rw_place_of(&lexer), instruction->end);
}

// Starts an instruction that is executed if %__gh_p holds, and the original's guard too.
static void write_guard(rw_function *f, const ptx_instruction *instruction) {
    const ptx_operand *guard = instruction->guard;
    if (guard) rw_write(f->splicer, "@%s%s setp.ne.u32 %%__gh_p, 0, 0; ", guard->negated ? "" : "!", rw_name(f, guard));
    rw_write(f->splicer, "@%%__gh_p ");
}

// An address with its brackets, counted from 0 among the instruction's.
static void write_bracketed(rw_function *f, const ptx_instruction *instruction, int index) {
    ptx_lexer lexer = rw_lexer_at(f->parent->module, instruction->begin);
    int kind = '[';
    for (int open = 0; open <= index && kind != TOKEN_END; open += kind == '[') kind = ptx_next_token(&lexer).kind;
    uint32_t begin = rw_place_of(&lexer) - 1;
    while (kind != ']' && kind != TOKEN_END) kind = ptx_next_token(&lexer).kind;
    rw_copy(f->splicer, begin, rw_place_of(&lexer));
}

static void write_zeros(rw_function *f, const ptx_instruction *instruction, const char *guard) {
    uint32_t count;
    for (const ptx_operand *result = rw_results_of(instruction, &count); count--; result++) {
        if (result->kind != PTX_OPERAND_REGISTER) continue;
        unsigned bits = rw_register_bits(f, result->reg);
        const char *name = rw_name(f, result);
        if (bits == 128)
            rw_write(f->splicer, "mov.b64 %%__gh_a64, 0; %smov.b128 %s, {%%__gh_a64, %%__gh_a64}; ", guard, name);
        else if (bits == 8)
            rw_write(f->splicer, "mov.b32 %%__gh_b32, 0; %scvt.u8.u32 %s, %%__gh_b32; ", guard, name);
        else
            rw_write(f->splicer, "%smov.b%u %s, 0; ", guard, bits, name);
    }
}

static bool names(const ptx_operand *operands, uint32_t count, uint32_t reg) {
    for (const ptx_operand *operand = operands; count--; operand++) {
        if (operand->kind == PTX_OPERAND_REGISTER && operand->reg == reg) return true;
        if (operand->kind >= PTX_OPERAND_ADDRESS && names(operand->items, operand->count, reg)) return true;
    }
    return false;
}

static bool needs_old_results(const ptx_instruction *instruction) {
    uint32_t count;
    for (const ptx_operand *result = rw_results_of(instruction, &count); count--; result++) {
        if (result->kind == PTX_OPERAND_REGISTER &&
            names(instruction->operands + 1, instruction->operand_count - 1, result->reg))
            return true;
    }
    return instruction->guard != NULL;
}

// %__gh_a32 has the operands' bits, which are `all` if nothing is bad. Results are zeroed first where they can be: a
// register that is only ever written under guards would seem to ptxas to be in use throughout the kernel.
static void write_plain(rw_function *f, const ptx_instruction *instruction, uint32_t all) {
    bool zeroes_first = !needs_old_results(instruction);
    rw_write(f->splicer, "setp.ne.u32 %%__gh_is_bad, %%__gh_a32, %u; not.pred %%__gh_p, %%__gh_is_bad; ", all);
    if (zeroes_first) write_zeros(f, instruction, "");
    write_guard(f, instruction);
    write_unguarded(f, instruction);
    if (!zeroes_first) write_zeros(f, instruction, "@%__gh_is_bad ");
}

// With a bad source a copy writes zeros. A bulk copy that is dropped still tells its mbarrier, or that would never
// open.
static void write_instead_of_copy(rw_function *f, const rw_step *step, const ptx_instruction *instruction,
                                  uint32_t to_bit) {
    rw_splicer *out = f->splicer;
    const rw_reference *to = &step->access.references[0];
    if (step->access.form == RW_COPY) {
        rw_write(out, "setp.eq.u32 %%__gh_p, %%__gh_a32, %u; @%%__gh_p cp.async.ca.shared.global ", to_bit);
        write_bracketed(f, instruction, 0);
        rw_write(out, ", ");
        write_bracketed(f, instruction, 1);
        rw_write(out, ", %u, 0; ", to->size);
    } else if (to->space == PTX_SHARED) {
        rw_write(out, "@%%__gh_is_bad mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 ");
        write_bracketed(f, instruction, 2);
        rw_write(out, ", %s; ", rw_name(f, to->amount));
    }
}

static void write_matrices(rw_function *f, const rw_reference *rows, const ptx_instruction *instruction) {
    rw_splicer *out = f->splicer;
    uint32_t count, label = f->parent->labels++;
    const ptx_operand *data = matrices_of(instruction, &count);
    f->parent->moves_rows = true;
    rw_write(out,
             "setp.eq.u32 %%__gh_is_bad, %%__gh_a32, 0; vote.sync.any.pred %%__gh_p, %%__gh_is_bad, 0xFFFFFFFF; "
             "@%%__gh_p bra $__gh_rows%u; ",
             label);
    rw_copy(out, instruction->begin, instruction->end);
    rw_write(out, "bra $__gh_moved%u; $__gh_rows%u: ", label, label);
    write_address(f, rows->base, rows->offset, rows->space);
    if (rows->space == PTX_GENERIC)
        rw_write(out, "cvta.to.shared.u64 %%__gh_a64, %%__gh_a64; cvt.u32.u64 %%__gh_a32, %%__gh_a64; ");
    rw_write(out, "selp.b32 %%__gh_a32, -1, %%__gh_a32, %%__gh_is_bad; ");
    int is_transposed = ptx_has_modifier(instruction->spelling, "trans");
    for (uint32_t i = 0; i < count; i++) {
        const char *pair = rw_name(f, &data[i]);
        if (rows->is_write)
            rw_write(out, "mov.b32 %%__gh_b32, %s; call __gh_store_matrix, (%%__gh_a32, %u, %d, %%__gh_b32); ", pair, i,
                     is_transposed);
        else if (data[i].kind == PTX_OPERAND_REGISTER)
            rw_write(out, "call (%%__gh_b32), __gh_load_matrix, (%%__gh_a32, %u, %d); mov.b32 %s, %%__gh_b32; ", i,
                     is_transposed, pair);
    }
    rw_write(out, "$__gh_moved%u: ", label);
}

static void write_access(rw_function *f, const rw_step *step, uint32_t first_bit) {
    const ptx_instruction *instruction = &f->function->instructions[step->instruction];
    uint32_t all = (step->access.count == 2 ? 3U : 1U) << first_bit;
    rw_write(f->splicer, "and.b32 %%__gh_a32, %%__gh_rights, %u; ", all);
    if (step->access.form == RW_MATRIX)
        write_matrices(f, step->access.references, instruction);
    else
        write_plain(f, instruction, all);
    if (step->access.count == 2) write_instead_of_copy(f, step, instruction, 1U << first_bit);
}

void rw_write_exactly(rw_function *f, const rw_run *run) {
    const ptx_instruction *instructions = f->function->instructions;
    const rw_step *first = &f->steps.items[run->begin], *end = &f->steps.items[run->end];
    uint32_t bit = 0;
    rw_write(f->splicer, "mov.b32 %%__gh_rights, 0; ");
    for (const rw_step *step = first; step < end; step++) {
        for (uint32_t i = 0; i < step->access.count; i++) {
            write_judgement(f, step, i);
            rw_write(f->splicer, "mad.lo.u32 %%__gh_rights, %%__gh_b32, %u, %%__gh_rights; ", 1U << bit++);
        }
    }
    if (run->keeps_carry) rw_write(f->splicer, "add.cc.u32 %%__gh_a32, %%__gh_carry, 0xFFFFFFFF; ");
    bit = 0;
    const rw_step *step = first;
    for (uint32_t i = first->instruction; step < end; i++) {
        if (i > first->instruction) rw_copy(f->splicer, instructions[i - 1].end, instructions[i].begin);
        if (i != step->instruction) {
            rw_copy(f->splicer, instructions[i].begin, instructions[i].end);
            continue;
        }
        write_access(f, step, bit);
        bit += step++->access.count;
    }
}
