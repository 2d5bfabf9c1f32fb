// Turns instructions into the rules of a flow graph.
#include "runtime/base/map.h"
#include "runtime/ptx/flow.h"

// Beyond these, calls share one copy of their callee.
enum { MAX_COPIED_INSTRUCTIONS = 400000, MAX_CALL_DEPTH = 64 };

// One copy of a function.
typedef struct instance {
    const ptx_function *function;
    uint32_t caller, depth;
    flow_node registers; // one node each, for the values that cross from one basic block to another
} instance;

typedef struct builder {
    const ptx_module *module;
    flow_graph *graph;
    GH_VEC(instance) instances;
    size_t copied;
    gh_map objects;        // by instance and variable
    uint32_t *shared_copy; // by function
    GH_VEC(const ptx_function *) pointed_to;
    bool knows_pointed_to;
    flow_node unknown;

    // The instance being read.
    uint32_t current;
    const ptx_instruction *instruction;
    flow_node *latest; // by register, so that a value overwritten within a block goes no further
    GH_VEC(uint32_t) written;
} builder;

static flow_node new_node(builder *b) { return b->graph->node_count++; }

static void add_rule(builder *b, flow_rule rule) {
    if (rule.from || rule.action >= FLOW_POINT) GH_PUSH(&b->graph->rules, rule);
}

static void link_nodes(builder *b, flow_action action, flow_node from, flow_node to) {
    add_rule(b, (flow_rule){.action = action, .from = from, .to = to});
}

static uint32_t add_object(builder *b, flow_object_kind kind, const ptx_variable *variable, bool is_address) {
    uint32_t object = (uint32_t)GH_PUSH(&b->graph->objects,
                                        (flow_object){.kind = kind, .variable = variable, .is_address = is_address});
    if (kind == FLOW_TARGET) GH_PUSH(&b->graph->objects, (flow_object){.kind = FLOW_BEYOND});
    return object;
}

static void remember_object(builder *b, const uint32_t key[2], uint32_t object) {
    gh_map_set(&b->objects, key, 2 * sizeof *key, gh_copy_bytes(&object, sizeof object));
}

static uint32_t object_of(builder *b, uint32_t owner, const ptx_variable *variable) {
    if (variable->space == PTX_SHARED || variable->space == PTX_TEX) return FLOW_SHARED_OBJECT;
    bool is_frame = variable->space == PTX_LOCAL || variable->space == PTX_PARAM;
    const uint32_t key[2] = {is_frame && variable->owner ? owner : 0, variable->index};
    const uint32_t *known = gh_map_get(&b->objects, key, sizeof key);
    if (known) return *known;
    uint32_t object = add_object(b, is_frame ? FLOW_FRAME : FLOW_TARGET, variable, true);
    remember_object(b, key, object);
    return object;
}

static flow_node point_at(builder *b, uint32_t object, int64_t offset) {
    flow_node node = new_node(b);
    add_rule(b, (flow_rule){.action = FLOW_POINT, .from = object, .to = node, .offset = offset});
    return node;
}

static flow_node merged_node(const builder *b, uint32_t owner, uint32_t reg) {
    return b->instances.items[owner].registers + reg;
}

static flow_node source(builder *b, const ptx_operand *operand) {
    if (operand->kind == PTX_OPERAND_REGISTER) return b->latest[operand->reg];
    return operand->kind == PTX_OPERAND_VARIABLE
               ? point_at(b, object_of(b, b->current, operand->variable), operand->offset)
               : 0;
}

static bool is_group(const ptx_operand *operand) { return operand->kind >= PTX_OPERAND_VECTOR; }

static uint32_t item_count(const ptx_operand *operand) { return is_group(operand) ? operand->count : 1; }

static const ptx_operand *item(const ptx_operand *operand, uint32_t index) {
    return is_group(operand) ? &operand->items[index] : operand;
}

static void assign(builder *b, const ptx_operand *operand, flow_node value) {
    for (uint32_t i = 0; i < item_count(operand); i++) {
        const ptx_operand *result = item(operand, i);
        if (result->kind != PTX_OPERAND_REGISTER) continue;
        flow_node node = value;
        if (b->instruction->guard) {
            node = new_node(b);
            link_nodes(b, FLOW_MOVE, value, node);
            link_nodes(b, FLOW_MOVE, b->latest[result->reg], node);
        }
        b->latest[result->reg] = node;
        GH_PUSH(&b->written, result->reg);
    }
}

static void end_block(builder *b) {
    GH_EACH (reg, &b->written) {
        flow_node merged = merged_node(b, b->current, *reg);
        if (b->latest[*reg] != merged) link_nodes(b, FLOW_MOVE, b->latest[*reg], merged);
        b->latest[*reg] = merged;
    }
    b->written.count = 0;
}

// A node for operands `first` to `last`, as far as they exist.
static flow_node gather(builder *b, flow_action action, uint32_t first, uint32_t last) {
    flow_node node = new_node(b);
    for (uint32_t i = first; i <= last && i < b->instruction->operand_count; i++) {
        const ptx_operand *operand = &b->instruction->operands[i];
        for (uint32_t j = 0; j < item_count(operand); j++) link_nodes(b, action, source(b, item(operand, j)), node);
    }
    return node;
}

static flow_node moved(builder *b, flow_node from, int64_t offset) {
    flow_node node = new_node(b);
    add_rule(b, (flow_rule){.action = FLOW_MOVE, .from = from, .to = node, .offset = offset});
    return node;
}

static bool has(const builder *b, const char *modifier) { return ptx_has_modifier(b->instruction->spelling, modifier); }

// The instruction's last type.
static ptx_type type_of(const builder *b) {
    const ptx_spelling *spelling = b->instruction->spelling;
    for (uint32_t i = spelling->modifier_count; i-- > 0;) {
        ptx_type type = ptx_type_named(spelling->modifiers[i]);
        if (type) return type;
    }
    return PTX_NO_TYPE;
}

static bool is_long(const builder *b) { return ptx_type_bits(type_of(b)) >= 64 && !ptx_type_is_float(type_of(b)); }

// The rules from here to read_memory() give the node of an instruction's result.

static flow_node read_move(builder *b, const ptx_operand *operands) {
    if (!is_group(&operands[0]) && !is_group(&operands[1])) return source(b, &operands[1]);
    flow_node node = gather(b, FLOW_CUT, 1, 1);
    if (is_group(&operands[1]) && is_long(b)) link_nodes(b, FLOW_MOVE, b->unknown, node);
    return node;
}

static flow_node read_space_change(builder *b, const ptx_operand *operands) {
    flow_node node = source(b, &operands[1]);
    add_rule(b, (flow_rule){.action = FLOW_TOUCH, .from = node});
    if (!has(b, "shared") && !has(b, "shared::cta") && !has(b, "shared::cluster")) return node;
    return point_at(b, FLOW_SHARED_OBJECT, 0);
}

static flow_node read_sum(builder *b, const ptx_operand *operands) {
    if (!is_long(b)) return 0;
    bool subtracts = b->instruction->spelling->opcode[0] == 's';
    flow_node left = source(b, &operands[1]), right = source(b, &operands[2]);
    if (operands[2].kind == PTX_OPERAND_INTEGER)
        return moved(b, left, (int64_t)(subtracts ? -operands[2].bits : operands[2].bits));
    flow_node node = new_node(b);
    add_rule(b, (flow_rule){.action = subtracts ? FLOW_MINUS : FLOW_ADD, .from = left, .to = node, .rival = right});
    if (!subtracts) add_rule(b, (flow_rule){.action = FLOW_ADD, .from = right, .to = node, .rival = left});
    return node;
}

static flow_node read_comparison(builder *b, const ptx_operand *operands) {
    if (is_long(b))
        add_rule(
            b, (flow_rule){.action = FLOW_COMPARE, .from = source(b, &operands[1]), .rival = source(b, &operands[2])});
    return 0;
}

static flow_node read_product(builder *b, const ptx_operand *operands) {
    if (is_long(b)) link_nodes(b, FLOW_MULTIPLY, gather(b, FLOW_MOVE, 1, 2), 0);
    bool adds = b->instruction->operand_count > 3 && (is_long(b) || has(b, "wide"));
    return adds ? moved(b, source(b, &operands[3]), FLOW_ANY_OFFSET) : 0;
}

static flow_node read_choice(builder *b, GH_UNUSED const ptx_operand *operands) { return gather(b, FLOW_MOVE, 1, 2); }

static flow_node read_extreme(builder *b, GH_UNUSED const ptx_operand *operands) {
    return is_long(b) ? gather(b, FLOW_DOUBT, 1, 2) : 0;
}

static flow_node read_shuffle(builder *b, const ptx_operand *operands) { return source(b, &operands[1]); }

// A pointer may be taken apart and put together again, to be shuffled or copied. Shifts by part of a byte only scale.
static flow_node read_pieces(builder *b, const ptx_operand *operands) {
    bool shifts = b->instruction->spelling->opcode[0] == 's';
    if (shifts && (operands[2].kind != PTX_OPERAND_INTEGER || operands[2].bits % 8)) return 0;
    return type_of(b) == PTX_PRED ? 0 : gather(b, FLOW_CUT, 1, 2);
}

// Clearing low bits aligns an address; keeping only them leaves none.
static flow_node read_and(builder *b, const ptx_operand *operands) {
    if (operands[2].kind != PTX_OPERAND_INTEGER)
        return is_long(b) ? moved(b, gather(b, FLOW_DOUBT, 1, 2), FLOW_ANY_OFFSET) : 0;
    if (is_long(b) && operands[2].bits >> 40) return moved(b, source(b, &operands[1]), FLOW_ANY_OFFSET);
    return operands[2].bits >= 0xFF ? gather(b, FLOW_CUT, 1, 1) : 0;
}

// The compiler adds to an aligned address with this.
static flow_node read_or(builder *b, const ptx_operand *operands) {
    if (!is_long(b) || operands[2].kind != PTX_OPERAND_INTEGER) return read_pieces(b, operands);
    return moved(b, source(b, &operands[1]), (int64_t)operands[2].bits);
}

static flow_node read_conversion(builder *b, const ptx_operand *operands) {
    const ptx_spelling *spelling = b->instruction->spelling;
    ptx_type from = type_of(b), to = spelling->modifier_count == 2 ? ptx_type_named(spelling->modifiers[0]) : PTX_F32;
    if (ptx_type_is_float(from) || ptx_type_is_float(to) || (ptx_type_is_signed(from) && !is_long(b))) return 0;
    return is_long(b) && ptx_type_bits(to) == 64 ? source(b, &operands[1]) : gather(b, FLOW_CUT, 1, 1);
}

static flow_node read_allocation(builder *b, GH_UNUSED const ptx_operand *operands) { return b->unknown; }

// An address that a plain instruction takes to be in shared memory is not followed: it has only 32 bits.
static flow_node address_node(builder *b, const ptx_operand *address) {
    bool is_shared = has(b, "shared") || has(b, "shared::cta") || has(b, "shared::cluster");
    if (is_shared && strcmp(b->instruction->spelling->opcode, "cp") != 0) return point_at(b, FLOW_SHARED_OBJECT, 0);
    return source(b, &address->items[0]);
}

static void transfer(builder *b, flow_action action, flow_node base, const ptx_operand *address,
                     const ptx_operand *data) {
    ptx_type type = type_of(b);
    uint8_t size = (uint8_t)ptx_type_size(type);
    for (uint32_t i = 0; i < item_count(data); i++) {
        flow_node node = ptx_type_is_float(type) ? 0 : action == FLOW_LOAD ? new_node(b) : source(b, item(data, i));
        int64_t offset = (int64_t)((uint64_t)address->offset + (uint64_t)i * size);
        if (node) add_rule(b, (flow_rule){.action = action, .size = size, .from = base, .to = node, .offset = offset});
        if (action == FLOW_LOAD) assign(b, item(data, i), node);
    }
}

// What the instruction does at its address operand number `which`.
static uint8_t use_of_address(const builder *b, unsigned which) {
    static const struct {
        const char *opcode;
        uint8_t use;
    } plain[] = {{"ld", PTX_READS},    {"ldu", PTX_READS},      {"st", PTX_WRITES},       {"atom", PTX_UPDATES},
                 {"red", PTX_UPDATES}, {"ldmatrix", PTX_READS}, {"stmatrix", PTX_WRITES}, {"prefetch", 0},
                 {"prefetchu", 0},     {"applypriority", 0},    {"createpolicy", 0}};
    const char *opcode = b->instruction->spelling->opcode;
    for (size_t i = 0; i < GH_COUNT(plain); i++)
        if (!strcmp(opcode, plain[i].opcode)) return plain[i].use;
    if (!strcmp(opcode, "wmma")) return has(b, "load") ? PTX_READS : PTX_WRITES;
    if (strcmp(opcode, "cp") != 0 || has(b, "tensor")) return PTX_ESCAPES;
    if (has(b, "prefetch")) return 0;
    return which == 1 ? PTX_READS : has(b, "reduce") ? PTX_UPDATES : PTX_WRITES;
}

static void read_access(builder *b, uint32_t position, unsigned which) {
    const ptx_operand *operands = b->instruction->operands, *address = &operands[position];
    const char *opcode = b->instruction->spelling->opcode;
    flow_node base = address_node(b, address);
    uint8_t use = use_of_address(b, which);
    add_rule(b, (flow_rule){.action = use == PTX_ESCAPES ? FLOW_ESCAPE : FLOW_TOUCH, .use = use, .from = base});
    bool exchanges = !strcmp(opcode, "atom");
    for (uint32_t i = position + 1; (exchanges || !strcmp(opcode, "st")) && i < b->instruction->operand_count; i++)
        transfer(b, FLOW_STORE, base, address, &operands[i]);
    if (position == 1 && (exchanges || !strcmp(opcode, "ld") || !strcmp(opcode, "ldu")))
        transfer(b, FLOW_LOAD, base, address, &operands[0]);
    else if (position > 0)
        assign(b, &operands[0], 0);
}

// Returns whether the instruction has an address operand.
static bool read_memory(builder *b) {
    unsigned count = 0;
    for (uint32_t i = 0; i < b->instruction->operand_count; i++)
        if (b->instruction->operands[i].kind == PTX_OPERAND_ADDRESS) read_access(b, i, count++);
    return count;
}

static uint32_t add_instance(builder *b, const ptx_function *function, uint32_t depth) {
    flow_node registers = b->graph->node_count;
    b->graph->node_count += (uint32_t)function->register_count;
    b->copied += function->instruction_count + function->register_count + 1;
    return (uint32_t)GH_PUSH(&b->instances, (instance){function, b->current, depth, registers});
}

static bool may_copy(const builder *b, const ptx_function *callee) {
    const instance *caller = &b->instances.items[b->current];
    if (caller->depth >= MAX_CALL_DEPTH || b->copied > MAX_COPIED_INSTRUCTIONS) return false;
    while (caller->function != callee && caller->depth) caller = &b->instances.items[caller->caller];
    return caller->function != callee;
}

// Connects an argument or result of a call to the callee's side.
static void bind(builder *b, const ptx_operand *actual, uint32_t callee, const ptx_variable *formal, bool in_doubt) {
    bool inward = formal->role == PTX_PARAMETER;
    if (formal->space != PTX_REG && actual->kind == PTX_OPERAND_VARIABLE) {
        uint32_t outer = object_of(b, b->current, actual->variable), inner = object_of(b, callee, formal);
        if (b->graph->objects.items[outer].kind == FLOW_FRAME)
            add_rule(b, (flow_rule){.action = FLOW_PASS,
                                    .size = !in_doubt,
                                    .from = inward ? outer : inner,
                                    .to = inward ? inner : outer});
        else
            link_nodes(b, FLOW_ESCAPE, source(b, actual), 0);
        return;
    }
    for (uint32_t i = 0; i < item_count(actual) && i < formal->vector; i++) {
        flow_node inner = formal->space == PTX_REG ? merged_node(b, callee, formal->reg + i) : new_node(b);
        if (formal->space != PTX_REG)
            add_rule(b, (flow_rule){.action = inward ? FLOW_STORE : FLOW_LOAD,
                                    .size = (uint8_t)ptx_type_size(formal->type),
                                    .from = point_at(b, object_of(b, callee, formal), 0),
                                    .to = inner});
        const ptx_operand *outer = item(actual, i);
        if (inward)
            link_nodes(b, in_doubt ? FLOW_DOUBT : FLOW_MOVE, source(b, outer), inner);
        else if (outer->kind == PTX_OPERAND_REGISTER)
            link_nodes(b, in_doubt ? FLOW_DOUBT : FLOW_MOVE, inner, merged_node(b, b->current, outer->reg));
    }
}

// Printing and asserting keep no pointer. Any other outside function may do anything with its arguments.
static void call_outside(builder *b, const ptx_function *callee, const ptx_operand *results,
                         const ptx_operand *arguments) {
    if (!strcmp(callee->name, "vprintf") || !strcmp(callee->name, "__assertfail")) return;
    for (uint32_t i = 0; i < arguments->count; i++) link_nodes(b, FLOW_ESCAPE, source(b, &arguments->items[i]), 0);
    for (uint32_t i = 0; i < results->count; i++) {
        const ptx_operand *result = &results->items[i];
        if (result->kind == PTX_OPERAND_REGISTER)
            assign(b, result, b->unknown);
        else
            link_nodes(b, FLOW_ESCAPE, source(b, result), 0);
    }
}

static void call(builder *b, const ptx_function *callee, const ptx_operand *results, const ptx_operand *arguments,
                 bool is_direct) {
    if (!callee->is_defined || callee->is_kernel) {
        call_outside(b, callee, results, arguments);
        return;
    }
    bool is_own = is_direct && may_copy(b, callee);
    uint32_t *shared = &b->shared_copy[callee->index];
    if (!is_own && !*shared) *shared = add_instance(b, callee, 0);
    uint32_t copy = is_own ? add_instance(b, callee, b->instances.items[b->current].depth + 1) : *shared;
    for (size_t i = 0; i < arguments->count && i < callee->parameter_count; i++)
        bind(b, &arguments->items[i], copy, callee->parameters[i], !is_direct);
    for (size_t i = 0; i < results->count && i < callee->result_count; i++)
        bind(b, &results->items[i], copy, callee->results[i], !is_own);
}

static void find_pointed_to(builder *b) {
    const ptx_module *module = b->module;
    bool *taken = gh_alloc(module->function_count, sizeof *taken);
    for (size_t i = 0; i < module->variable_count; i++)
        for (size_t j = 0; j < module->variables[i]->relocation_count; j++)
            if (module->variables[i]->relocations[j].function)
                taken[module->variables[i]->relocations[j].function->index] = true;
    for (size_t i = 0; i < module->function_count; i++) {
        for (size_t j = 0; j < module->functions[i]->instruction_count; j++) {
            const ptx_instruction *instruction = &module->functions[i]->instructions[j];
            for (uint32_t k = 0; k < instruction->operand_count && strcmp(instruction->spelling->opcode, "call") != 0;
                 k++)
                if (instruction->operands[k].kind == PTX_OPERAND_FUNCTION)
                    taken[instruction->operands[k].function->index] = true;
        }
    }
    for (size_t i = 0; i < module->function_count; i++)
        if (taken[i] && !module->functions[i]->is_kernel) GH_PUSH(&b->pointed_to, module->functions[i]);
    free(taken);
    b->knows_pointed_to = true;
}

// call = (results)? callee (arguments)? prototype?
static void read_call(builder *b) {
    static const ptx_operand none = {.kind = PTX_OPERAND_LIST};
    const ptx_operand *callee = b->instruction->operands, *end = callee + b->instruction->operand_count;
    const ptx_operand *results = callee->kind == PTX_OPERAND_LIST ? callee++ : &none;
    if (callee == end) return;
    const ptx_operand *arguments = callee + 1 < end && callee[1].kind == PTX_OPERAND_LIST ? &callee[1] : &none;
    if (callee->kind == PTX_OPERAND_FUNCTION) {
        call(b, callee->function, results, arguments, true);
    } else {
        if (!b->knows_pointed_to) find_pointed_to(b);
        GH_EACH (each, &b->pointed_to)
            if ((*each)->parameter_count == arguments->count && (*each)->result_count == results->count)
                call(b, *each, results, arguments, false);
    }
    if (results->count && results->items[0].kind == PTX_OPERAND_REGISTER) end_block(b);
}

static void read_instruction(builder *b) {
    static const struct {
        const char *opcode;
        uint32_t operand_count;
        flow_node (*read)(builder *b, const ptx_operand *operands);
    } readers[] = {
        {"mov", 2, read_move},        {"add", 3, read_sum},           {"sub", 3, read_sum},
        {"setp", 3, read_comparison}, {"set", 3, read_comparison},    {"mul", 3, read_product},
        {"mad", 4, read_product},     {"cvt", 2, read_conversion},    {"cvta", 2, read_space_change},
        {"selp", 4, read_choice},     {"slct", 4, read_choice},       {"min", 3, read_extreme},
        {"max", 3, read_extreme},     {"and", 3, read_and},           {"or", 3, read_or},
        {"xor", 3, read_pieces},      {"shl", 3, read_pieces},        {"shr", 3, read_pieces},
        {"prmt", 3, read_pieces},     {"bfi", 3, read_pieces},        {"bfe", 3, read_pieces},
        {"shfl", 2, read_shuffle},    {"alloca", 1, read_allocation}, {"mapa", 1, read_allocation},
    };
    const ptx_instruction *instruction = b->instruction;
    const char *opcode = instruction->spelling->opcode;
    if (!strcmp(opcode, "ret") || !strcmp(opcode, "bra") || !strcmp(opcode, "brx")) end_block(b);
    if (!instruction->operand_count || !strcmp(opcode, "brx") || read_memory(b)) return;
    if (!strcmp(opcode, "call")) {
        read_call(b);
        return;
    }
    flow_node result = 0;
    for (size_t i = 0; i < GH_COUNT(readers); i++)
        if (opcode[0] == readers[i].opcode[0] && !strcmp(opcode, readers[i].opcode) &&
            instruction->operand_count >= readers[i].operand_count)
            result = readers[i].read(b, instruction->operands);
    assign(b, &instruction->operands[0], result);
}

static void read_instance(builder *b) {
    const ptx_function *function = b->instances.items[b->current].function;
    b->latest = gh_alloc(function->register_count + 1, sizeof *b->latest);
    for (uint32_t reg = 0; reg < function->register_count; reg++) b->latest[reg] = merged_node(b, b->current, reg);
    size_t label = 0;
    for (size_t i = 0; i < function->instruction_count; i++) {
        for (; label < function->label_count && function->labels[label]->position == i; label++) end_block(b);
        b->instruction = &function->instructions[i];
        read_instruction(b);
    }
    end_block(b);
    free(b->latest);
}

static void add_parameters(builder *b, const ptx_function *kernel) {
    for (size_t i = 0; i < kernel->parameter_count; i++)
        remember_object(b, (uint32_t[]){0, kernel->parameters[i]->index},
                        add_object(b, FLOW_PARAMETER, kernel->parameters[i], true));
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const ptx_variable *parameter = kernel->parameters[i];
        b->graph->objects.items[FLOW_FIRST_PARAMETER + i].cells = (uint32_t)b->graph->objects.count;
        for (uint32_t cell = 0; cell <= flow_cell_count(parameter); cell++)
            add_object(b, FLOW_TARGET, NULL, parameter->is_pointer);
    }
}

void flow_build(const ptx_module *module, const ptx_function *kernel, flow_graph *out) {
    *out = (flow_graph){.node_count = 1};
    builder b = {.module = module, .graph = out, .shared_copy = gh_alloc(module->function_count, sizeof(uint32_t))};
    add_object(&b, FLOW_UNKNOWN, NULL, false);
    add_object(&b, FLOW_SHARED, NULL, true);
    add_parameters(&b, kernel);
    b.unknown = point_at(&b, FLOW_UNKNOWN_OBJECT, 0);
    for (add_instance(&b, kernel, 0); b.current < b.instances.count; b.current++) read_instance(&b);
    gh_map_clear(&b.objects, free);
    free(b.shared_copy);
    GH_VEC_FREE(&b.instances);
    GH_VEC_FREE(&b.pointed_to);
    GH_VEC_FREE(&b.written);
}
