// The fast handlers against the general ones, bit for bit, at each vector level that this processor has.
#include <inttypes.h>

#include "spec/runtime/emu/instructions/forms.h"
#include "spec/runtime/emu/instructions/inputs.h"

enum { MAX_ROWS = 2048, CONVERSION_ROWS = 256 };

static unsigned wrong_forms, compared_forms;

// Which NaN an operation on doubles passes on is up to the host's compiler.
static bool are_alike(char type, uint64_t a, uint64_t b) {
    const uint64_t infinity = UINT64_C(0x7FF) << 52;
    return a == b || (type == 'd' && (a & INT64_MAX) > infinity && (b & INT64_MAX) > infinity);
}

// A statement that the emulator refuses is passed over.
static void compare(const char *statement, const char *types, size_t count) {
    static rig_row general[MAX_ROWS], fast[MAX_ROWS];
    make_inputs(types, general, count);
    gh_status refusal = rig_run_literally(statement, types, general, count);
    gh_report_free(refusal);
    compared_forms += !refusal;
    for (gh_vector_level level = GH_BASELINE; !refusal && level <= gh_best_vector_level(); level++) {
        memcpy(fast, general, count * sizeof *fast);
        assert_ok(rig_run(level, statement, types, fast, count));
        for (size_t i = 0; i < count; i++) {
            const uint64_t *v = fast[i].values;
            if (are_alike(types[0], v[0], general[i].values[0])) continue;
            print_error("%s at level %d: %" PRIX64 " %" PRIX64 " %" PRIX64 " gave %" PRIX64 ", not %" PRIX64 "\n",
                        statement, level, v[1], v[2], v[3], v[0], general[i].values[0]);
            wrong_forms++;
            return;
        }
    }
}

static void compare_form(const instruction_form *form) { compare(form->statement, form->types, MAX_ROWS); }

static void assert_all_alike(unsigned least_forms) {
    unsigned wrong = wrong_forms, compared = compared_forms;
    wrong_forms = compared_forms = 0;
    assert_int_equal(wrong, 0);
    assert_in_range(compared, least_forms, UINT32_MAX);
}

TEST(listed_forms) {
    visit_integer_forms(compare_form);
    visit_float_forms(compare_form);
    assert_all_alike(900);
}

// Compares each statement that a pattern stands for, in which <x|y|> is a choice.
static void compare_each(const char *pattern, const char *types, size_t count) {
    const char *open = strchr(pattern, '<'), *close = strchr(pattern, '>');
    if (!open) compare(pattern, types, count);
    for (const char *choice = open; choice != close; choice += 1 + strcspn(choice + 1, "|>")) {
        gh_text text = {0};
        gh_text_printf(&text, "%.*s%.*s%s", (int)(open - pattern), pattern, (int)strcspn(choice + 1, "|>"), choice + 1,
                       close + 1);
        compare_each(text.data, types, count);
        gh_text_free(&text);
    }
}

TEST(conversions_between_all_types) {
    static const char *const types[][2] = {{"<u8|s8|u16|s16>", "s"},
                                           {"<u32|s32>", "i"},
                                           {"<u64|s64>", "l"},
                                           {"f16", "h"},
                                           {"bf16", "g"},
                                           {"f32", "f"},
                                           {"f64", "d"}};
    for (size_t to = 0; to < GH_COUNT(types); to++) {
        for (size_t from = 0; from < GH_COUNT(types); from++) {
            bool to_float = strchr("hgfd", *types[to][1]), from_float = strchr("hgfd", *types[from][1]);
            const char *rounding = to_float && to != from ? "<.rn|.rz|.rm|.rp>"
                                   : from_float           ? "<.rni|.rzi|.rmi|.rpi>"
                                                          : "";
            const char *flags = to_float && from_float ? "<|.sat|.ftz|.relu|.satfinite>" : from_float ? "" : "<|.sat>";
            gh_text text = {0};
            gh_text_printf(&text, "cvt%s%s.%s.%s d, a", rounding, flags, types[to][0], types[from][0]);
            compare_each(text.data, (char[]){*types[to][1], *types[from][1], 0}, CONVERSION_ROWS);
            gh_text_free(&text);
        }
    }
    assert_all_alike(700);
}

TEST(combinations_of_flags) {
    static const char *const patterns[][2] = {
        {"cvt<.rn|.rz|.rm|.rp><|.relu><|.satfinite>.<e4m3x2|e5m2x2|e2m3x2|e3m2x2|e2m1x2|ue8m0x2>.f32 d, a, b", "sff"},
        {"cvt<.rn|.rz><|.relu><|.satfinite>.<f16x2|bf16x2>.f32 d, a, b", "iff"},
        {"cvt<.rn|.rz|.rna><|.relu><|.satfinite>.tf32.f32 d, a", "if"},
        {"cvt.rn<|.relu>.<f16x2|bf16x2>.<e4m3x2|e5m2x2|e2m3x2|e3m2x2|e2m1x2|ue8m0x2> d, a", "is"},
        {"cvt<.rn|.rp>.satfinite.<e4m3x2|e5m2x2|ue8m0x2>.<f16x2|bf16x2> d, a", "sG"},
        {"<add|sub|mul><|.ftz><|.sat>.f16x2 d, a, b", "HHH"},
        {"fma.rn<|.ftz><|.sat|.relu>.f16x2 d, a, b, c", "HHHH"},
        {"fma.rn<|.relu>.bf16x2 d, a, b, c", "GGGG"},
        {"<min|max><|.ftz><|.NaN><|.xorsign.abs>.f16x2 d, a, b", "HHH"},
        {"<min|max><|.NaN><|.xorsign.abs>.bf16 d, a, b", "ggg"},
        {"<min|max><|.ftz><|.NaN><|.abs>.f32 d, a, b, c", "ffff"},
        {"<min|max><|.ftz>.NaN.f32 d, a, b", "fff"},
        {"<add|sub|mul><.rn|.rz|.rm|.rp><|.ftz><|.sat>.f32 d, a, b", "fff"},
        {"cvt<.rmi|.rpi|.rzi>.ftz.<f32|s32|u32>.f32 d, a", "if"},
        {"<ex2|tanh>.approx<|.ftz>.f16x2 d, a", "HH"},
        {"<ex2|tanh>.approx<|.ftz>.bf16x2 d, a", "GG"},
        {"setp.<lt|neu|nan><.and|.or|.xor><|.ftz>.f16x2 p|d, a, b, c", "pHHp"},
        {"setp.<le|ne><.and|.or|.xor>.<s16|u16> p|d, a, b, c", "pssp"},
        {"<vadd4|vsub4|vabsdiff4|vmin4|vavrg4>.<s32|u32>.<s32|u32>.<s32|u32><|.sat|.add> d, a, b, c", "iiii"},
    };
    for (size_t i = 0; i < GH_COUNT(patterns); i++) compare_each(patterns[i][0], patterns[i][1], MAX_ROWS / 2);
    assert_all_alike(300);
}

// Division takes a shorter way only if the operands of all lanes are small.
TEST(small_64_bit_divisions) {
    compare_each("shr.u64 a, a, <13|40>; shr.u64 b, b, <13|50>; or.b64 b, b, 1; <div|rem>.<s64|u64> d, a, b", "lll",
                 MAX_ROWS);
    assert_all_alike(16);
}

// The shorter way of ex2 is taken only if no lane is near either end of the range.
TEST(ordinary_powers_of_two) {
    compare_each("cvt.rn.f32.s32 d, a; mul.f32 d, d, <0f33700000|0f30000000>; <|sub.f32 d, d, 0f43960000;> "
                 "ex2.approx<|.ftz>.f32 d, d",
                 "fi", MAX_ROWS);
    assert_all_alike(8);
}

TEST(collectives) {
    static const char *const patterns[][2] = {
        {"shfl.sync.<up|down|bfly|idx>.b32 d|p, a, <0|1|7|8|13|31|b>, <0|31|12|0x181F|0x1000|c>, -1; @p not.b32 d, d",
         "iiii"},
        {"shfl.sync.<up|down|bfly|idx>.b32 a, a, 9, 31, -1; mov.b32 d, a", "ii"},
        {"and.b32 t, a, <0|7|-1>; match.<any|all>.sync.b32 d, t, -1", "ii"},
        {"and.b64 a, a, <0|0x300000001>; match.<any|all>.sync.b64 d, a, -1", "il"},
        {"redux.sync.<add|min|max>.<s32|u32> d, a, -1", "ii"},
        {"redux.sync.<and|or|xor>.b32 d, a, -1", "ii"},
        {"vote.sync.ballot.b32 d, a, -1", "ip"},
    };
    for (size_t i = 0; i < GH_COUNT(patterns); i++) compare_each(patterns[i][0], patterns[i][1], CONVERSION_ROWS);
    assert_all_alike(190);
}

// Each product adds to a, b, c and e in place, and d is made from all four. Clearing some bits keeps most sums finite.
TEST(matrix_products) {
#define MMA "mma.sync.aligned."
#define TAMED "and.b32 t, a, <-1|0xB7B7B7B7>; and.b32 u, b, 0xB7B7B7B7; "
#define FOLDED "; mad.lo.u32 d, a, 3, b; mad.lo.u32 d, d, 5, c; mad.lo.u32 d, d, 7, e"
#define LARGE " {a, b, c, e}, {t, u, u, t}, {u, t}, {e, c, b, a}" FOLDED
#define SMALL " {a, b, c, e}, {t, u}, {u}, {a, b, c, e}" FOLDED
    static const char *const patterns[][2] = {
        {TAMED MMA "m16n8k16.row.col.f32.<f16.f16|bf16.bf16>.f32" LARGE, "iiiff"},
        {TAMED MMA "m16n8k8.row.col.f32.<f16.f16|bf16.bf16>.f32" SMALL, "iiiff"},
        {TAMED
         "{ .reg .b32 w, x, y, z; wmma.mma.sync.aligned.row.col.<m16n16k16|m8n32k16|m32n8k16>.f32.f32 "
         "{a, b, c, e, w, x, y, z}, {t, u, u, t, u, u, t, u}, {u, t, t, t, u, t, u, u}, {e, c, b, a, c, e, e, b}; "
         "xor.b32 a, a, z; xor.b32 b, b, y; xor.b32 c, c, x; xor.b32 e, e, w; } mov.b32 d, a" FOLDED,
         "iiiff"},
        {TAMED MMA "m16n8k8.row.col.f32.tf32.tf32.f32" LARGE, "iffff"},
        {TAMED MMA "m16n8k32.row.col.f32.<e4m3|e5m2>.<e4m3|e5m2>.f32" LARGE, "iiiff"},
        {TAMED MMA "m16n8k16.row.col.f16.f16.f16.f16 {a, b}, {t, u, u, t}, {u, t}, {c, e}" FOLDED, "iiiHH"},
        {TAMED MMA "m16n8k32.row.col<|.satfinite>.s32.<s8|u8>.<s8|u8>.s32" LARGE, "iiiii"},
        {TAMED MMA "m16n8k16.row.col.s32.s8.u8.s32" SMALL, "iiiii"},
        {TAMED MMA "m16n8k64.row.col.s32.<s4|u4>.s4.s32" LARGE, "iiiii"},
        {TAMED MMA "m16n8k256.row.col.s32.b1.b1.s32.<and|xor>.popc" LARGE, "iiiii"},
        {"mov.b64 d, <0|0x3FF0000000000001>; " MMA
         "m8n8k4.row.col<|.rz|.rp>.f64.f64.f64.f64 {d, e}, {a}, {b}, {c, d}; add.f64 d, d, e",
         "ddddd"},
    };
    for (size_t i = 0; i < GH_COUNT(patterns); i++) compare_each(patterns[i][0], patterns[i][1], MAX_ROWS);
    assert_all_alike(58);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(listed_forms),          cmocka_unit_test(conversions_between_all_types),
        cmocka_unit_test(combinations_of_flags), cmocka_unit_test(small_64_bit_divisions),
        cmocka_unit_test(collectives),           cmocka_unit_test(ordinary_powers_of_two),
        cmocka_unit_test(matrix_products),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
