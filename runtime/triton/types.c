#include "runtime/triton/types.h"

#include <stdio.h>

#include "runtime/triton/tokens.h"

enum { MAX_RANK = 64 };

typedef __typeof__(((gh_triton_call *)NULL)->buffers) buffer_list;

static const struct {
    const char *hlo, *mlir;
    gh_type type;
} element_types[] = {
    {"pred", "i1", GH_U8},
    {"s8", "i8", GH_I8},
    {"u8", "ui8", GH_U8},
    {"s16", "i16", GH_I16},
    {"u16", "ui16", GH_U16},
    {"s32", "i32", GH_I32},
    {"u32", "ui32", GH_U32},
    {"s64", "i64", GH_I64},
    {"u64", "ui64", GH_U64},
    {"f16", "f16", GH_F16},
    {"bf16", "bf16", GH_BF16},
    {"f32", "f32", GH_F32},
    {"f64", "f64", GH_F64},
    {"f8e4m3fn", "f8E4M3FN", GH_F8E4M3},
    {"f8e5m2", "f8E5M2", GH_F8E5M2},
    {"f8e8m0fnu", "f8E8M0FNU", GH_F8E8M0},
};

static gh_triton_buffer buffer_of(gh_token element) {
    gh_triton_buffer buffer = {.has_shape = true, .count = 1};
    snprintf(buffer.type_name, sizeof buffer.type_name, "%.*s", (int)GH_MIN(element.length, sizeof buffer.type_name),
             element.start);
    for (size_t i = 0; i < GH_COUNT(element_types); i++) {
        if (!gh_token_is(element, element_types[i].hlo) && !gh_token_is(element, element_types[i].mlir)) continue;
        buffer.has_type = true;
        buffer.type = element_types[i].type;
        snprintf(buffer.type_name, sizeof buffer.type_name, "%s", i == 0 ? "bool" : gh_type_names[buffer.type]);
    }
    return buffer;
}

static bool is_size(const char *at) { return (*at >= '0' && *at <= '9') || *at == '?'; }

// Reads `2,3` or `2x3x`.
static void read_shape(const char *at, char separator, gh_triton_buffer *buffer) {
    while (is_size(at) && buffer->has_shape) {
        char *end = NULL;
        uint64_t size = strtoull(at, &end, 10);
        buffer->has_shape = end > at && buffer->shape.count < MAX_RANK && size <= INT64_MAX &&
                            !__builtin_mul_overflow(buffer->count, size, &buffer->count) && buffer->count <= INT64_MAX;
        GH_PUSH(&buffer->shape, size);
        at = end + (*end == separator);
    }
    if (*at == '<') buffer->has_shape = false; // HLO's bounded size, `<=8`
}

// Adds each `f32[2,3]` or `tensor<2x3xf32>` in [from, end).
static void add_buffers(const char *from, const char *end, bool is_result, buffer_list *out) {
    for (gh_token token = gh_token_at(from); token.length && token.start < end; token = gh_token_after(token)) {
        gh_token next = gh_token_after(token), element = token;
        bool is_tensor = gh_token_is(token, "tensor") && gh_token_is(next, "<");
        if (!is_tensor && (!gh_token_is(next, "[") || *token.start < 'a' || *token.start > 'z')) continue;
        if (is_tensor) element = gh_token_at(next.start + 1 + strspn(next.start + 1, "0123456789?x"));
        gh_triton_buffer buffer = buffer_of(element);
        buffer.is_result = is_result;
        read_shape(next.start + 1, is_tensor ? 'x' : ',', &buffer);
        GH_PUSH(out, buffer);
    }
}

// The first such token outside all brackets; an empty one at the text's end if there is none.
static gh_token find_at_top(const char *from, const char *text) {
    gh_token token = gh_token_at(from);
    while (token.length && !gh_token_is(token, text)) token = gh_token_at(gh_end_of_group(token));
    return token;
}

static size_t number_in(gh_token token) { return is_size(token.start) ? strtoull(token.start, NULL, 10) : 0; }

static void set_alias(buffer_list *buffers, size_t operands, size_t result, size_t operand) {
    if (operand < operands && result < buffers->count - operands) buffers->items[operands + result].alias = operand + 1;
}

// %0 = stablehlo.custom_call ... {output_operand_aliases = [<output_tuple_indices = [1], operand_index = 0>]} : (A) ->
// R
static void read_mlir(const char *text, const char *end, buffer_list *out) {
    gh_token colon = find_at_top(gh_token_after(find_at_top(text, "=")).start, ":"),
             arrow = find_at_top(colon.start, "->");
    add_buffers(colon.start, arrow.start, false, out);
    size_t operands = out->count;
    add_buffers(arrow.start, end, true, out);
    for (gh_token result, operand = {text, 0};
         (result = gh_find_attribute(operand.start, end, "output_tuple_indices")).length;) {
        operand = gh_find_attribute(result.start, end, "operand_index");
        if (!operand.length) break;
        set_alias(out, operands, number_in(gh_token_after(result)), number_in(operand));
    }
}

// name = R custom-call(...), operand_layout_constraints={A}, output_to_operand_aliasing={{1}: (0, {})}
static void read_hlo(const char *text, const char *end, buffer_list *out) {
    gh_token call = find_at_top(text, "custom-call"), list = gh_find_attribute(text, end, "operand_layout_constraints");
    if (!list.length) list = gh_token_after(call);
    add_buffers(list.start, gh_end_of_group(list), false, out);
    size_t operands = out->count;
    add_buffers(text, call.start, true, out);
    gh_token aliases = gh_find_attribute(text, end, "output_to_operand_aliasing");
    for (gh_token result = gh_token_after(aliases); gh_token_is(result, "{");) {
        gh_token pair = gh_token_after(gh_token_at(gh_end_of_group(result)));
        set_alias(out, operands, number_in(gh_token_after(result)), number_in(gh_token_after(pair)));
        gh_token comma = gh_token_at(gh_end_of_group(pair));
        result = gh_token_is(comma, ",") ? gh_token_after(comma) : comma;
    }
}

void gh_triton_read_buffers(const char *instruction, bool is_mlir, gh_triton_call *call) {
    buffer_list all = {0};
    (is_mlir ? read_mlir : read_hlo)(instruction, instruction + strlen(instruction), &all);
    size_t arrays = gh_triton_count_buffers(call->configs.items), aliased = 0;
    GH_EACH (buffer, &all) aliased += buffer->alias != 0;
    // Newer releases of jax-triton give an aliased result no parameter of its own.
    bool drops_aliased = arrays == all.count - aliased, is_complete = drops_aliased || arrays == all.count;
    GH_EACH (buffer, &all) {
        if (is_complete && !(drops_aliased && buffer->alias))
            GH_PUSH(&call->buffers, *buffer);
        else
            GH_VEC_FREE(&buffer->shape);
    }
    GH_VEC_FREE(&all);
}

// %x: !tt.ptr<f32> {tt.divisibility = 16 : i32} loc("x"), in [from, end)
static gh_triton_declaration read_declaration(const char *from, const char *end) {
    gh_triton_declaration declaration = {0};
    gh_token name = gh_token_at(from), type = gh_token_after(gh_token_after(name));
    snprintf(declaration.name, sizeof declaration.name, "%.*s", (int)GH_MIN(name.length, sizeof declaration.name),
             name.start);
    if (gh_token_is(type, "!")) type = gh_token_after(type);
    declaration.is_pointer = gh_token_is(type, "tt.ptr");
    declaration.element = buffer_of(declaration.is_pointer ? gh_token_after(gh_token_after(type)) : type);
    declaration.multiple_of = (uint32_t)number_in(gh_find_attribute(from, end, "tt.divisibility"));
    return declaration;
}

gh_triton_declarations gh_triton_read_declarations(const gh_triton_kernel *kernel, size_t count) {
    gh_triton_declarations declarations = {0};
    const char *function = strstr(gh_triton_string(&kernel->ttir), "tt.func public @");
    const char *open = function ? strchr(function, '(') : NULL;
    char *list = open ? gh_copy_bytes(open, (size_t)(gh_end_of_group(gh_token_at(open)) - open)) : NULL;
    for (gh_token at = find_at_top(list ? list + 1 : "", "%"); at.length && declarations.count <= count;) {
        gh_token next = find_at_top(at.start + 1, "%");
        GH_PUSH(&declarations, read_declaration(at.start + 1, next.start));
        at = next;
    }
    free(list);
    if (declarations.count != count) GH_VEC_FREE(&declarations);
    return declarations;
}
