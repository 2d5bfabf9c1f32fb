// Writing operands, and the values that both quick and exact checks need.
#include <inttypes.h>
#include <stdio.h>

#include "runtime/rewrite/rewriter.h"

static char *next_buffer(size_t *out_size) {
    static _Thread_local char buffers[4][64];
    static _Thread_local unsigned used;
    *out_size = sizeof buffers[0];
    return buffers[used++ % GH_COUNT(buffers)];
}

const char *rw_register_name(const rw_function *f, uint32_t reg) {
    const ptx_register *declared = &f->function->registers[reg];
    if (!declared->component) return declared->name;
    char *joined = gh_format("%s.%c", declared->name, declared->component);
    const char *name = gh_intern(joined);
    free(joined);
    return name;
}

const char *rw_name(const rw_function *f, const ptx_operand *operand) {
    if (operand->kind == PTX_OPERAND_REGISTER) return rw_register_name(f, operand->reg);
    size_t size;
    char *buffer = next_buffer(&size);
    (void)snprintf(buffer, size, "%" PRId64, (int64_t)operand->bits);
    return buffer;
}

unsigned rw_register_bits(const rw_function *f, uint32_t reg) {
    return ptx_type_bits(f->function->registers[reg].type);
}

void rw_write_variable_address(rw_function *f, const char *to, const ptx_variable *variable, ptx_space space) {
    rw_write(f->splicer, "mov.u%u %s, %s; ", rw_width_of(space), to, variable->name);
    if (space == PTX_GENERIC) rw_write(f->splicer, "cvta.%s.u64 %s, %s; ", ptx_space_name(variable->space), to, to);
}

void rw_write_size(rw_function *f, const rw_reference *reference) {
    const char *amount = reference->amount ? rw_name(f, reference->amount) : NULL;
    switch (reference->sizing) {
    case RW_FIXED: rw_write(f->splicer, "mov.u32 %%__gh_size, %u; ", reference->size); break;
    case RW_AT_MOST: rw_write(f->splicer, "min.u32 %%__gh_size, %s, %u; ", amount, reference->size); break;
    case RW_COUNTED: rw_write(f->splicer, "mov.b32 %%__gh_size, %s; ", amount); break;
    case RW_IGNORABLE:
        rw_write(f->splicer, "selp.b32 %%__gh_size, %u, %u, %s; ", reference->amount->negated ? reference->size : 0,
                 reference->amount->negated ? 0 : reference->size, amount);
        break;
    case RW_STRIDED:
        // A wild stride must not wrap to a small size.
        rw_write(f->splicer,
                 "mad.wide.u32 %%__gh_c64, %s, %u, %u; shr.u64 %%__gh_c64, %%__gh_c64, 3; "
                 "cvt.sat.u32.u64 %%__gh_size, %%__gh_c64; ",
                 amount, reference->steps * reference->element_bits, reference->size * 8);
    }
}
