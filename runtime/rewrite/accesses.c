#include "runtime/rewrite/accesses.h"

bool rw_is_among(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ') return true;
    return false;
}

static bool has(const ptx_instruction *instruction, const char *modifier) {
    return ptx_has_modifier(instruction->spelling, modifier);
}

ptx_type rw_type_of(const ptx_instruction *instruction) {
    const ptx_spelling *spelling = instruction->spelling;
    ptx_type type = PTX_NO_TYPE;
    for (uint32_t i = spelling->modifier_count; i-- && !type;) type = ptx_type_named(spelling->modifiers[i]);
    return type;
}

// The name of space number `index` among the modifiers, or "".
static const char *space_name(const ptx_instruction *instruction, int index) {
    const ptx_spelling *spelling = instruction->spelling;
    for (uint32_t i = 0; i < spelling->modifier_count; i++)
        if (ptx_space_named(spelling->modifiers[i]) != PTX_GENERIC && index-- == 0) return spelling->modifiers[i];
    return "";
}

ptx_space rw_space_of(const ptx_instruction *instruction) { return ptx_space_named(space_name(instruction, 0)); }

const ptx_operand *rw_results_of(const ptx_instruction *instruction, uint32_t *out_count) {
    const ptx_operand *first = instruction->operands;
    bool is_barrier = rw_is(instruction, "bar") || rw_is(instruction, "barrier");
    *out_count = instruction->operand_count && (!is_barrier || has(instruction, "red"));
    if (!*out_count || first->kind <= PTX_OPERAND_ADDRESS) return first;
    *out_count = first->count;
    return first->items;
}

bool rw_may_be_copied(const ptx_instruction *instruction) {
    static const char *const bound =
        " bra brx call ret exit trap brkpt bar barrier vote shfl match redux activemask elect "
        "mbarrier wgmma tcgen05 setmaxnreg griddepcontrol alloca stacksave stackrestore ";
    if (!instruction->end || has(instruction, "sync") || has(instruction, "aligned")) return false;
    // A call's arguments are stored just before it.
    if (rw_is(instruction, "st") && rw_space_of(instruction) == PTX_PARAM) return false;
    return !rw_is_among(instruction->spelling->opcode, bound);
}

// Adds the operand at `position`, in the space number `index` of the modifiers. A malformed one leaves it unchecked.
static rw_reference *refer(rw_access *access, const ptx_instruction *instruction, uint32_t position, int index,
                           bool is_write, uint32_t size) {
    const char *space = space_name(instruction, index);
    rw_reference *reference = &access->references[access->count++];
    *reference = (rw_reference){.space = ptx_space_named(space), .is_write = is_write, .size = size};
    reference->may_be_remote = strcmp(space, "shared::cluster") == 0;
    const ptx_operand *address = position < instruction->operand_count ? &instruction->operands[position] : NULL;
    if (!address || address->kind != PTX_OPERAND_ADDRESS || address->count != 1) {
        access->form = RW_UNCHECKED;
        return reference;
    }
    reference->base = address->items;
    reference->offset = (int64_t)((uint64_t)address->offset + (uint64_t)address->items->offset);
    return reference;
}

// The operand at `position`, if it is a register or an integer.
static const ptx_operand *scalar_at(const ptx_instruction *instruction, uint32_t position) {
    if (position >= instruction->operand_count) return NULL;
    const ptx_operand *operand = &instruction->operands[position];
    return operand->kind == PTX_OPERAND_REGISTER || operand->kind == PTX_OPERAND_INTEGER ? operand : NULL;
}

static rw_access plain_access(const ptx_instruction *instruction) {
    ptx_space space = rw_space_of(instruction);
    if (space != PTX_GENERIC && space != PTX_GLOBAL && space != PTX_SHARED) return (rw_access){.form = RW_NO_ACCESS};
    uint32_t width = has(instruction, "v2") ? 2 : has(instruction, "v4") ? 4 : has(instruction, "v8") ? 8 : 1;
    uint32_t size = width * ptx_type_size(rw_type_of(instruction));
    if (!size || has(instruction, "async") || has(instruction, "bulk")) return (rw_access){.form = RW_UNCHECKED};
    rw_access access = {.form = RW_PLAIN};
    bool has_result = !rw_is(instruction, "st") && !rw_is(instruction, "red");
    refer(&access, instruction, has_result, 0, !has_result || rw_is(instruction, "atom"), size);
    return access;
}

static rw_access mbarrier_access(const ptx_instruction *instruction) {
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        if (instruction->operands[i].kind != PTX_OPERAND_ADDRESS) continue;
        rw_access access = {.form = RW_MBARRIER};
        refer(&access, instruction, i, 0, true, sizeof(uint64_t));
        return access;
    }
    return (rw_access){.form = RW_NO_ACCESS};
}

static rw_access bulk_copy(const ptx_instruction *instruction) {
    const ptx_operand *bytes = scalar_at(instruction, 2);
    bool is_simple = !has(instruction, "tensor") && !has(instruction, "multicast::cluster") &&
                     !has(instruction, "cp_mask") && !has(instruction, "ignore_oob");
    if (!bytes || !is_simple) return (rw_access){.form = RW_UNCHECKED};
    rw_access access = {.form = RW_BULK_COPY};
    for (int i = 0; i < 2; i++) {
        rw_reference *side = refer(&access, instruction, (uint32_t)i, i, i == 0, 0);
        side->sizing = RW_COUNTED;
        side->amount = bytes;
    }
    bool signals = access.references[0].space == PTX_SHARED;
    if (signals && (instruction->operand_count < 4 || instruction->operands[3].kind != PTX_OPERAND_ADDRESS))
        access.form = RW_UNCHECKED;
    return access;
}

static rw_access copy_access(const ptx_instruction *instruction) {
    if (has(instruction, "prefetch") || !instruction->operand_count ||
        instruction->operands->kind != PTX_OPERAND_ADDRESS)
        return (rw_access){.form = RW_NO_ACCESS};
    if (has(instruction, "bulk")) return bulk_copy(instruction);
    if (has(instruction, "mbarrier")) return mbarrier_access(instruction);
    const ptx_operand *bytes = scalar_at(instruction, 2);
    if (!bytes || bytes->kind != PTX_OPERAND_INTEGER || bytes->bits > 16) return (rw_access){.form = RW_UNCHECKED};
    rw_access access = {.form = RW_COPY};
    refer(&access, instruction, 0, 0, true, (uint32_t)bytes->bits);
    rw_reference *source = refer(&access, instruction, 1, 1, false, (uint32_t)bytes->bits);
    if (instruction->operand_count - has(instruction, "L2::cache_hint") > 3) source->amount = scalar_at(instruction, 3);
    if (source->amount) source->sizing = RW_AT_MOST;
    return access;
}

static rw_access matrix_access(const ptx_instruction *instruction) {
    if (!has(instruction, "m8n8") || !has(instruction, "b16") || instruction->operand_count != 2)
        return (rw_access){.form = RW_UNCHECKED};
    rw_access access = {.form = RW_MATRIX};
    bool is_write = rw_is(instruction, "stmatrix");
    refer(&access, instruction, !is_write, 0, is_write, 16);
    return access;
}

// Reads a shape such as "m16n16k16".
static bool read_shape(const char *word, unsigned long sizes[3]) {
    for (int i = 0; i < 3; i++) {
        char *end;
        if (*word != "mnk"[i]) return false;
        sizes[i] = strtoul(word + 1, &end, 10);
        if (!sizes[i] || sizes[i] > 256) return false;
        word = end;
    }
    return true;
}

static rw_access fragment_access(const ptx_instruction *instruction) {
    enum { M, N, K };
    if (has(instruction, "mma")) return (rw_access){.form = RW_NO_ACCESS};
    unsigned long shape[3];
    bool has_shape = false;
    for (uint32_t i = 0; i < instruction->spelling->modifier_count && !has_shape; i++)
        has_shape = read_shape(instruction->spelling->modifiers[i], shape);
    uint32_t bits = ptx_type_bits(rw_type_of(instruction));
    if (!has_shape || !bits) return (rw_access){.form = RW_UNCHECKED};
    uint32_t rows = (uint32_t)shape[has(instruction, "b") ? K : M],
             columns = (uint32_t)shape[has(instruction, "a") ? K : N];
    uint32_t lines = has(instruction, "row") ? rows : columns, length = rows * columns / lines;
    rw_access access = {.form = RW_FRAGMENT};
    bool is_write = has(instruction, "store");
    rw_reference *tile = refer(&access, instruction, !is_write, 0, is_write, length * bits / 8);
    tile->amount = scalar_at(instruction, 2);
    tile->sizing = tile->amount ? RW_STRIDED : RW_FIXED;
    tile->steps = lines - 1;
    tile->element_bits = bits;
    if (!tile->amount) tile->size *= lines;
    return access;
}

rw_access rw_access_of(const ptx_instruction *instruction) {
    const char *opcode = instruction->spelling->opcode;
    if (rw_is_among(opcode, " ld st ldu atom red ")) return plain_access(instruction);
    if (rw_is(instruction, "cp")) return copy_access(instruction);
    if (rw_is(instruction, "mbarrier")) return mbarrier_access(instruction);
    if (rw_is_among(opcode, " ldmatrix stmatrix ")) return matrix_access(instruction);
    if (rw_is(instruction, "wmma")) return fragment_access(instruction);
    bool uses_descriptors = has(instruction, "mma_async") ||
                            (rw_is(instruction, "tcgen05") && (has(instruction, "mma") || has(instruction, "cp")));
    bool is_other =
        rw_is_among(opcode, " multimem tensormap discard tex tld4 suld sust sured ") || has(instruction, "try_cancel");
    return (rw_access){.form = uses_descriptors || is_other ? RW_UNCHECKED : RW_NO_ACCESS};
}
