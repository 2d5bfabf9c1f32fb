// Seeded delays, which change the order in which warps reach shared memory.
//
// Each thread steps a generator of its own. The threads of a warp start with the same state, so they sleep together.
#include "runtime/rewrite/rewriter.h"

bool gh_takes_jitter(const ptx_module *module) {
    return module->arch >= 70 && module->version_major * 10 + module->version_minor >= 63;
}

// One time in two, sleeps for up to 2 microseconds: far longer than a warp takes from one barrier to the next.
static void write_delay(rw_function *f, uint32_t at) {
    rw_insert(f->splicer, at);
    rw_write(f->splicer,
             "mad.lo.u32 %%__gh_dice, %%__gh_dice, 1664525, 1013904223; setp.ge.s32 %%__gh_p, %%__gh_dice, 0; "
             "shr.u32 %%__gh_a32, %%__gh_dice, 20; @%%__gh_p nanosleep.u32 %%__gh_a32; ");
}

static bool may_be_shared(rw_function *f, const rw_reference *reference) {
    if (reference->space != PTX_GENERIC) return reference->space == PTX_SHARED;
    gh_origin origin = rw_value_of(&f->origins, reference->base).origin;
    return origin.sources & f->origins.shared || (origin.is_opaque && !origin.anchors);
}

// A stretch of loads, or of stores, gets one delay, before it.
void rw_write_jitter(rw_function *f) {
    const ptx_function *function = f->function;
    enum { NONE, LOADS, STORES } stretch = NONE;
    size_t label = 0;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        for (; label < function->label_count && function->labels[label]->position <= i; label++) stretch = NONE;
        if (rw_is(instruction, "bra")) stretch = NONE;
        if (rw_is(instruction, "bar") || rw_is(instruction, "barrier")) {
            write_delay(f, instruction->begin);
            write_delay(f, instruction->end);
            stretch = NONE;
        }
        rw_access access = rw_access_of(instruction);
        if (access.form < RW_MBARRIER || !may_be_shared(f, access.references)) continue;
        if (stretch != (access.references->is_write ? STORES : LOADS)) write_delay(f, instruction->begin);
        stretch = access.references->is_write ? STORES : LOADS;
    }
}

void rw_write_jitter_setup(rw_function *f) {
    static const char *const digits[][2] = {{"ntid.y", "tid.y"}, {"ntid.x", "tid.x"}};
    rw_splicer *out = f->splicer;
    rw_write(out, ".reg .b32 %%__gh_dice; mov.u32 %%__gh_dice, %%tid.z; ");
    for (size_t i = 0; i < GH_COUNT(digits); i++) {
        rw_write(out,
                 "mov.u32 %%__gh_a32, %%%s; mov.u32 %%__gh_b32, %%%s; mad.lo.u32 %%__gh_dice, %%__gh_dice, %%__gh_a32, "
                 "%%__gh_b32; ",
                 digits[i][0], digits[i][1]);
    }
    rw_write(out, "shr.u32 %%__gh_dice, %%__gh_dice, 5; add.s32 %%__gh_dice, %%__gh_dice, %%__gh_size; ");
    for (const char *axis = "xyz"; *axis; axis++) {
        rw_write(out,
                 "mov.u32 %%__gh_a32, %%ctaid.%c; mad.lo.u32 %%__gh_dice, %%__gh_dice, 0x61C88647, %%__gh_a32; "
                 "shr.u32 %%__gh_a32, %%__gh_dice, 15; xor.b32 %%__gh_dice, %%__gh_dice, %%__gh_a32; ",
                 *axis);
    }
}
