// Forms of code, names, signatures and errors.
#include "runtime/compile/dialect.h"
#include "runtime/compile/process.h"
#include "runtime/compile/toolkit.h"
#include "runtime/ptx/demangle.h"
#include "spec/support/compile_fixture.h"

#define NAMES \
    "enum Type { TYPE_F16, TYPE_Q4 };\n" \
    "static __constant__ int weights[4];\n" \
    "template <class T> __device__ T total;\n" \
    "namespace { __device__ int hidden; __global__ void anonymous(int *p) { *p = hidden; } }\n" \
    "static __global__ void local(int *p) { static int calls; *p = calls++; printf(\"x\"); }\n" \
    "__global__ void fill(float *p) {}\n" \
    "__global__ void fill(const int *p, int n) {}\n" \
    "namespace ns { template <Type T, int N> static __global__ void scale(int *p) {\n" \
    "    static_assert(N > 0, \"N is too small\"); *p = weights[N] + hidden; } }\n"

static const gh_program_variable *variable_of(gh_program *program, const char *name) {
    const gh_program_variable *variable = NULL;
    assert_ok(gh_program_find_variable(program, name, counting, &variable));
    return variable;
}

static bool image_has_variable(gh_program *program, size_t image, const char *name) {
    const gh_program_variable *variable;
    for (size_t i = 0; (variable = gh_program_variable_at(program, image, i)); i++) {
        assert_null(strchr(variable->name, '$'));
        if (strcmp(variable->name, name) == 0) return true;
    }
    return false;
}

static void assert_demangles(const char *symbol, const char *expected_signature, const char *expected_name) {
    char *signature = gh_demangle(symbol), *name = gh_demangle_name(symbol);
    assert_string_equal(signature, expected_signature);
    assert_string_equal(name, expected_name);
    free(signature);
    free(name);
}

TEST(symbols_read_as_in_the_source) {
    assert_demangles("_ZN3ops5scaleIfLi3EEEvPT_", "ops::scale<float, 3>(float*)", "ops::scale<float, 3>");
    assert_demangles("_ZN33_GLOBAL__N__759a40a2_4_w_cu__Z1fi2akEPi", "ak(int*)", "ak");
    assert_demangles("_ZN31_INTERNAL_759a40a2_4_w_cu__Z1fi33_GLOBAL__N__759a40a2_4_w_cu__Z1fi4anonE", "anon", "anon");
    assert_demangles("_ZZ6reducePiE4tile", "reduce(int*)::tile", "reduce::tile");
    assert_demangles("_Z1kIL4Type1EEvPFiiE", "k<(Type)1>(int (*)(int))", "k<(Type)1>");
    assert_demangles("_Z3getIiEPKjT_", "unsigned int const* get<int>(int)", "get<int>");
    assert_demangles("_ZZ1kvENKUlfE_clEf", "k()::{lambda(float)#1}::operator()(float) const",
                     "k::{lambda#1}::operator()");
    assert_demangles("_ZNK1AcvfEv", "A::operator float() const", "A::operator float");
    assert_demangles("f", "f", "f"); // the demangler alone would say "float"
    assert_demangles("_Zbroken", "_Zbroken", "_Zbroken");
}

TEST(kernels_are_found_without_compiling_again) {
    gh_program *program = open_source(NAMES);
    assert_string_equal(kernel_of(program, "anonymous")->name, "anonymous");
    assert_string_equal(kernel_of(program, "_Z5localPi")->name, "local");
    assert_string_equal(kernel_of(program, "fill(float *)")->symbol, "_Z4fillPf");
    assert_non_null(gh_program_kernel_at(program, 3));
    assert_null(gh_program_kernel_at(program, 4));

    const gh_program_kernel *kernel;
    assert_fails(gh_program_find_kernel(program, "fill", counting, &kernel), GH_INVALID_ARGUMENT,
                 "fill(int const*, int)");
    assert_fails(gh_program_find_kernel(program, "lokal", counting, &kernel), GH_INVALID_ARGUMENT, "nearest: local");
    assert_fails(gh_program_find_kernel(program, "skale", counting, &kernel), GH_INVALID_ARGUMENT,
                 "nearest: scale<...>");
    assert_fails(gh_program_find_kernel(program, "fill<1>; int x", counting, &kernel), GH_INVALID_ARGUMENT,
                 "no kernel");
    assert_fails(gh_program_find_kernel(program, "", counting, &kernel), GH_INVALID_ARGUMENT, "no kernel");
    assert_int_equal(compiles, 1);
}

static void check_instances(void) {
    gh_program *program = open_source(NAMES);
    const gh_program_kernel *kernel = kernel_of(program, "ns::scale<TYPE_Q4, 2>");
    assert_int_equal(kernel->image, 1);
    assert_string_equal(kernel->name, "ns::scale<TYPE_Q4, 2>");
    assert_ptr_equal(ptx_find_function(gh_program_code(program, 1)->tree, kernel->symbol), kernel->function);
    assert_ptr_equal(kernel_of(program, "ns::scale<TYPE_Q4, 2>"), kernel);
    assert_true(image_has_variable(program, 0, "hidden") && image_has_variable(program, 1, "hidden"));
    assert_true(image_has_variable(program, 1, "local(int*)::calls"));
    assert_int_equal(variable_of(program, "weights")->size, 16);
    assert_true(variable_of(program, "weights")->is_constant);
    assert_fails(gh_program_find_kernel(program, "ns::scale<TYPE_Q5, 2>", counting, &kernel), GH_INVALID_ARGUMENT,
                 "\"TYPE_Q5\" is undefined");
}

TEST(nvrtc_instantiates_on_demand) {
    setenv("GPUHARNESS_COMPILER", "nvrtc", 1);
    check_instances();
    gh_program *program = open_file("k.cu", PLAIN);
    assert_int_equal(kernel_of(program, "fill(const int *, int)")->image, 0);
    assert_int_equal(variable_of(program, "total<double>")->size, 8);
    const gh_program_kernel *kernel;
    assert_fails(gh_program_find_kernel(program, "ns::scale<TYPE_Q4, 0>", counting, &kernel), GH_COMPILE_ERROR,
                 "k.cu:9: error: static assertion failed with \"N is too small\"");
    const gh_program_variable *variable;
    assert_fails(gh_program_find_variable(program, "hiden", counting, &variable), GH_INVALID_ARGUMENT,
                 "nearest: hidden");
    write_file("k.cu", "");
    assert_fails(gh_program_find_kernel(program, "ns::scale<TYPE_Q4, 3>", counting, &kernel), GH_INVALID_ARGUMENT,
                 "k.cu has changed");
}

TEST(nvcc_instantiates_on_demand) {
    setenv("GPUHARNESS_COMPILER", "nvcc", 1);
    check_instances();
}

TEST(instances_can_be_compiled_in_one_go) {
    write_file("k.cu", NAMES);
    gh_program *program = open_file(
        "k.cu", OPTIONS(.arch = 80, .kernels = STRINGS("ns::scale<TYPE_Q4, 1>", "local", "ns::scale<TYPE_F16,2>")));
    assert_int_equal(kernel_of(program, "ns::scale<TYPE_Q4, 1>")->image, 0);
    assert_string_not_equal(kernel_of(program, "ns::scale<TYPE_F16,2>")->symbol,
                            kernel_of(program, "ns::scale<TYPE_Q4, 1>")->symbol);
    assert_int_equal(compiles, 1);
    assert_fails(gh_program_open("k.cu", OPTIONS(.arch = 80, .kernels = STRINGS("scale<1>")), &program),
                 GH_INVALID_ARGUMENT, "no kernel \"scale<1>\"");
}

// A letter for each gh_parameter_class.
static void assert_classes(const gh_program_kernel *kernel, const char *expected) {
    char actual[32] = "";
    for (size_t i = 0; i < kernel->parameter_count; i++) actual[i] = "opcbsuf"[kernel->parameters[i].kind];
    assert_string_equal(kernel->parameters ? actual : "unknown", expected);
}

#define PARAMETERS \
    "(float *__restrict__ a, const float *b, /* x, */ const int **c, int *const *d, bool e, short f,\n" \
    " unsigned long long g, const size_t h, double i, Pair<int *, float> j, int k[], int (*l)(int, int), Mode = A)"

TEST(signatures_show_what_ptx_does_not) {
    gh_program *program = open_source("template <class T, class U> struct Pair { T t; U u; }; enum Mode { A };\n"
                                      "__global__ void mangled" PARAMETERS "{}\n"
                                      "extern \"C\" __global__ void __launch_bounds__(32)\nplain" PARAMETERS "{}\n"
                                      "extern \"C\" __global__ void none(void) {}\n"
                                      "#define float int\n"
                                      "extern \"C\" __global__ void disguised(float x) {}\n");
    assert_classes(kernel_of(program, "mangled"), "pcpcbsuufoppo");
    assert_classes(kernel_of(program, "plain"), "pcpcbsuufoppo");
    assert_classes(kernel_of(program, "none"), "");
    assert_classes(kernel_of(program, "disguised"), "unknown");
    assert_string_equal(kernel_of(program, "plain")->parameters[1].type, "const float *");
    assert_string_equal(kernel_of(program, "plain")->parameters[1].name, "b");
    assert_string_equal(kernel_of(program, "mangled")->parameters[1].name, "b");
    assert_null(kernel_of(program, "plain")->parameters[12].name);
}

TEST(host_code_goes_to_nvcc_with_its_options_intact) {
    assert_int_equal(mkdir("a $b `c` é", 0777), 0);
    write_file("a $b `c` é/h.h", "#define TIMES(x) x * 1000\n");
    write_file("a $b `c` é/K.CU", "\xEF\xBB\xBF#include <vector>\r\n#include <h.h>\r\n"
                                  "__global__ void k(int *p) { *p = TIMES(sizeof(TEXT)) + sizeof(LIST); }\r\n"
                                  "int main() { std::vector<int> v; k<<<1, 1>>>(v.data()); }");
    gh_compile_options options = {.arch = 86,
                                  .wants_binary = true,
                                  .include = STRINGS("a $b `c` é"),
                                  .defines = STRINGS("TEXT=\"$HOME, `id`\\n\""),
                                  .options = STRINGS("-O3", "-D", "LIST=(1\\,2.0)", "--use_fast_math")};
    gh_program *program = open_file("a $b `c` é/K.CU", &options);
    assert_true(ptx_has(program, "13008") && ptx_has(program, ".target sm_86"));
    assert_memory_equal(gh_program_code(program, 0)->binary, "\177ELF", 4);
    const ptx_function *function = kernel_of(program, "k")->function;
    const ptx_location *place = function->instructions[function->instruction_count - 1].location;
    char *quote = gh_program_quote(program, place->file->path, (int)place->line);
    assert_string_equal(quote, "__global__ void k(int *p) { *p = TIMES(sizeof(TEXT)) + sizeof(LIST); }");
    free(quote);
}

TEST(nvrtc_takes_ordinary_headers) {
    setenv("GPUHARNESS_COMPILER", "nvrtc", 1);
    write_file("h.h", "\xEF\xBB\xBF#pragma once\r\n// caf\xE9\r\n__device__ int answer() { return 4242 * clock(); }");
    gh_program *program = open_source(
        "#define NDEBUG\n#include <cassert>\n#include <cfloat>\n#include <cmath>\n#include <cstdint>\n#include "
        "<cstdio>\n"
        "#include <cuda.h>\n#include <cuda_runtime.h>\n#include \"h.h\"\n  #  include \"./h.h\" // again\n"
        "static_assert(FLT_MAX == 0x1.fffffep127f && FLT_MIN == 0x1p-126f && FLT_EPSILON == 0x1p-23f);\n"
        "static_assert(DBL_MAX == 0x1.fffffffffffffp1023 && DBL_MIN == 0x1p-1022 && DBL_EPSILON == 0x1p-52);\n"
        "static_assert(-INFINITY < -DBL_MAX && UINT64_MAX + 1 == 0 && INT32_MIN == -2147483648LL);\n"
        "__global__ void k(std::uint32_t *p, float *f) { assert(!p); *p = answer(); *f = std::abs(std::sqrt(*f)); }");
    assert_true(ptx_has(program, "4242") && ptx_has(program, "sqrt.rn.f32"));
    assert_true(ptx_has(program, "/h.h\""));
    assert_false(ptx_has(program, "assertfail"));
}

TEST(code_that_nvrtc_would_read_otherwise_goes_to_nvcc) {
    assert_true(ptx_has(open_source("__global__ void k(int *p) { *p = 1111 * sizeof(pow(1.0f, 2)); }"), "8888"));
}

TEST(a_macro_may_share_its_name_with_something_in_the_toolkit) {
    write_file("k.cu", "__global__ void k(T *p) { assert(!p); *p = TWICE(N) + ONE; }");
    const char *compilers[] = {"nvrtc", "nvcc"};
    for (size_t i = 0; i < GH_COUNT(compilers); i++) {
        setenv("GPUHARNESS_COMPILER", compilers[i], 1);
        gh_program_forget_all();
        gh_program *program = open_file(
            "k.cu", OPTIONS(.arch = 80, .defines = STRINGS("T=int", "N=2000", "TWICE(n)=2 * n", "ONE", "NDEBUG")));
        assert_true(ptx_has(program, "4001") && !ptx_has(program, "assertfail"));
    }
}

TEST(text_is_quoted_without_a_file) {
    const char text[] = "// first\n  __global__ void k() {}\r\n";
    gh_program *program;
    assert_ok(gh_program_from_text("[text]", text, strlen(text), PLAIN, &program));
    char *quote = gh_program_quote(program, gh_program_code(program, 0)->tree->files[0]->path, 2);
    assert_string_equal(quote, "__global__ void k() {}");
    assert_null(gh_program_quote(program, "[text]", 3));
    assert_null(gh_program_quote(program, "/dev/zero", 1));
    free(quote);
    gh_program_release(program);
}

TEST(a_real_error_is_reported_once) {
    write_file("k.cu", "#include <vector>\n__global__ void k() { missing_name(); }\nint main() {}\n");
    gh_program *program;
    gh_status failure = gh_program_open("k.cu", PLAIN, &program);
    assert_int_equal(failure->kind, GH_COMPILE_ERROR);
    assert_string_equal(failure->message, "k.cu:2: error: identifier \"missing_name\" is undefined\n"
                                          "  __attribute__((global)) void k() { missing_name(); }\n"
                                          "                                     ^");
    gh_report_free(failure);
    setenv("GPUHARNESS_COMPILER", "nvrtc", 1);
    assert_fails(gh_program_open("k.cu", PLAIN, &program), GH_COMPILE_ERROR, "needs nvcc");
}

TEST(bad_requests_are_explained) {
    gh_program *program;
    write_file("k.cu", "");
    assert_fails(gh_program_open("none.cu", PLAIN, &program), GH_INVALID_ARGUMENT, "none.cu: No such file");
    assert_fails(gh_program_open(".", PLAIN, &program), GH_INVALID_ARGUMENT, "Is a directory");
    assert_fails(gh_program_open("k.cu", OPTIONS(.arch = 80, .defines = STRINGS("a b=1")), &program),
                 GH_INVALID_ARGUMENT, "\"a b\"");
    assert_fails(gh_program_open("k.cu", OPTIONS(.arch = 80, .options = STRINGS("-I")), &program), GH_INVALID_ARGUMENT,
                 "needs a value");
    assert_fails(gh_program_open("k.cu", OPTIONS(.arch = 80, .options = STRINGS("--fast")), &program), GH_COMPILE_ERROR,
                 "--fast");
    assert_fails(gh_program_open("k.cu", OPTIONS(.arch = 30), &program), GH_UNSUPPORTED, "sm_30");
    assert_fails(gh_program_from_text("t", "a\0b", 3, PLAIN, &program), GH_BAD_FORMAT, "byte 1 is NUL");
    assert_fails(gh_program_from_text("t", "\xFF\xFE#\0", 4, PLAIN, &program), GH_BAD_FORMAT, "UTF-16");
    assert_fails(gh_program_from_text("t.CUBIN", "text", 4, PLAIN, &program), GH_BAD_FORMAT, "does not start");
    assert_fails(gh_program_open("/bin/sh", PLAIN, &program), GH_BAD_FORMAT, "host program");
    setenv("GPUHARNESS_CUDA", folder, 1);
    assert_fails(gh_program_open("k.cu", PLAIN, &program), GH_UNSUPPORTED, "pip install");
}

TEST(the_target_follows_the_device_and_the_options) {
    write_file("k.cu", "__global__ void k() {}");
    gh_program *future = open_file("k.cu", OPTIONS(.arch = 990, .wants_binary = true));
    assert_true(gh_program_code(future, 0)->tree->arch >= 120);
    assert_null(gh_program_code(future, 0)->binary);
    gh_strings many =
        STRINGS("-gencode", "arch=compute_80,code=sm_80", "-gencode=arch=compute_90a,code=sm_90a", "-arch=sm_100");
    gh_program *chosen = open_file("k.cu", OPTIONS(.arch = 90, .wants_binary = true, .options = many));
    assert_string_equal(gh_program_code(chosen, 0)->tree->target, "sm_90a");
    assert_non_null(gh_program_code(chosen, 0)->binary);
}

static void assert_only_whole_binary_opens(const void *bytes, size_t size) {
    const gh_compile_options *for_gpu = OPTIONS(.arch = 80, .wants_binary = true);
    gh_program *program;
    for (size_t cut = 4; cut<size; cut += size - cut> 64 ? 37 : 1) {
        assert_fails(gh_program_from_text("k", bytes, cut, for_gpu, &program), GH_BAD_FORMAT, "cut short");
    }
    assert_ok(gh_program_from_text("k", bytes, size, for_gpu, &program));
    assert_null(gh_program_code(program, 0)->ptx);
    gh_program_supply_symbols(program, STRINGS("_ZN3ops5scaleIfLj3EEEvPT_", "plain"));
    assert_classes(kernel_of(program, "ops::scale<float,3>"), "p");
    assert_classes(kernel_of(program, "plain"), "unknown");
    assert_string_equal(variable_of(program, "ops::weights")->symbol, "_ZN3ops7weightsE");
    gh_program_release(program);
}

TEST(binaries_must_be_whole) {
    write_file("k.cu",
               "__device__ int big[9999]; __global__ void k(int i) { __shared__ int s[9999]; big[i] = s[i]++; }");
    const gh_code *code = gh_program_code(open_file("k.cu", OPTIONS(.arch = 80, .wants_binary = true)), 0);
    assert_only_whole_binary_opens(code->binary, code->binary_size);

    write_file("k.ptx", code->ptx);
    gh_toolkit toolkit;
    assert_ok(gh_toolkit_find(&toolkit));
    char *command[] = {toolkit.nvcc, "--fatbin", "-arch=sm_80", "k.ptx"};
    gh_text output = {0};
    bool succeeded;
    assert_ok(gh_process_run(&(gh_words){command, GH_COUNT(command), 0}, folder, &output, &succeeded));
    assert_ok(gh_file_read("k.fatbin", SIZE_MAX, &output));
    assert_only_whole_binary_opens(output.data, output.length);
    gh_text_free(&output);
    gh_toolkit_free(&toolkit);
}

TEST(ptx_needs_no_compiler) {
    setenv("GPUHARNESS_CUDA", folder, 1);
    write_file("k.txt",
               "\xEF\xBB\xBF// a\r\n/* b */ .version 7.0\n.target sm_80\n.address_size 64\n.entry k() { ret; }");
    assert_string_equal(kernel_of(open_file("k.txt", PLAIN), "k")->function->name, "k");
    write_file("k.PTX", "nonsense");
    gh_program *program;
    assert_fails(gh_program_open("k.PTX", PLAIN, &program), GH_COMPILE_ERROR, "k.PTX:1");
}

TEST(abi_tags_may_be_left_out) {
    write_file("k.ptx", ".version 7.0\n.target sm_80\n.address_size 64\n"
                        ".entry _ZN8__main__3addB2v1B4cw51Ei(.param .u32 n) { ret; }\n"
                        ".entry _Z4fillB2v1v() { ret; }\n.entry _Z4fillB2v2v() { ret; }\n");
    gh_program *program = open_file("k.ptx", PLAIN);
    assert_string_equal(kernel_of(program, "__main__::add")->name, "__main__::add");
    assert_classes(kernel_of(program, "__main__::add(int)"), "s");
    assert_classes(kernel_of(program, "__main__::add[abi:v1][abi:cw51]"), "s");
    const gh_program_kernel *kernel;
    assert_fails(gh_program_find_kernel(program, "fill", counting, &kernel), GH_INVALID_ARGUMENT, "fill[abi:v2]()");
    assert_string_equal(kernel_of(program, "fill[abi:v2]()")->symbol, "_Z4fillB2v2v");
}

TEST(nvccs_variables_reach_both_compilers) {
    write_file("k.cu", "__global__ void k(float *p) { p[0] = p[1] / p[2]; ((int *)p)[3] = FIRST + SECOND + THIRD; }");
    setenv("NVCC_PREPEND_FLAGS", "-DFIRST=1000 -DSECOND=0 -ccbin g++ -std=c++17", 1);
    setenv("NVCC_APPEND_FLAGS", " --use_fast_math --cudart=shared -D \"THIRD=30 + 4\" -std=c++20", 1);
    for (int i = 0; i < 2; i++) {
        setenv("GPUHARNESS_COMPILER", i ? "nvcc" : "nvrtc", 1);
        gh_program_forget_all();
        gh_program *program = open_file("k.cu", OPTIONS(.arch = 80, .defines = STRINGS("SECOND=200", "THIRD=0")));
        assert_true(ptx_has(program, "1234") && ptx_has(program, "div.approx"));
    }
    setenv("NVCC_APPEND_FLAGS", "-DTHIRD=5", 1);
    assert_true(ptx_has(open_file("k.cu", OPTIONS(.arch = 80, .defines = STRINGS("SECOND=200", "THIRD=0"))), "1205"));
    unsetenv("NVCC_PREPEND_FLAGS");
    unsetenv("NVCC_APPEND_FLAGS");
}

TEST(only_the_function_pow_chooses_a_compiler) {
    static const char *const functions[] = {"y = pow (x, 2);", "#define POWER pow\nint a;", "APPLY(fmod)",
                                            "float hypot = std::hypot(a, 1);", "#ifdef __NVCC__"};
    static const char *const others[] = {"int pow = 1; f(pow);", "void f(float *hypot) { g(hypot); }",
                                         "a.pow(2); b->fmod(2);", "puts(\"pow(x)\");", "powf(x, power(2));"};
    for (size_t i = 0; i < GH_COUNT(functions); i++) assert_true(gh_depends_on_compiler(functions[i]));
    for (size_t i = 0; i < GH_COUNT(others); i++) assert_false(gh_depends_on_compiler(others[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_read_as_in_the_source),
        cmocka_unit_test(only_the_function_pow_chooses_a_compiler),
        IN_FOLDER(abi_tags_may_be_left_out),
        IN_FOLDER(nvccs_variables_reach_both_compilers),
        IN_FOLDER(kernels_are_found_without_compiling_again),
        IN_FOLDER(nvrtc_instantiates_on_demand),
        IN_FOLDER(nvcc_instantiates_on_demand),
        IN_FOLDER(instances_can_be_compiled_in_one_go),
        IN_FOLDER(signatures_show_what_ptx_does_not),
        IN_FOLDER(host_code_goes_to_nvcc_with_its_options_intact),
        IN_FOLDER(nvrtc_takes_ordinary_headers),
        IN_FOLDER(code_that_nvrtc_would_read_otherwise_goes_to_nvcc),
        IN_FOLDER(a_macro_may_share_its_name_with_something_in_the_toolkit),
        IN_FOLDER(text_is_quoted_without_a_file),
        IN_FOLDER(a_real_error_is_reported_once),
        IN_FOLDER(bad_requests_are_explained),
        IN_FOLDER(the_target_follows_the_device_and_the_options),
        IN_FOLDER(binaries_must_be_whole),
        IN_FOLDER(ptx_needs_no_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
