// The initial values of variables.
#include "runtime/ptx/parser.h"

typedef struct filling {
    ptx_parser *parser;
    const ptx_variable *variable;
    const ptx_shape *shape;
    GH_VEC(uint8_t) bytes;
    GH_VEC(ptx_relocation) relocations;
} filling;

static void store(filling *f, uint64_t offset, uint64_t bits) {
    ptx_parser *p = f->parser;
    size_t size = ptx_type_size(f->variable->type), end = offset + size;
    if (p->initial_bytes + end > PTX_MAX_INITIAL_BYTES) {
        ptx_fail(p, &p->token, "the module's initialisers exceed the limit of %d MiB", PTX_MAX_INITIAL_BYTES >> 20);
        return;
    }
    GH_RESERVE(&f->bytes, end);
    memset(f->bytes.items + f->bytes.count, 0, end - f->bytes.count);
    memcpy(f->bytes.items + offset, &bits, GH_MIN(size, sizeof bits));
    f->bytes.count = end;
}

static bool at_address(const ptx_parser *p) {
    return p->token.kind == TOKEN_NAME && !ptx_token_is(&p->token, "WARP_SZ");
}

// address = (name | "generic" "(" name ")") offset
static void parse_address(filling *f, ptx_relocation relocation) {
    ptx_parser *p = f->parser;
    relocation.generic = ptx_peek(p).kind == '(' && ptx_accept_word(p, "generic") && ptx_accept(p, '(');
    ptx_token name = ptx_expect_token(p, TOKEN_NAME, "a name");
    if (relocation.generic) ptx_expect(p, ')');
    relocation.addend = ptx_parse_offset(p);

    const ptx_binding *binding = ptx_look_up(p, &name);
    if (binding && binding->kind == BOUND_FUNCTION)
        relocation.function = binding->function;
    else if (binding && binding->kind == BOUND_VARIABLE)
        relocation.variable = binding->variable;
    ptx_space space = relocation.variable ? relocation.variable->space : PTX_GENERIC;
    if (!relocation.function && space != PTX_GLOBAL && space != PTX_CONST)
        ptx_fail(p, &name, "\"%.*s\" is not a function, nor a .global or .const variable", PTX_SHOW(name));
    if (relocation.size > sizeof(uint64_t)) ptx_fail(p, &name, "an address has at most 64 bits");
    GH_PUSH(&f->relocations, relocation);
}

// masked = mask "(" (address | integer) ")", where the mask selects one byte
static void parse_masked(filling *f, uint64_t offset, const ptx_token *place, uint64_t mask) {
    ptx_parser *p = f->parser;
    uint8_t shift = mask ? (uint8_t)__builtin_ctzll(mask) : 0;
    if (shift % 8 || mask >> shift != 0xFF) ptx_fail(p, place, "a mask must select one whole byte");
    if (at_address(p))
        parse_address(f, (ptx_relocation){.offset = offset, .size = 1, .shift = shift});
    else
        store(f, offset, (ptx_parse_integer(p) & mask) >> shift);
    ptx_expect(p, ')');
}

// element = address | masked | constant
static void parse_element(filling *f, uint64_t offset) {
    ptx_parser *p = f->parser;
    ptx_type type = f->variable->type;
    if (at_address(p)) {
        parse_address(f, (ptx_relocation){.offset = offset, .size = (uint8_t)ptx_type_size(type)});
        return;
    }
    ptx_token place = p->token;
    ptx_operand value = ptx_parse_constant(p);
    if (value.kind != PTX_OPERAND_INTEGER && ptx_type_bits(type) < 32)
        ptx_fail(p, &place, "a .%s takes its bits as an integer", ptx_type_name(type));
    if (ptx_accept(p, '('))
        parse_masked(f, offset, &place, value.bits);
    else
        store(f, offset, ptx_literal_bits(&value, type));
}

// initialiser = element | "{" (initialiser ("," initialiser)*)? "}"
// Returns the number of bytes that the listed items span.
static uint64_t parse_level(filling *f, size_t level, uint64_t offset) {
    ptx_parser *p = f->parser;
    uint64_t stride = ptx_type_size(f->variable->type), count = 0;
    if (level == f->shape->rank) {
        parse_element(f, offset);
        return stride;
    }
    for (size_t inner = level + 1; inner < f->shape->rank; inner++) stride *= f->shape->extents[inner];
    uint64_t extent = f->shape->extents[level] ? f->shape->extents[level] : PTX_MAX_VARIABLE_BYTES / stride;
    ptx_expect(p, '{');
    if (ptx_accept(p, '}')) return 0;
    do {
        if (count == extent)
            ptx_fail(p, &p->token, "too many values for \"%s\"", f->variable->name);
        else
            parse_level(f, level + 1, offset + count++ * stride);
    } while (ptx_accept(p, ','));
    ptx_expect(p, '}');
    return count * stride;
}

// The properties of a texture, sampler or surface are not kept.
static void skip_properties(ptx_parser *p) {
    ptx_expect(p, '{');
    while (p->token.kind != '}' && p->token.kind != TOKEN_END) ptx_advance(p);
    ptx_expect(p, '}');
}

void ptx_parse_initialiser(ptx_parser *p, ptx_variable *variable, const ptx_shape *shape) {
    if (variable->type >= PTX_TEXREF) {
        skip_properties(p);
        return;
    }
    filling f = {.parser = p, .variable = variable, .shape = shape};
    uint64_t span = parse_level(&f, 0, 0);
    if (!variable->size) variable->size = span;
    variable->has_initialiser = true;
    variable->bytes = GH_ARENA_KEEP(p->arena, &f.bytes);
    variable->byte_count = f.bytes.count;
    variable->relocations = GH_ARENA_KEEP(p->arena, &f.relocations);
    variable->relocation_count = f.relocations.count;
    p->initial_bytes += f.bytes.count;
    GH_VEC_FREE(&f.bytes);
    GH_VEC_FREE(&f.relocations);
}
