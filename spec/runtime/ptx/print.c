// Writes a module back as PTX. Scopes are gone from the tree, so each name inside a function is made from its index.
#include "spec/runtime/ptx/print.h"

#include <inttypes.h>

static const char *const linkages[] = {"", ".visible ", ".weak ", ".common ", ".extern "};

static void print_name(const ptx_variable *variable, gh_text *out) {
    if (variable->space == PTX_REG)
        gh_text_printf(out, "%%$r%u", variable->reg);
    else if (variable->owner)
        gh_text_printf(out, "$v%u", variable->index);
    else
        gh_text_add(out, variable->name);
}

static void print_address(const ptx_relocation *relocation, gh_text *out) {
    if (relocation->generic) gh_text_add(out, "generic(");
    if (relocation->variable)
        print_name(relocation->variable, out);
    else
        gh_text_add(out, relocation->function->name);
    if (relocation->generic) gh_text_add(out, ")");
    if (relocation->addend) gh_text_printf(out, "+%" PRId64, relocation->addend);
}

// Each byte is written on its own, which works for every type and shape.
static void print_initialiser(const ptx_variable *variable, gh_text *out) {
    const ptx_relocation *relocation = variable->relocations;
    size_t left = variable->relocation_count;
    gh_text_add(out, " = {");
    for (uint64_t offset = 0; offset == 0 || offset < variable->byte_count || left; offset++) {
        if (offset) gh_text_add(out, ", ");
        if (!left || offset < relocation->offset) {
            gh_text_printf(out, "%u", offset < variable->byte_count ? variable->bytes[offset] : 0);
            continue;
        }
        gh_text_printf(out, "0x%" PRIX64 "(",
                       UINT64_C(0xFF) << (relocation->shift + 8 * (offset - relocation->offset)));
        print_address(relocation, out);
        gh_text_add(out, ")");
        if (offset + 1 < relocation->offset + relocation->size) continue;
        relocation++;
        left--;
    }
    gh_text_add(out, "}");
}

static void print_declaration(const ptx_variable *variable, gh_text *out) {
    bool as_bytes = variable->has_initialiser && variable->size;
    gh_text_printf(out, "%s.%s ", linkages[variable->linkage], ptx_space_name(variable->space));
    if (variable->is_managed) gh_text_add(out, ".attribute(.managed) ");
    if (variable->space != PTX_REG && variable->type < PTX_TEXREF) gh_text_printf(out, ".align %u ", variable->align);
    if (variable->vector > 1 && !as_bytes) gh_text_printf(out, ".v%u ", variable->vector);
    gh_text_printf(out, ".%s ", as_bytes ? "u8" : ptx_type_name(variable->type));
    if (variable->is_pointer) gh_text_add(out, ".ptr ");
    if (variable->pointee_space) gh_text_printf(out, ".%s ", ptx_space_name(variable->pointee_space));
    if (variable->pointee_align) gh_text_printf(out, ".align %u ", variable->pointee_align);
    print_name(variable, out);
    uint64_t count = as_bytes ? variable->size : variable->size / ptx_type_size(variable->type) / variable->vector;
    if (variable->is_array || as_bytes) gh_text_printf(out, count ? "[%" PRIu64 "]" : "[]", count);
    if (as_bytes) print_initialiser(variable, out);
}

static void print_parameters(const ptx_variable *const *parameters, size_t count, bool named, gh_text *out) {
    gh_text_add(out, "(");
    for (size_t i = 0; i < count; i++) {
        ptx_variable parameter = *parameters[i];
        if (!named) parameter.reg = (uint32_t)i + (parameter.role == PTX_RESULT ? UINT16_MAX : 0);
        if (i) gh_text_add(out, ", ");
        print_declaration(&parameter, out);
    }
    gh_text_add(out, ")");
}

static void print_sizes(const char *directive, const uint32_t sizes[3], gh_text *out) {
    if (sizes[0]) gh_text_printf(out, " %s %u, %u, %u", directive, sizes[0], sizes[1], sizes[2]);
}

static void print_signature(const ptx_function *function, gh_text *out) {
    if (function->result_count) print_parameters(function->results, function->result_count, function->is_defined, out);
    gh_text_printf(out, " %s ", function->name);
    print_parameters(function->parameters, function->parameter_count, function->is_defined, out);
    if (function->never_returns) gh_text_add(out, " .noreturn");
}

static void print_tuning(const ptx_function *function, gh_text *out) {
    print_sizes(".maxntid", function->max_threads, out);
    print_sizes(".reqntid", function->required_threads, out);
    print_sizes(".reqnctapercluster", function->required_cluster, out);
    if (function->min_blocks) gh_text_printf(out, " .minnctapersm %u", function->min_blocks);
    if (function->max_registers) gh_text_printf(out, " .maxnreg %u", function->max_registers);
    if (function->max_cluster_rank) gh_text_printf(out, " .maxclusterrank %u", function->max_cluster_rank);
    if (function->explicit_cluster) gh_text_add(out, " .explicitcluster");
    if (function->blocks_are_clusters) gh_text_add(out, " .blocksareclusters");
}

// The parameter that holds this register as a component, or NULL.
static const ptx_variable *parameter_holding(const ptx_function *function, uint32_t reg) {
    for (size_t i = 0; i < function->result_count + function->parameter_count; i++) {
        const ptx_variable *v =
            i < function->result_count ? function->results[i] : function->parameters[i - function->result_count];
        if (v->space == PTX_REG && reg - v->reg < v->vector) return v;
    }
    return NULL;
}

static void print_register(const ptx_function *function, const ptx_operand *operand, gh_text *out) {
    const ptx_variable *parameter = parameter_holding(function, operand->reg);
    if (operand->negated) gh_text_add(out, function->registers[operand->reg].type == PTX_PRED ? "!" : "-");
    if (parameter && parameter->vector > 1)
        gh_text_printf(out, "%%$r%u.%c", parameter->reg, "xyzw"[(operand->reg - parameter->reg) % 4]);
    else
        gh_text_printf(out, "%%$r%u%s%s", operand->reg, operand->selector[0] ? "." : "", operand->selector);
}

static void print_operand(const ptx_function *function, const ptx_operand *operand, gh_text *out);

static void print_list(const ptx_function *function, const ptx_operand *items, size_t count, const char *separator,
                       gh_text *out) {
    for (size_t i = 0; i < count; i++) {
        if (i) gh_text_add(out, separator);
        print_operand(function, &items[i], out);
    }
}

static void print_group(const ptx_function *function, const ptx_operand *group, const char brackets[2], gh_text *out) {
    uint32_t leading = group->kind == PTX_OPERAND_ADDRESS ? 1 : group->count;
    gh_text_add_bytes(out, &brackets[0], 1);
    print_list(function, group->items, leading, ", ", out);
    if (group->offset) gh_text_printf(out, "+%" PRId64, group->offset);
    for (uint32_t i = leading; i < group->count; i++) {
        gh_text_add(out, ", ");
        print_operand(function, &group->items[i], out);
    }
    gh_text_add_bytes(out, &brackets[1], 1);
}

static void print_operand(const ptx_function *function, const ptx_operand *operand, gh_text *out) {
    switch (operand->kind) {
    case PTX_OPERAND_REGISTER: print_register(function, operand, out); break;
    case PTX_OPERAND_SPECIAL: gh_text_add(out, operand->special); break;
    case PTX_OPERAND_INTEGER: gh_text_printf(out, "%" PRId64, (int64_t)operand->bits); break;
    case PTX_OPERAND_F32: gh_text_printf(out, "0f%08" PRIX64, operand->bits); break;
    case PTX_OPERAND_F64: gh_text_printf(out, "0d%016" PRIX64, operand->bits); break;
    case PTX_OPERAND_FUNCTION: gh_text_add(out, operand->function->name); break;
    case PTX_OPERAND_LABEL: gh_text_printf(out, "$L%u", operand->label->index); break;
    case PTX_OPERAND_SINK: gh_text_add(out, "_"); break;
    case PTX_OPERAND_ADDRESS: print_group(function, operand, "[]", out); break;
    case PTX_OPERAND_VECTOR: print_group(function, operand, "{}", out); break;
    case PTX_OPERAND_LIST: print_group(function, operand, "()", out); break;
    case PTX_OPERAND_PAIR: print_list(function, operand->items, operand->count, "|", out); break;
    case PTX_OPERAND_VARIABLE:
        print_name(operand->variable, out);
        if (operand->offset) gh_text_printf(out, "+%" PRId64, operand->offset);
    }
}

static void print_label(const ptx_function *function, const ptx_label *label, gh_text *out) {
    static const char *const directives[] = {"", " .branchtargets ", " .calltargets ", " .callprototype "};
    gh_text_printf(out, "$L%u:%s", label->index, directives[label->kind]);
    if (label->prototype) print_signature(label->prototype, out);
    print_list(function, label->targets, label->target_count, ", ", out);
    gh_text_add(out, label->kind == PTX_CODE_LABEL ? "\n" : ";\n");
}

// Inlined code is placed at its outermost call, since the names of inlined functions are not kept.
static void print_location(const ptx_location *location, gh_text *out) {
    while (location->inlined_at) location = location->inlined_at;
    gh_text_printf(out, "\t.loc %u %u %u\n", location->file->number, location->line, location->column);
}

static void print_instruction(const ptx_function *function, const ptx_instruction *instruction, gh_text *out) {
    gh_text_add(out, instruction->guard ? "\t@" : "\t");
    if (instruction->guard) print_operand(function, instruction->guard, out);
    gh_text_printf(out, "%s%s ", instruction->guard ? " " : "", instruction->spelling->text);
    print_list(function, instruction->operands, instruction->operand_count, ", ", out);
    gh_text_add(out, ";\n");
}

static void print_variable(const ptx_variable *variable, gh_text *out) {
    print_declaration(variable, out);
    gh_text_add(out, ";\n");
}

static void print_body(const ptx_function *function, gh_text *out) {
    gh_text_add(out, "\n{\n");
    for (uint32_t reg = 0; reg < function->register_count; reg++)
        if (!parameter_holding(function, reg))
            gh_text_printf(out, ".reg .%s %%$r%u;\n", ptx_type_name(function->registers[reg].type), reg);
    for (size_t i = 0; i < function->variable_count; i++) print_variable(function->variables[i], out);
    const ptx_location *location = NULL;
    for (size_t i = 0, label = 0; i <= function->instruction_count; i++) {
        for (; label < function->label_count && function->labels[label]->position == i; label++)
            print_label(function, function->labels[label], out);
        if (i == function->instruction_count) break;
        if (function->instructions[i].location != location)
            print_location(location = function->instructions[i].location, out);
        print_instruction(function, &function->instructions[i], out);
    }
    gh_text_add(out, "}\n");
}

static void print_function(const ptx_function *function, bool with_body, gh_text *out) {
    gh_text_printf(out, "%s%s ", linkages[function->linkage], function->is_kernel ? ".entry" : ".func");
    print_signature(function, out);
    if (with_body) print_tuning(function, out);
    if (with_body)
        print_body(function, out);
    else
        gh_text_add(out, ";\n");
}

static void print_file(const ptx_file *file, gh_text *out) {
    gh_text_printf(out, ".file %u \"", file->number);
    for (const unsigned char *at = (const unsigned char *)file->path; *at; at++)
        gh_text_printf(out, *at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? "\\%03o" : "%c", *at);
    gh_text_add(out, "\"\n");
}

void ptx_print(const ptx_module *module, gh_text *out) {
    gh_text_printf(out, ".version %u.%u\n.target %s\n.address_size %u\n", module->version_major, module->version_minor,
                   module->target, module->address_bits);
    for (size_t i = 0; i < module->file_count; i++)
        if (module->files[i]->path) print_file(module->files[i], out);
    for (size_t i = 0; i < module->function_count; i++) print_function(module->functions[i], false, out);
    for (size_t i = 0; i < module->variable_count; i++)
        if (!module->variables[i]->owner) print_variable(module->variables[i], out);
    for (size_t i = 0; i < module->function_count; i++)
        if (module->functions[i]->is_defined) print_function(module->functions[i], true, out);
    for (size_t i = 0; i < module->function_count; i++)
        if (module->functions[i]->alias_of)
            gh_text_printf(out, ".alias %s, %s;\n", module->functions[i]->name, module->functions[i]->alias_of->name);
}
