// Which bytes of a result are undefined. instructions_test.c checks that none is missed; these cases, that there are
// no more than there must be.
#include "spec/runtime/emu/instructions/rig.h"

typedef struct example {
    const char *statement, *types;
    rig_row row; // with the expected marks for d
} example;

#define ANY 0xFFFFFFFF

static const example examples[] = {
    {"and.b32 d, a, b", "iii", {{0, ANY, 0x00FF00FF}, {0x5, 0xF, 0}}},
    {"or.b32 d, a, b", "iii", {{0, 0, 0xFFFF}, {0xC, 0xF, 0}}},
    {"xor.b32 d, a, b", "iii", {{0}, {0x9, 0x1, 0x8}}},
    {"and.pred d, a, b", "ppp", {{0, 1, 0}, {0, 1, 0}}},
    {"and.pred d, a, b", "ppp", {{0, 1, 1}, {1, 1, 0}}},
    {"or.pred d, a, b", "ppp", {{0, 1, 1}, {0, 1, 0}}},
    {"lop3.b32 d, a, b, c, 0xCA", "iiii", {{0, 0xFFFF, ANY, 7}, {0x3, 0, 0xF, 0}}},
    {"shl.b32 d, a, 16", "ii", {{0}, {0, 0xC}}},
    {"shr.u32 d, a, 8", "ii", {{0}, {0x4, 0x9}}},
    {"shr.s32 d, a, 16", "ii", {{0}, {0xE, 0x8}}},
    {"shl.b32 d, a, b", "iii", {{0, 1}, {0xF, 0, 0x1}}},
    {"shf.r.wrap.b32 d, a, b, 8", "iii", {{0}, {0x8, 0x1, 0x1}}},
    {"prmt.b32 d, a, b, 0x5410", "iii", {{0}, {0x4, 0xC, 0xD}}},
    {"bfe.u32 d, a, 8, 8", "ii", {{0}, {0, 0xD}}},
    {"bfi.b32 d, a, b, 8, 8", "iii", {{0}, {0xD, 0xE, 0xF}}},
    {"brev.b32 d, a", "ii", {{0}, {0x8, 0x1}}},
    {"clz.b32 d, a", "ii", {{0, 0x100}, {0, 0x1}}},
    {"selp.b32 d, a, b, c", "iiip", {{0, 1, 2, 1}, {0x2, 0x2, 0xF, 0}}},
    {"selp.b32 d, a, b, c", "iiip", {{0, 1, 2, 1}, {0xF, 0, 0, 1}}},
    {"slct.b32.s32 d, a, b, c", "iiii", {{0, 1, 2, ANY}, {0, 0xF, 0, 0}}},
    {"add.u32 d, a, b", "iii", {{0, 0xFF, 0x12340000}, {0x1, 0x1, 0}}},
    {"add.u32 d, a, b", "iii", {{0, 0xFF, 1}, {0x3, 0x1, 0}}},
    {"sub.u32 d, a, a", "ii", {{0}, {0, 0xF}}},
    {"xor.b32 d, a, a", "ii", {{0}, {0, 0xF}}},
    {"sub.f32 d, a, a", "ff", {{0}, {0xF, 0xF}}}, // it could be a NaN
    {"mul.lo.u32 d, a, b", "iii", {{0, ANY, 0}, {0, 0xF, 0}}},
    {"mad.lo.u32 d, a, 65536, b", "iii", {{0, 0, 5}, {0x4, 0x1, 0}}},
    {"dp4a.u32.u32 d, a, b, 0", "iii", {{0, ANY, 0x00FFFFFF}, {0, 0x8, 0}}},
    {"setp.eq.u32 d, a, 0", "pi", {{0, 1}, {0, 0xE}}},
    {"setp.eq.u32 d, a, 0", "pi", {{0, 0xFF00}, {1, 0xE}}},
    {"setp.lt.u32 d, a, 256", "pi", {{0, 0}, {0, 0x1}}},
    {"setp.lt.and.f32 d, a, b, c", "pffp", {{0}, {0, 0xF, 0, 0}}},
    {"cvt.u16.u32 d, a", "si", {{0}, {0, 0xC}}},
    {"cvt.u64.u32 d, a", "li", {{0}, {0x0F, 0xF}}},
    {"cvt.s32.s8 d, a", "is", {{0}, {0xF, 0x1}}},
    {"cvt.rn.f16x2.f32 d, a, b", "Hff", {{0}, {0xC, 0x1, 0}}},
    {"add.f16x2 d, a, b", "HHH", {{0}, {0x3, 0x1, 0}}},
    {"vadd4.u32.u32.u32 d, a, b, c", "iiii", {{0}, {0x6, 0x2, 0x4, 0xF}}},
    {"copysign.f32 d, a, b", "fff", {{0}, {0, 0x7, 0}}},
    {"mul.f32 d, a, b", "fff", {{0, ANY, 0}, {0xF, 0xF, 0}}}, // a NaN times zero is not zero
};

TEST(undefined_bytes_go_only_where_they_matter) {
    for (const example *e = examples; e < examples + GH_COUNT(examples); e++) {
        rig_row rows[EMU_LANES] = {[3] = e->row};
        assert_ok(rig_run(gh_best_vector_level(), e->statement, e->types, rows, EMU_LANES));
        if (rows[3].undefined[0] != e->row.undefined[0])
            fail_msg("%s: bytes %#x, not %#x", e->statement, rows[3].undefined[0], e->row.undefined[0]);
        assert_int_equal(rows[2].undefined[0], 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(undefined_bytes_go_only_where_they_matter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
