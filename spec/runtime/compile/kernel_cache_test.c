// What the caches in memory and on disk must notice, and what they must survive.
#include <dlfcn.h>
#include <glob.h>
#include <signal.h>
#include <sys/wait.h>

#include "runtime/base/interrupt.h"
#include "runtime/compile/toolkit.h"
#include "spec/support/compile_fixture.h"

#define STORES_VALUE "__global__ void k(int *p) { *p = VALUE; }\n"

// Opens k.cu from memory and then as a new process would, and counts the compiles that both take.
static void expect(const gh_compile_options *options, const char *value, int expected_compiles) {
    compiles = 0;
    assert_true(ptx_has(open_file("k.cu", options), value));
    gh_program_forget_all();
    assert_true(ptx_has(open_file("k.cu", options), value));
    assert_int_equal(compiles, expected_compiles);
}

static int exit_status_of(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// This test is the first, so only the children have compiled anything.
TEST(parallel_runs_compile_once_and_a_hit_loads_no_compiler) {
    write_file("k.cu", "#define VALUE 1001\n" STORES_VALUE);
    const gh_compile_options *options = OPTIONS(.arch = 80, .wants_binary = true);
    gh_toolkit toolkit;
    assert_ok(gh_toolkit_find(&toolkit));
    pid_t children[4];
    for (size_t i = 0; i < GH_COUNT(children); i++) {
        if ((children[i] = fork()) != 0) continue;
        gh_program *program;
        _exit(gh_program_open("k.cu", options, &program) ? 100 : dlopen(toolkit.nvrtc, RTLD_NOW | RTLD_NOLOAD) != NULL);
    }
    int compilers_loaded = 0;
    for (size_t i = 0; i < GH_COUNT(children); i++) compilers_loaded += exit_status_of(children[i]);
    assert_int_equal(compilers_loaded, 1);
    expect(options, "1001", 0);
    assert_non_null(gh_program_code(open_file("k.cu", options), 0)->binary);
    assert_null(dlopen(toolkit.nvrtc, RTLD_NOW | RTLD_NOLOAD));
    gh_toolkit_free(&toolkit);
}

TEST(an_unchanged_file_gives_the_same_program) {
    gh_program *first = open_source("#define VALUE 1001\n" STORES_VALUE);
    assert_ptr_equal(open_source("#define VALUE 1001\n" STORES_VALUE), first);
    assert_true(ptx_has(open_source("#define VALUE 1002\n" STORES_VALUE), "1002"));
    assert_true(ptx_has(first, "1001"));
}

TEST(memory_holds_only_so_many_programs) {
    const char *start = ".version 7.0\n.target sm_80\n.address_size 64\n";
    write_file("first.ptx", start);
    gh_program *first = open_file("first.ptx", PLAIN);
    for (int i = 0; i < 100; i++) open_file("first.ptx", OPTIONS(.arch = 100 + i));
    assert_ptr_not_equal(open_file("first.ptx", PLAIN), first);
}

TEST(changed_and_shadowing_headers_are_noticed) {
    assert_false(mkdir("near", 0777) || mkdir("far", 0777) || mkdir("far/lib", 0777));
    const gh_compile_options *options = OPTIONS(.arch = 80, .include = STRINGS("near", "far"));
    write_file("k.cu",
               "#include \"outer.h\"\n#if __has_include(\"extra.h\")\n#define VALUE 1005\n#endif\n" STORES_VALUE);
    write_file("far/outer.h", "#include <lib/value.h>\n");
    write_file("far/lib/value.h", "#define VALUE 1001\n");
    expect(options, "1001", 1);
    write_file("far/lib/value.h", "#define VALUE 1002\n");
    expect(options, "1002", 1);
    write_file("near/unrelated.h", "");
    expect(options, "1002", 0);
    assert_false(mkdir("near/lib", 0777));
    write_file("near/lib/value.h", "#define VALUE 1003\n");
    expect(options, "1003", 1);
    write_file("outer.h", "#define VALUE 1004\n");
    expect(options, "1004", 1);
    write_file("outer.h", "");
    write_file("extra.h", "");
    expect(options, "1005", 1);
}

TEST(a_header_named_by_a_macro_is_watched_too) {
    write_file("k.cu", "#define HEADER \"value.h\"\n#include HEADER\n" STORES_VALUE);
    write_file("value.h", "#define VALUE 1001\n");
    usleep(20000); // a header that is as young as the compile is not trusted
    expect(PLAIN, "1001", 1);
    write_file("value.h", "#define VALUE 1002\n");
    usleep(20000);
    expect(PLAIN, "1002", 1);
    setenv("GPUHARNESS_COMPILER", "nvrtc", 1);
    gh_program_forget_all();
    expect(PLAIN, "1002", 2);
}

TEST(options_and_the_compiler_are_part_of_the_key) {
    write_file("k.cu", STORES_VALUE);
    write_file("value.h", "#define VALUE 1003\n");
    expect(OPTIONS(.arch = 80, .defines = STRINGS("VALUE=1001")), "1001", 1);
    expect(OPTIONS(.arch = 80, .defines = STRINGS("VALUE=1002")), "1002", 1);
    expect(OPTIONS(.arch = 80, .options = STRINGS("-DVALUE=1001")), "1001", 0);
    expect(OPTIONS(.arch = 90, .options = STRINGS("-include", "value.h")), "1003", 1);
    write_file("value.h", "#define VALUE 1004\n");
    expect(OPTIONS(.arch = 90, .options = STRINGS("-include", "value.h")), "1004", 1);
    setenv("GPUHARNESS_COMPILER", "nvrtc", 1);
    expect(OPTIONS(.arch = 80, .defines = STRINGS("VALUE=1002")), "1002", 1);
}

TEST(a_damaged_or_unwritable_cache_costs_only_time) {
    write_file("k.cu", "#define VALUE 1001\n" STORES_VALUE);
    expect(PLAIN, "1001", 1);
    glob_t entries;
    assert_int_equal(glob("cache/*/*", 0, NULL, &entries), 0);
    assert_int_equal(entries.gl_pathc, 1);
    gh_text entry = {0};
    assert_ok(gh_file_read(entries.gl_pathv[0], SIZE_MAX, &entry));
    memcpy(memmem(entry.data, entry.length, "1001;", 5), "1009;", 5);
    for (size_t size = entry.length; size; size /= 200) {
        assert_ok(gh_file_write(entries.gl_pathv[0], &(gh_bytes){entry.data, size}, 1));
        expect(PLAIN, "1001", 1);
    }
    gh_text_free(&entry);
    globfree(&entries);
    setenv("GPUHARNESS_CACHE", "k.cu/cache", 1);
    expect(PLAIN, "1001", 1);
    gh_program_forget_all();
    expect(PLAIN, "1001", 2);
}

static void request_stop(GH_UNUSED int signal_number) { gh_interrupt_request(); }

TEST(a_compiler_that_hangs_can_be_interrupted) {
    assert_false(mkdir("bin", 0777));
    write_file("bin/nvcc", "#!/bin/sh\nkill -USR1 $PPID\nsleep 600\n");
    assert_false(chmod("bin/nvcc", 0777) || setenv("GPUHARNESS_CUDA", folder, 1));
    signal(SIGUSR1, request_stop);
    gh_program *program;
    assert_fails(gh_program_from_text("k", "", 0, PLAIN, &program), GH_INTERRUPTED, "while compiling");
    gh_interrupt_clear();
}

TEST(pips_packages_are_found) {
    const char *folders[] = {"lib", "python3.12", "site-packages", "nvidia", "cuda_nvrtc", "lib"};
    for (size_t i = 0; i < GH_COUNT(folders); i++) assert_false(mkdir(folders[i], 0777) || chdir(folders[i]));
    write_file("libnvrtc.so.12", "not a library");
    setenv("GPUHARNESS_CUDA", folder, 1);
    gh_program *program;
    assert_fails(gh_program_from_text("k", "", 0, PLAIN, &program), GH_UNSUPPORTED, "cuda_nvrtc/lib/libnvrtc.so.12");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(parallel_runs_compile_once_and_a_hit_loads_no_compiler),
        IN_FOLDER(an_unchanged_file_gives_the_same_program),
        IN_FOLDER(memory_holds_only_so_many_programs),
        IN_FOLDER(changed_and_shadowing_headers_are_noticed),
        IN_FOLDER(a_header_named_by_a_macro_is_watched_too),
        IN_FOLDER(options_and_the_compiler_are_part_of_the_key),
        IN_FOLDER(a_damaged_or_unwritable_cache_costs_only_time),
        IN_FOLDER(a_compiler_that_hangs_can_be_interrupted),
        IN_FOLDER(pips_packages_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
