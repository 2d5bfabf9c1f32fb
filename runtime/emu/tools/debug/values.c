// Registers and source variables as a script's values, and back.
#include "runtime/emu/tools/debug/objects.h"

enum { MAX_VALUES = 1 << 17 }; // in one answer

static gh_type integer_type(uint64_t size, bool is_signed) {
    gh_type type = size == 1 ? GH_I8 : size == 2 ? GH_I16 : size == 4 ? GH_I32 : GH_I64;
    return is_signed ? type : type + 1;
}

// Also a class such as __half.
static bool is_float(const gh_layout *layout) {
    return layout->kind != GH_LAYOUT_POINTER && gh_type_is_float(layout->element) &&
           gh_type_size(layout->element) == layout->size;
}

static bool is_whole(const gh_layout *layout) { return !is_float(layout) && layout->kind >= GH_LAYOUT_ARRAY; }

static gh_status read_object(const emu_call *call, emu_object object, size_t *budget, gh_value *out);

static gh_status read_members(const emu_call *call, emu_object object, size_t *budget, gh_value *out) {
    GH_EACH (member, &object.layout->members) {
        emu_object part = emu_member_object(object, member);
        // As in C, what a base class or an anonymous member holds goes by its own name.
        if (is_whole(member->layout) && (member->is_base || !member->name)) {
            GH_RETURN_IF_FAILED(read_members(call, part, budget, out));
        } else if (member->name && member->layout->kind != GH_LAYOUT_OPAQUE) {
            gh_value_add(out, member->name, (gh_value){0});
            GH_RETURN_IF_FAILED(read_object(call, part, budget, &out->items.items[out->items.count - 1]));
        }
    }
    return NULL;
}

static gh_status read_scalar(const emu_call *call, emu_object object, gh_value *out) {
    const gh_layout *layout = object.layout;
    uint64_t bits = 0;
    if (layout->kind == GH_LAYOUT_OPAQUE) return gh_fail(GH_UNSUPPORTED, "a %s cannot be read", layout->name);
    GH_RETURN_IF_FAILED(emu_load_bits(call, object, &bits));
    out->kind = layout->kind == GH_LAYOUT_BOOL ? GH_VALUE_BOOLEAN : GH_VALUE_NUMBER;
    out->number = is_float(layout) ? gh_number_load(layout->element, &bits)
                                   : gh_integer(layout->kind == GH_LAYOUT_BOOL ? bits != 0 : (int64_t)bits);
    return NULL;
}

// It keeps the name that `out` has.
static gh_status read_object(const emu_call *call, emu_object object, size_t *budget, gh_value *out) {
    const gh_layout *layout = object.layout;
    if (!*budget || layout->count > --*budget)
        return gh_fail(GH_UNSUPPORTED, "it holds more than %d values; ask for a part of it", MAX_VALUES);
    if (!is_whole(layout)) return read_scalar(call, object, out);
    // An array without a length, such as dynamic shared memory, is as good as a pointer.
    if (layout->kind == GH_LAYOUT_ARRAY && !layout->count && object.home == EMU_IN_MEMORY) {
        out->kind = GH_VALUE_NUMBER;
        out->number = gh_integer((int64_t)(object.place + object.offset));
        return NULL;
    }
    out->kind = GH_VALUE_TABLE;
    for (uint64_t i = 0; i < layout->count; i++) {
        gh_value_add(out, NULL, (gh_value){0});
        GH_RETURN_IF_FAILED(read_object(call, emu_item_object(object, (int64_t)i), budget, &out->items.items[i]));
    }
    return read_members(call, object, budget, out);
}

static gh_status write_object(const emu_call *call, emu_object object, gh_number number) {
    const gh_layout *layout = object.layout;
    if (is_whole(layout) || layout->kind == GH_LAYOUT_OPAQUE || layout->size > sizeof(uint64_t))
        return gh_fail(GH_INVALID_ARGUMENT, "a %s is no number; set one of its parts", layout->name);
    uint64_t bits = 0;
    gh_type type = is_float(layout) ? layout->element : integer_type(layout->size, layout->kind == GH_LAYOUT_SIGNED);
    if (layout->kind == GH_LAYOUT_BOOL) number = gh_integer(gh_number_to_double(number) != 0);
    GH_RETURN_IF_FAILED(
        (layout->kind == GH_LAYOUT_EITHER_SIGN ? gh_number_store_argument : gh_number_store)(type, number, &bits));
    if (layout->kind == GH_LAYOUT_SIGNED || layout->kind == GH_LAYOUT_EITHER_SIGN)
        bits = (uint64_t)gh_number_load(integer_type(layout->size, true), &bits).integer;
    bool is_cut =
        object.bits && object.bits < 64 &&
        (layout->kind == GH_LAYOUT_UNSIGNED ? bits : bits + (UINT64_C(1) << (object.bits - 1))) >> object.bits;
    if (is_cut && layout->kind != GH_LAYOUT_BOOL && layout->kind != GH_LAYOUT_EITHER_SIGN)
        return gh_fail(GH_INVALID_ARGUMENT, "%s does not fit %u bits", gh_number_format(number).text, object.bits);
    return emu_store_bits(call, object, bits);
}

// PTX's untyped bits count as an integer of either sign.
static gh_layout layout_of_register(ptx_type declared, gh_type asked) {
    gh_layout layout = {GH_LAYOUT_EITHER_SIGN, "register", GH_MIN(ptx_type_size(declared), sizeof(uint64_t)),
                        .element = GH_U8};
    if (asked == GH_TYPE_COUNT) {
        asked = declared == PTX_F32   ? GH_F32
                : declared == PTX_F64 ? GH_F64
                : declared == PTX_F16 ? GH_F16
                                      : GH_TYPE_COUNT;
        if (declared >= PTX_U8 && declared <= PTX_U64) layout.kind = GH_LAYOUT_UNSIGNED;
    }
    if (asked != GH_TYPE_COUNT) {
        layout.kind = gh_type_is_float(asked)            ? GH_LAYOUT_FLOAT
                      : gh_type_is_signed_integer(asked) ? GH_LAYOUT_SIGNED
                                                         : GH_LAYOUT_UNSIGNED;
        layout.name = (char *)gh_type_names[asked];
        layout.size = gh_type_size(asked);
        layout.element = asked;
    }
    if (declared == PTX_PRED) layout = (gh_layout){GH_LAYOUT_BOOL, "predicate", 1, .element = GH_U8};
    return layout;
}

// `own` gets the layout of a register, or of the items of a shared variable.
static gh_status find_object(emu_evaluation *scope, const gh_query *question, gh_layout *own, emu_object *out) {
    const emu_routine *routine = scope->call->frame->routine;
    uint32_t reg;
    bool is_register = ptx_find_register(routine->function, question->text, &reg);
    bool is_ptx_name = question->text[0] == '%' || !routine->image->module->is_debug;
    if (is_register && is_ptx_name && routine->registers[reg].bits) {
        *own = layout_of_register(routine->function->registers[reg].type, question->type);
        *out = (emu_object){EMU_IN_REGISTER, reg, .layout = own};
        return NULL;
    }
    if (question->text[0] == '%') return gh_fail(GH_NOT_FOUND, "this function uses no such register");
    if (question->type != GH_TYPE_COUNT) {
        *own = layout_of_register(PTX_B64, question->type);
        scope->shared_item = own;
    }
    return emu_evaluate(scope, question->text, out);
}

static gh_status use_object(const emu_call *call, const gh_query *question, gh_value *out) {
    emu_evaluation scope = {.call = call};
    gh_layout own;
    emu_object object;
    gh_status status = find_object(&scope, question, &own, &object);
    if (!status)
        status =
            out ? read_object(call, object, &(size_t){MAX_VALUES}, out) : write_object(call, object, question->number);
    emu_evaluation_free(&scope);
    return gh_report_prefix(status, "%.100s: ", question->text);
}

gh_status emu_read_value(const emu_call *call, const gh_query *question, gh_value *out) {
    return use_object(call, question, out);
}

gh_status emu_assign_value(const emu_call *call, const gh_query *question) { return use_object(call, question, NULL); }

// Leaves out what cannot be read. Takes `status`.
static void add_readable(const emu_call *call, const char *name, gh_status status, emu_object object, size_t *budget,
                         gh_value *out) {
    gh_value value = {0};
    if (!status) status = read_object(call, object, budget, &value);
    if (status) {
        gh_value_free(&value);
    } else {
        gh_value_add(out, name, value);
    }
    gh_report_free(status);
}

gh_status emu_read_locals(const emu_call *call, gh_value *out) {
    const dwarf *debug;
    GH_RETURN_IF_FAILED(emu_require_dwarf(call, &debug));
    ptx_source_variables variables = {0};
    ptx_list_variables(emu_map_of(call->session, call->frame), call->place, call->position, &variables);
    emu_evaluation scope = {.call = call};
    size_t budget = MAX_VALUES;
    out->kind = GH_VALUE_TABLE;
    GH_EACH (variable, &variables) {
        emu_object object = {0};
        gh_status status = emu_variable_object(&scope, variable->entry, &object);
        add_readable(call, variable->name, status, object, &budget, out);
    }
    emu_evaluation_free(&scope);
    GH_VEC_FREE(&variables);
    return NULL;
}

void emu_read_registers(const emu_call *call, gh_value *out) {
    const emu_routine *routine = call->frame->routine;
    size_t budget = MAX_VALUES;
    out->kind = GH_VALUE_TABLE;
    for (uint32_t reg = 0; reg < routine->function->register_count; reg++) {
        const ptx_register *declared = &routine->function->registers[reg];
        gh_layout layout = layout_of_register(declared->type, GH_TYPE_COUNT);
        if (routine->registers[reg].bits)
            add_readable(call, declared->name, NULL, (emu_object){EMU_IN_REGISTER, reg, .layout = &layout}, &budget,
                         out);
    }
}

// Compilers declare every integer as unsigned, and a negative one is likelier than a huge one.
void emu_read_arguments(const gh_launch *request, gh_value *out) {
    const ptx_function *kernel = request->function->routines.items[0]->function;
    out->kind = GH_VALUE_TABLE;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const ptx_variable *parameter = kernel->parameters[i];
        const uint8_t *bytes = (const uint8_t *)request->arguments + parameter->offset;
        gh_layout layout = layout_of_register(parameter->type, GH_TYPE_COUNT);
        gh_value value = {.kind = GH_VALUE_BYTES};
        if (parameter->is_array || parameter->size != layout.size) {
            gh_text_add_bytes(&value.bytes, bytes, parameter->size);
        } else {
            gh_type type = is_float(&layout) ? layout.element : integer_type(layout.size, true);
            value = gh_number_value(gh_number_load(type, bytes));
        }
        gh_value_add(out, NULL, value);
    }
}
