// A stopped thread's view of memory. Reading shows nothing to the checks, and what is written is defined.
#include <inttypes.h>

#include "runtime/emu/access/access.h"
#include "runtime/emu/memory/copy.h"
#include "runtime/emu/tools/debug/session.h"
#include "runtime/ptx/demangle.h"
#include "runtime/ptx/identity.h"

static gh_status stray(uint64_t address, const gh_identity *nearest, int64_t offset) {
    if (!nearest) return gh_fail(GH_INVALID_ARGUMENT, "0x%" PRIx64 " is the address of no buffer or variable", address);
    return gh_fail(GH_INVALID_ARGUMENT, "byte %" PRId64 " is outside \"%s\"", offset, nearest->name);
}

static gh_status find_global(const emu_memory *memory, uint64_t *address, size_t size) {
    uint64_t translated = emu_device_address(memory, *address);
    const emu_allocation *whole = emu_whole_at(memory, translated);
    if (!whole) return stray(*address, NULL, 0);
    if (!whole->leaves) return gh_fail(GH_INVALID_ARGUMENT, "\"%s\" has been freed", whole->identity->name);
    int64_t offset = emu_window_offset(translated) - emu_window_offset(whole->address);
    if (offset < 0 || (uint64_t)offset + size > whole->bytes) return stray(*address, whole->identity, offset);
    *address = whole->address + (uint64_t)offset;
    return NULL;
}

gh_status emu_debug_peek(emu_memory *memory, uint64_t address, void *bytes, size_t size) {
    GH_RETURN_IF_FAILED(find_global(memory, &address, size));
    return emu_copy(memory, (gh_endpoint){.host = bytes}, (gh_endpoint){.address = address}, size);
}

static gh_status access_variable(const emu_call *call, ptx_space space, uint64_t address, void *bytes, size_t size,
                                 bool writes) {
    emu_storage storage;
    emu_frame *running = call->warp->frame;
    call->warp->frame = call->innermost;
    emu_find_storage(call->warp, space, address - emu_generic_base(space), &storage);
    call->warp->frame = running;
    const emu_variable *variable = storage.variable;
    if (!variable || storage.offset < 0 || (uint64_t)storage.offset + size > variable->size)
        return stray(address, variable ? variable->identity : NULL, storage.offset);
    if (writes && space == PTX_PARAM)
        return gh_fail(GH_INVALID_ARGUMENT, "it lies in the kernel's arguments, which all threads share");
    size_t at = (size_t)call->lane * storage.lane_stride + variable->start + (size_t)storage.offset;
    memcpy(writes ? storage.bytes + at : bytes, writes ? bytes : storage.bytes + at, size);
    if (writes && storage.marks) emu_set_marks(storage.marks + at, size, EMU_DEFINED);
    return NULL;
}

gh_status emu_debug_access(const emu_call *call, uint64_t address, void *bytes, size_t size, bool writes) {
    emu_memory *memory = &call->session->machine->memory;
    if (!size) return NULL;
    if (emu_space_of(address) != PTX_GLOBAL)
        return access_variable(call, emu_space_of(address), address, bytes, size, writes);
    if (!writes) return emu_debug_peek(memory, address, bytes, size);
    GH_RETURN_IF_FAILED(find_global(memory, &address, size));
    return emu_copy(memory, (gh_endpoint){.address = address}, (gh_endpoint){.host = bytes}, size);
}

typedef GH_VEC(const ptx_variable *) variable_list;

static void note_shared(const ptx_operand *operand, variable_list *out) {
    for (uint32_t i = 0; operand->kind >= PTX_OPERAND_ADDRESS && i < operand->count; i++)
        note_shared(&operand->items[i], out);
    if (operand->kind != PTX_OPERAND_VARIABLE || operand->variable->space != PTX_SHARED) return;
    GH_EACH (known, out) {
        if (*known == operand->variable) return;
    }
    GH_PUSH(out, operand->variable);
}

// In the order in which translation meets them.
static variable_list list_shared(const emu_program *program) {
    variable_list list = {0};
    GH_EACH (routine, &program->routines) {
        const ptx_function *function = (*routine)->function;
        for (const ptx_instruction *text = function->instructions;
             text && text < function->instructions + function->instruction_count; text++) {
            for (uint32_t i = 0; i < text->operand_count; i++) note_shared(&text->operands[i], &list);
        }
    }
    return list;
}

static bool goes_by(const ptx_variable *variable, const char *name) {
    gh_identity *identity = ptx_variable_identity(variable);
    bool is_same = !strcmp(identity->name, name);
    gh_identity_release(identity);
    return is_same;
}

static bool is_dynamic(const ptx_variable *variable) { return variable->linkage == PTX_EXTERN || !variable->size; }

// A program knows its variables only by their short names, so those that share one are told apart by their order.
static gh_status find_shared(const emu_call *call, const ptx_variable *variable, uint64_t *out_address,
                             uint32_t *out_size) {
    const emu_program *program = call->session->probed->program;
    gh_identity *identity = ptx_variable_identity(variable);
    variable_list used = list_shared(program);
    size_t position = 0, namesakes = 0, number = EMU_DYNAMIC_SHARED;
    for (; position < used.count && used.items[position] != variable; position++)
        namesakes += !is_dynamic(used.items[position]) && goes_by(used.items[position], identity->name);
    while (!is_dynamic(variable) && ++number < program->shared.count) {
        if (!strcmp(program->shared.items[number].identity->name, identity->name) && !namesakes--) break;
    }
    bool is_used = number < program->shared.count && (position < used.count || is_dynamic(variable));
    gh_status status = is_used ? NULL : gh_fail(GH_NOT_FOUND, "the kernel does not use %s", identity->name);
    gh_identity_release(identity);
    GH_VEC_FREE(&used);
    if (status) return status;
    const emu_block *block = call->warp->block;
    const emu_variable *kept = &block->variables[number];
    *out_size = kept->size;
    *out_address =
        emu_generic_base(PTX_SHARED) + (block->is_compact ? emu_cluster_address(block->rank, kept->address)
                                                          : emu_variable_address(number) + emu_skew_of(kept));
    return NULL;
}

static const ptx_variable *find_symbol(const emu_call *call, const char *symbol) {
    const ptx_function *function = call->frame->routine->function;
    for (size_t i = 0; i < function->variable_count + function->parameter_count; i++) {
        bool is_declared = i < function->variable_count;
        const ptx_variable *variable =
            is_declared ? function->variables[i] : function->parameters[i - function->variable_count];
        if (!strcmp(variable->name, symbol)) return variable;
    }
    return ptx_find_variable(call->frame->routine->image->module, symbol);
}

gh_status emu_address_of_symbol(const emu_call *call, const char *symbol, uint64_t *out) {
    const emu_routine *routine = call->frame->routine;
    const ptx_variable *variable = find_symbol(call, symbol);
    uint32_t size;
    if (variable && variable->space == PTX_SHARED) return find_shared(call, variable, out, &size);
    if (variable && routine->image->variables[variable->index]) {
        *out = routine->image->variables[variable->index]->address;
        return NULL;
    }
    for (size_t i = 0; variable && i < routine->locals.count; i++) {
        *out = emu_generic_base(PTX_LOCAL) + emu_variable_address(call->frame->first_local + i);
        if (goes_by(variable, routine->locals.items[i].identity->name)) return NULL;
    }
    for (size_t i = 0; routine->function->is_kernel && i < routine->function->parameter_count; i++) {
        *out = emu_generic_base(PTX_PARAM) + emu_variable_address(i);
        if (routine->function->parameters[i] == variable) return NULL;
    }
    return gh_fail(GH_NOT_FOUND, "it has no memory in this kernel");
}

static bool is_called(const ptx_variable *variable, const char *name) {
    char *qualified = gh_demangle_name(variable->name);
    bool is_same = !strcmp(qualified, name) || !strcmp(variable->name, name) || goes_by(variable, name);
    free(qualified);
    return is_same;
}

// A function's variable has that function's symbol within its own.
static bool is_declared_in(const ptx_variable *variable, const ptx_place *place) {
    const char *function = place ? place->function : NULL;
    if (!function || !gh_starts_with(variable->name, "_ZZ")) return false;
    const char *inner = variable->name + strlen("_ZZ");
    if (gh_starts_with(function, "_Z")) return gh_starts_with(inner, function + strlen("_Z"));
    return gh_starts_with(inner + strspn(inner, "0123456789"), function);
}

static gh_status choose_shared(const emu_call *call, const variable_list *used, const char *name,
                               const ptx_variable **out) {
    gh_text names = {0};
    size_t matches = 0;
    bool is_own = false;
    GH_EACH (variable, used) {
        char *qualified = gh_demangle_name((*variable)->name);
        gh_text_printf(&names, "%s%s", names.length ? ", " : "", qualified);
        free(qualified);
        if (is_own || !is_called(*variable, name)) continue;
        *out = *variable;
        is_own = is_declared_in(*variable, call->place);
        matches++;
    }
    gh_status status = NULL;
    if (matches != 1 && !is_own) {
        status = gh_fail(GH_NOT_FOUND, "%s shared variable is called %s; the kernel has %s",
                         matches ? "more than one" : "no", name, names.length ? names.data : "none");
    }
    gh_text_free(&names);
    return status;
}

gh_status emu_find_shared(const emu_call *call, const char *name, uint64_t *out_address, uint32_t *out_size) {
    variable_list used = list_shared(call->session->probed->program);
    const ptx_variable *variable = NULL;
    gh_status status = choose_shared(call, &used, name, &variable);
    GH_VEC_FREE(&used);
    return status ? status : find_shared(call, variable, out_address, out_size);
}
