#include "runtime/emu/tools/debug/objects.h"

#include <ctype.h>
#include <inttypes.h>

#include "runtime/base/paths.h"

enum { MAX_EXPRESSION_BYTES = 1000 };

static bool is_signed(const gh_layout *layout) {
    return layout->kind == GH_LAYOUT_SIGNED || (layout->kind == GH_LAYOUT_EITHER_SIGN && !layout->lacks_negatives);
}

static size_t size_of(emu_object object) {
    return object.bits ? (object.first_bit + object.bits + 7) / 8 : object.layout->size;
}

static gh_status check_size(const emu_call *call, emu_object object) {
    size_t room =
        object.home == EMU_IN_REGISTER ? call->frame->routine->registers[object.place].bits / 8 : sizeof(uint64_t);
    if (size_of(object) && size_of(object) <= room &&
        (object.home == EMU_IN_MEMORY || object.offset <= room - size_of(object)))
        return NULL;
    return gh_fail(GH_UNSUPPORTED, "a %s cannot be read from there", object.layout->name);
}

static gh_status load_bytes(const emu_call *call, emu_object object, uint64_t *out) {
    GH_RETURN_IF_FAILED(check_size(call, object));
    *out = 0;
    if (object.home == EMU_IN_MEMORY)
        return emu_debug_access(call, object.place + object.offset, out, size_of(object), false);
    bool is_constant = object.home == EMU_IS_CONSTANT;
    uint64_t whole =
        is_constant ? object.place : emu_value(call->frame, call->frame->routine->registers[object.place], call->lane);
    *out = whole >> 8 * object.offset;
    return NULL;
}

static unsigned width_of(emu_object object) { return object.bits ? object.bits : 8 * (unsigned)object.layout->size; }

gh_status emu_load_bits(const emu_call *call, emu_object object, uint64_t *out) {
    GH_RETURN_IF_FAILED(load_bytes(call, object, out));
    uint64_t top = UINT64_C(1) << (width_of(object) - 1);
    *out = *out >> object.first_bit & (top | (top - 1));
    if (is_signed(object.layout)) *out = (*out ^ top) - top;
    return NULL;
}

static void set_register(const emu_call *call, uint64_t reg, uint64_t bits) {
    emu_operand operand = call->frame->routine->registers[reg];
    emu_set_lane(emu_lanes_of(call->frame, operand), operand, call->lane, bits);
    emu_define(call->frame, operand, emu_lane_bit(call->lane));
    emu_forget_history(call->frame, operand, emu_lane_bit(call->lane));
}

// Ahead of a branch, a variable is copied for the path that skips an assignment. DWARF then names the copy, while the
// other path still reads the original. So this sets each register of it that a move joins to this one, if it is equal.
static void set_with_copies(const emu_call *call, emu_object object, uint64_t bits) {
    const emu_routine *routine = call->frame->routine;
    const ptx_function *function = routine->function;
    uint64_t old = emu_value(call->frame, routine->registers[object.place], call->lane);
    bool *is_left = gh_alloc(function->register_count, sizeof *is_left);
    if (object.variable) ptx_mark_registers(emu_map_of(call->session, call->frame), object.variable, is_left);
    is_left[object.place] = false;
    GH_VEC(uint32_t) work = {0};
    for (GH_PUSH(&work, (uint32_t)object.place); work.count;) {
        uint32_t reg = work.items[--work.count];
        set_register(call, reg, bits);
        for (size_t at = 0; at < function->instruction_count; at++) {
            const ptx_instruction *text = &function->instructions[at];
            if (strcmp(text->spelling->opcode, "mov") || text->operand_count != 2) continue;
            const ptx_operand *to = text->operands, *from = to + 1;
            if (to->kind != PTX_OPERAND_REGISTER || from->kind != PTX_OPERAND_REGISTER) continue;
            uint32_t other = to->reg == reg ? from->reg : from->reg == reg ? to->reg : reg;
            emu_operand copy = routine->registers[other];
            if (!is_left[other] || !copy.bits || emu_value(call->frame, copy, call->lane) != old) continue;
            is_left[other] = false;
            GH_PUSH(&work, other);
        }
    }
    GH_VEC_FREE(&work);
    free(is_left);
}

gh_status emu_store_bits(const emu_call *call, emu_object object, uint64_t bits) {
    if (object.home == EMU_IS_CONSTANT) return gh_fail(GH_INVALID_ARGUMENT, "it is a constant");
    uint64_t old = 0;
    GH_RETURN_IF_FAILED(load_bytes(call, object, &old));
    uint64_t mask = UINT64_MAX >> (64 - width_of(object)) << object.first_bit;
    if (object.home == EMU_IN_MEMORY) {
        bits = (old & ~mask) | (bits << object.first_bit & mask);
        return emu_debug_access(call, object.place + object.offset, &bits, size_of(object), true);
    }
    // A narrow variable that has a register to itself is kept extended.
    emu_operand operand = call->frame->routine->registers[object.place];
    if (object.offset || object.bits || object.is_part) {
        mask <<= 8 * object.offset;
        bits = (emu_value(call->frame, operand, call->lane) & ~mask) |
               (bits << (object.first_bit + 8 * object.offset) & mask);
    }
    set_with_copies(call, object, bits);
    return NULL;
}

emu_object emu_item_object(emu_object array, int64_t index) {
    const gh_layout *item = array.layout->item;
    return (emu_object){array.home, array.place, array.offset + (uint64_t)index * item->size, item, .is_part = true};
}

emu_object emu_member_object(emu_object owner, const gh_layout_member *member) {
    return (emu_object){owner.home,
                        owner.place,
                        owner.offset + member->bit_offset / 8,
                        member->layout,
                        (uint32_t)(member->bit_offset % 8),
                        (uint32_t)member->bits,
                        .is_part = true};
}

void emu_evaluation_free(emu_evaluation *scope) {
    GH_EACH (layout, &scope->layouts) gh_layout_free(*layout);
    GH_VEC_FREE(&scope->layouts);
}

static gh_status find_layout(emu_evaluation *scope, const dwarf_entry *typed, const gh_layout **out) {
    gh_layout *layout;
    GH_RETURN_IF_FAILED(gh_layout_of(typed, &layout));
    GH_PUSH(&scope->layouts, layout);
    *out = layout;
    return NULL;
}

static gh_status follow(emu_evaluation *scope, emu_object *object, int64_t index) {
    const gh_layout *layout = object->layout;
    if (layout->kind == GH_LAYOUT_ARRAY) {
        if (layout->count && (uint64_t)index >= layout->count)
            return gh_fail(GH_INVALID_ARGUMENT, "index %" PRId64 " is outside a %s", index, layout->name);
        *object = emu_item_object(*object, index);
        return NULL;
    }
    if (!layout->pointer || !dwarf_reference(layout->pointer, DW_AT_type))
        return gh_fail(GH_INVALID_ARGUMENT, "a %s cannot be indexed or followed", layout->name);
    uint64_t address = 0;
    GH_RETURN_IF_FAILED(emu_load_bits(scope->call, *object, &address));
    GH_RETURN_IF_FAILED(find_layout(scope, layout->pointer, &layout));
    *object = (emu_object){EMU_IN_MEMORY, address, (uint64_t)index * layout->size, .layout = layout};
    return NULL;
}

static gh_status follow_reference(emu_evaluation *scope, emu_object *object) {
    const dwarf_entry *pointer = object->layout->pointer;
    return pointer && dwarf_tag(pointer) != DW_TAG_pointer_type ? follow(scope, object, 0) : NULL;
}

gh_status emu_require_dwarf(const emu_call *call, const dwarf **out) {
    const gh_report *problem;
    *out = ptx_source_map_dwarf(call->session->probed->source, &problem);
    if (problem) return gh_report_prefix(gh_report_copy(problem), "the debugging information cannot be read: ");
    if (*out && call->place && call->place->entry) return NULL;
    if (call->place && gh_has_extension(call->place->file->path, "py"))
        return gh_fail(GH_NOT_FOUND, "Triton does not describe its variables, so there are only PTX registers");
    return gh_fail(GH_NOT_FOUND, "source variables need a build with -G, as by options = { \"-G\" }; this one has only "
                                 "PTX registers");
}

gh_status emu_variable_object(emu_evaluation *scope, const dwarf_entry *variable, emu_object *out) {
    const emu_call *call = scope->call;
    const emu_routine *routine = call->frame->routine;
    dwarf_location location = ptx_locate_variable(emu_map_of(call->session, call->frame), variable, call->position);
    uint32_t reg = 0;
    bool has_register =
        ptx_find_register(routine->function, location.register_name, &reg) && routine->registers[reg].bits;
    *out = (emu_object){.offset = location.offset};
    if (location.kind == DWARF_CONSTANT) {
        *out = (emu_object){EMU_IS_CONSTANT, .place = location.offset};
    } else if (location.kind == DWARF_AT_SYMBOL) {
        GH_RETURN_IF_FAILED(emu_address_of_symbol(call, location.symbol, &out->place));
    } else if (location.kind == DWARF_IN_REGISTER && has_register) {
        *out = (emu_object){EMU_IN_REGISTER, .place = reg, .variable = variable};
    } else if (location.kind == DWARF_AT_REGISTER && has_register) {
        out->place = emu_value(call->frame, routine->registers[reg], call->lane);
    } else {
        return gh_fail(GH_NOT_FOUND, "it has no value here: it is yet to be set, or the compiler has not kept it");
    }
    GH_RETURN_IF_FAILED(find_layout(scope, dwarf_origin(variable, DW_AT_type), &out->layout));
    return follow_reference(scope, out);
}

// Looks in base classes and anonymous members too.
static bool find_member(emu_object owner, const char *name, emu_object *out) {
    GH_EACH (member, &owner.layout->members) {
        *out = emu_member_object(owner, member);
        if (member->name && !strcmp(member->name, name)) return true;
    }
    GH_EACH (member, &owner.layout->members) {
        if ((member->is_base || !member->name) && find_member(emu_member_object(owner, member), name, out)) return true;
    }
    return false;
}

static const dwarf_entry *entry_named(const ptx_source_variables *variables, const char *name) {
    GH_EACH (variable, variables) {
        if (!strcmp(variable->name, name)) return variable->entry;
    }
    return NULL;
}

static gh_status unknown_name(const ptx_source_variables *variables, const char *name) {
    gh_report *failure = gh_fail(GH_NOT_FOUND, "there is no variable %s here", name);
    GH_EACH (variable, variables)
        gh_report_append(failure, "%s%s", variable == variables->items ? ", only " : ", ", variable->name);
    return failure;
}

// A member function, or a lambda, reaches its object's members by their names alone.
static bool find_own_member(emu_evaluation *scope, const dwarf_entry *self, const char *name, emu_object *out) {
    emu_object owner;
    gh_status status = emu_variable_object(scope, self, &owner);
    if (!status) status = follow(scope, &owner, 0);
    gh_report_free(status);
    return !status && find_member(owner, name, out);
}

static gh_status find_shared_array(emu_evaluation *scope, const char *name, emu_object *out) {
    const gh_layout *item = scope->shared_item;
    uint64_t address = 0;
    uint32_t size = 0;
    GH_RETURN_IF_FAILED(emu_find_shared(scope->call, name, &address, &size));
    scope->shared = (gh_layout){GH_LAYOUT_ARRAY, "shared variable",          size,
                                GH_U8,           .count = size / item->size, .item = (gh_layout *)item};
    scope->shared_item = NULL;
    *out = (emu_object){EMU_IN_MEMORY, address, .layout = &scope->shared};
    return NULL;
}

static gh_status find_variable(emu_evaluation *scope, const char *name, emu_object *out) {
    const emu_call *call = scope->call;
    const dwarf *debug;
    GH_RETURN_IF_FAILED(emu_require_dwarf(call, &debug));
    ptx_source_variables variables = {0};
    ptx_list_variables(emu_map_of(call->session, call->frame), call->place, call->position, &variables);
    const dwarf_entry *entry = entry_named(&variables, name), *self = entry_named(&variables, "this");
    bool is_member = !entry && self && find_own_member(scope, self, name, out);
    if (!entry && !is_member) entry = ptx_find_global(debug, call->place, name);
    gh_status status = is_member ? follow_reference(scope, out)
                       : entry   ? emu_variable_object(scope, entry, out)
                                 : unknown_name(&variables, name);
    GH_VEC_FREE(&variables);
    return status;
}

// CUDA's limits let three coordinates fit one constant.
static bool find_built_in(const emu_call *call, const char *name, emu_object *out) {
    static gh_layout wide = {GH_LAYOUT_UNSIGNED, "unsigned", 4, .element = GH_U8};
    static gh_layout narrow = {GH_LAYOUT_UNSIGNED, "unsigned", 2, .element = GH_U8};
    static gh_layout_member axes[] = {
        {"x", .layout = &wide}, {"y", .bit_offset = 32, .layout = &narrow}, {"z", .bit_offset = 48, .layout = &narrow}};
    static const gh_layout triple = {GH_LAYOUT_STRUCT, "dim3", 8, GH_U8, .members = {axes, GH_COUNT(axes)}};
    uint32_t thread[3];
    emu_thread_coordinates(call->warp, call->lane, thread);
    const uint32_t *value = !strcmp(name, "threadIdx")  ? thread
                            : !strcmp(name, "blockIdx") ? call->warp->block->coordinates
                            : !strcmp(name, "blockDim") ? call->session->request->block
                            : !strcmp(name, "gridDim")  ? call->session->request->grid
                                                        : NULL;
    if (!value) return false;
    *out = (emu_object){EMU_IS_CONSTANT, value[0] | (uint64_t)value[1] << 32 | (uint64_t)value[2] << 48,
                        .layout = &triple};
    return true;
}

// NVRTC does not describe a function's shared variables, even in a debug build.
static gh_status look_up(emu_evaluation *scope, const char *name, emu_object *out) {
    if (find_built_in(scope->call, name, out)) return NULL;
    if (scope->shared_item) return find_shared_array(scope, name, out);
    gh_status status = find_variable(scope, name, out);
    gh_status absence = status ? emu_find_shared(scope->call, name, &(uint64_t){0}, &(uint32_t){0}) : NULL;
    gh_report_free(absence);
    if (!status || absence) return status;
    gh_report_free(status);
    return gh_fail(GH_NOT_FOUND,
                   "the compiler has not said what type this shared variable has; give one, as in "
                   "stop:get(\"%s[0]\", \"f32\") or stop:shared(\"%s\", \"f32\")",
                   name, name);
}

typedef struct parser {
    emu_evaluation *scope;
    const char *at;
} parser;

static bool accept(parser *p, const char *token) {
    p->at += strspn(p->at, " \t");
    if (!gh_starts_with(p->at, token)) return false;
    p->at += strlen(token);
    return true;
}

static gh_status expected(const parser *p, const char *what) {
    return gh_fail(GH_INVALID_ARGUMENT, "expected %s at %s%s%s", what, *p->at ? "\"" : "the end", p->at,
                   *p->at ? "\"" : "");
}

// A new string, which is empty if there is none.
static char *parse_name(parser *p) {
    accept(p, "");
    const char *start = p->at;
    while (isalnum((unsigned char)*p->at) || (*p->at && strchr("_$:", *p->at)) || *p->at & 0x80) p->at++;
    return gh_copy_bytes(start, (size_t)(p->at - start));
}

static gh_status parse_unary(parser *p, emu_object *out);

// index = (integer | unary) "]"
static gh_status parse_index(parser *p, emu_object *object) {
    char *end = NULL;
    uint64_t index = (uint64_t)strtoll(p->at, &end, 0);
    if (end == p->at) {
        emu_object value;
        GH_RETURN_IF_FAILED(parse_unary(p, &value));
        if (value.layout->kind < GH_LAYOUT_BOOL || value.layout->kind > GH_LAYOUT_EITHER_SIGN)
            return gh_fail(GH_INVALID_ARGUMENT, "a %s is no index", value.layout->name);
        GH_RETURN_IF_FAILED(emu_load_bits(p->scope->call, value, &index));
    } else {
        p->at = end;
    }
    return accept(p, "]") ? follow(p->scope, object, (int64_t)index) : expected(p, "]");
}

static gh_status parse_member(parser *p, emu_object *object) {
    char *name = parse_name(p);
    emu_object owner = *object;
    gh_status status = !*name ? expected(p, "a member's name")
                       : find_member(owner, name, object)
                           ? follow_reference(p->scope, object)
                           : gh_fail(GH_NOT_FOUND, "a %s has no member %s", owner.layout->name, name);
    free(name);
    return status;
}

// primary = name | "(" unary ")"
static gh_status parse_primary(parser *p, emu_object *out) {
    if (accept(p, "(")) {
        GH_RETURN_IF_FAILED(parse_unary(p, out));
        return accept(p, ")") ? NULL : expected(p, ")");
    }
    char *name = parse_name(p);
    gh_status status = *name ? look_up(p->scope, name, out) : expected(p, "a name");
    free(name);
    return status;
}

// postfix = primary ("[" index | "." name | "->" name)*
static gh_status parse_postfix(parser *p, emu_object *out) {
    GH_RETURN_IF_FAILED(parse_primary(p, out));
    for (;;) {
        if (accept(p, "[")) {
            GH_RETURN_IF_FAILED(parse_index(p, out));
        } else if (accept(p, "->")) {
            GH_RETURN_IF_FAILED(follow(p->scope, out, 0));
            GH_RETURN_IF_FAILED(parse_member(p, out));
        } else if (accept(p, ".")) {
            GH_RETURN_IF_FAILED(parse_member(p, out));
        } else {
            return NULL;
        }
    }
}

// unary = ("*" | "&") unary | postfix
static gh_status parse_unary(parser *p, emu_object *out) {
    static const gh_layout address = {.kind = GH_LAYOUT_POINTER, .name = "plain address", .size = sizeof(uint64_t)};
    bool follows = accept(p, "*");
    if (!follows && !accept(p, "&")) return parse_postfix(p, out);
    GH_RETURN_IF_FAILED(parse_unary(p, out));
    if (follows) return follow(p->scope, out, 0);
    if (out->home != EMU_IN_MEMORY) return gh_fail(GH_INVALID_ARGUMENT, "it is not in memory, and has no address");
    *out = (emu_object){EMU_IS_CONSTANT, out->place + out->offset, .layout = &address};
    return NULL;
}

gh_status emu_evaluate(emu_evaluation *scope, const char *expression, emu_object *out) {
    if (strlen(expression) > MAX_EXPRESSION_BYTES)
        return gh_fail(GH_INVALID_ARGUMENT, "an expression has at most %d bytes", MAX_EXPRESSION_BYTES);
    parser p = {scope, expression};
    GH_RETURN_IF_FAILED(parse_unary(&p, out));
    return accept(&p, "") && !*p.at ? NULL : gh_report_append(expected(&p, "., -> or ["), "; do arithmetic in Lua");
}
