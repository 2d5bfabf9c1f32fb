// The files in spec/data/npy were written by NumPy. In C order, their elements count up from 0.
#include "runtime/data/npy.h"

#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/data/number.h"
#include "runtime/data/shape.h"
#include "spec/support/unit.h"

static const struct {
    const char *name;
    gh_type type;
} dtypes[] = {{"i1", GH_I8},  {"u1", GH_U8},  {"i2", GH_I16}, {"u2", GH_U16}, {"i4", GH_I32}, {"u4", GH_U32},
              {"i8", GH_I64}, {"u8", GH_U64}, {"f2", GH_F16}, {"f4", GH_F32}, {"f8", GH_F64}};

static gh_text read_sample(const char *name) {
    char *path = gh_format("spec/data/npy/%s.npy", name);
    gh_text file = {0};
    assert_ok(gh_file_read(path, 4096, &file));
    free(path);
    return file;
}

static void assert_loads(const char *name, gh_type type, const char *shape, size_t count) {
    gh_text file = read_sample(name), described = {0};
    gh_npy npy;
    assert_ok(gh_npy_parse(file.data, file.length, &npy));
    gh_shape_describe(npy.shape, npy.rank, &described);
    assert_string_equal(described.data, shape);
    assert_true(npy.type == type && npy.count == count);
    char *elements = gh_alloc(count, gh_type_size(type));
    gh_npy_extract(&npy, elements);
    for (size_t i = 0; i < count; i++) {
        assert_true(gh_number_to_double(gh_number_load(type, elements + i * gh_type_size(type))) == (double)i);
    }
    free(elements);
    gh_text_free(&described);
    gh_text_free(&file);
}

static void assert_saves_as(const char *name, gh_type type, size_t count, const uint64_t *shape, size_t rank) {
    char path[] = "/tmp/npy test é XXXXXX", elements[24 * 8];
    assert_int_equal(close(mkstemp(path)), 0);
    for (size_t i = 0; i < count; i++) {
        assert_ok(gh_number_store(type, gh_integer((int64_t)i), elements + i * gh_type_size(type)));
    }
    assert_ok(gh_npy_save(path, type, elements, count, shape, rank));
    gh_text saved = {0}, expected = read_sample(name);
    assert_ok(gh_file_read(path, 4096, &saved));
    unlink(path);
    assert_int_equal(saved.length, expected.length);
    assert_memory_equal(saved.data, expected.data, saved.length);
    gh_text_free(&saved);
    gh_text_free(&expected);
}

// Parses a file of version 1 with this header and eight bytes of elements.
static gh_status parse_with_header(const char *header) {
    gh_text file = {0};
    gh_text_add_bytes(&file, "\x93NUMPY\1\0", 8);
    gh_text_add_bytes(&file, &(uint16_t){(uint16_t)strlen(header)}, 2);
    gh_text_printf(&file, "%s12345678", header);
    gh_status status = gh_npy_parse(file.data, file.length, &(gh_npy){0});
    gh_text_free(&file);
    return status;
}

TEST(every_dtype_loads) {
    for (size_t i = 0; i < GH_COUNT(dtypes); i++) assert_loads(dtypes[i].name, dtypes[i].type, "(2, 3, 4)", 24);
    assert_loads("bool", GH_U8, "(2,)", 2);
}

TEST(every_version_order_and_shape_loads) {
    assert_loads("version2", GH_F32, "(2, 3, 4)", 24);
    assert_loads("version3", GH_F32, "(2, 3, 4)", 24);
    assert_loads("big_endian_i2", GH_I16, "(2, 3, 4)", 24);
    assert_loads("big_endian_f4", GH_F32, "(2, 3, 4)", 24);
    assert_loads("big_endian_f8", GH_F64, "(2, 3, 4)", 24);
    assert_loads("fortran", GH_I32, "(2, 3, 4)", 24);
    assert_loads("scalar", GH_F64, "()", 1);
    assert_loads("empty", GH_F32, "(3, 0)", 0);
}

TEST(saved_files_are_numpys_to_the_byte) {
    const uint64_t shape[] = {2, 3, 4};
    for (size_t i = 0; i < GH_COUNT(dtypes); i++) assert_saves_as(dtypes[i].name, dtypes[i].type, 24, shape, 3);
    assert_saves_as("u8", GH_PTR, 24, shape, 3);
    assert_saves_as("f4", GH_BF16, 24, shape, 3);
    assert_saves_as("flat", GH_F8E4M3, 3, NULL, 0);
    assert_saves_as("scalar", GH_F64, 1, shape, 0);
    assert_saves_as("empty", GH_F32, 0, (uint64_t[]){3, 0}, 2);
}

TEST(saving_names_what_is_wrong) {
    assert_fails(gh_npy_save("unused.npy", GH_U8, "ab", 2, (uint64_t[]){3}, 1), GH_INVALID_ARGUMENT, "shape (3,)");
    assert_fails(gh_npy_save("no/such/folder.npy", GH_U8, "ab", 2, NULL, 0), GH_INVALID_ARGUMENT, "no/such/folder.npy");
}

TEST(a_file_cut_anywhere_is_refused) {
    gh_text file = read_sample("version2");
    for (size_t size = 1; size < file.length; size++) {
        void *cut = memcpy(gh_alloc(size, 1), file.data, size);
        assert_fails(gh_npy_parse(cut, size, &(gh_npy){0}), GH_BAD_FORMAT, "cut short");
        free(cut);
    }
    gh_text_free(&file);
}

TEST(other_files_are_named) {
    gh_text complex = read_sample("complex"), structured = read_sample("structured");
    gh_npy npy;
    assert_fails(gh_npy_parse(complex.data, complex.length, &npy), GH_UNSUPPORTED, "\"<c8\": save complex numbers");
    assert_fails(gh_npy_parse(structured.data, structured.length, &npy), GH_UNSUPPORTED, "structured");
    assert_fails(gh_npy_parse("", 0, &npy), GH_BAD_FORMAT, "empty");
    assert_fails(gh_npy_parse("PK\3\4", 4, &npy), GH_BAD_FORMAT, ".npz");
    assert_fails(gh_npy_parse("1,2,3\n", 6, &npy), GH_BAD_FORMAT, "not a .npy file");
    assert_fails(gh_npy_parse("\x93NUMPY\4\0", 8, &npy), GH_UNSUPPORTED, "version 4.0");
    assert_fails(parse_with_header("{'descr': '<V2'}"), GH_UNSUPPORTED, "bfloat16");
    gh_text_free(&complex);
    gh_text_free(&structured);
}

TEST(headers_from_other_writers_are_accepted) {
    assert_ok(parse_with_header("{\"shape\":(1L,2L),\"fortran_order\":True,\"descr\":\"f4\"}"));
    assert_ok(parse_with_header(" { 'descr' : '=u1' , 'fortran_order' : False , 'shape' : ( 2 , 2 , ) , } \n"));
}

TEST(damaged_headers_are_refused) {
    static const char *const cases[][2] = {
        {"", "expected '{' at its end"},
        {"{'descr': '<f4', 'shape': ()}", "no 'fortran_order'"},
        {"{'descr': '<f4' 'shape': ()}", "expected ',' or '}' at \"'shape'"},
        {"{'\x1b[2J': 1}", "unknown key \"\\x1"},
        {"{'fortran_order': 0}", "True or False"},
        {"{'shape': (-1,)}", "expected a size at \"-1"},
        {"{'shape': (18446744073709551617,)}", "below 2^63"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "more than 2^64"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (4611686018427387905,)}", "holds 2 of its"},
    };
    for (size_t i = 0; i < GH_COUNT(cases); i++)
        assert_fails(parse_with_header(cases[i][0]), GH_BAD_FORMAT, cases[i][1]);
    gh_text deep = {0};
    for (int i = 0; i <= GH_NPY_MAX_RANK; i++) gh_text_add(&deep, i ? ",1" : "{'shape': (1");
    assert_fails(parse_with_header(deep.data), GH_BAD_FORMAT, "limit of 64 dimensions");
    gh_text_free(&deep);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dtype_loads),
        cmocka_unit_test(every_version_order_and_shape_loads),
        cmocka_unit_test(saved_files_are_numpys_to_the_byte),
        cmocka_unit_test(saving_names_what_is_wrong),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(other_files_are_named),
        cmocka_unit_test(headers_from_other_writers_are_accepted),
        cmocka_unit_test(damaged_headers_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
