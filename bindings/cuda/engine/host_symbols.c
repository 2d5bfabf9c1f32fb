#include "bindings/cuda/engine/host_symbols.h"

#include <backtrace.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <link.h>

#include "runtime/base/map.h"
#include "runtime/base/paths.h"
#include "runtime/base/text.h"
#include "runtime/ptx/demangle.h"

enum { MAX_FUNCTION_SHOWN = 60 };

// The patterns are extended ones, in which * also matches a slash.
static const char *const system_objects[] = {
    "lib@(c|m|dl|pthread|stdc++|c++|c++abi|gcc_s|gomp|omp|asan|tsan|gtest|gtest_main).so*", "ld-linux*", NULL};
static const char *const harness_objects[] = {"libcudart.so*", "libcublas?(Lt).so*", NULL};

// Most library code is known by its namespace, wherever it is installed and with or without -g.
static const char *const library_functions[] = {
    "_Z?(Z)N*([KVRO])@(6thrust|3cub|4cuda3std|4cuda+([0-9])__|9__gnu_cxx|7testing|5Catch|7doctest|S[tabsiod])*",
    "_ZSt*",
    "_Z?(L)+([0-9])?(__)cuda@(Launch|Malloc|HostAlloc|Mem|Func|Occupancy|GetSymbol)*I*E9cudaError*",
    "_start",
    "_ZL+([0-9])cublas@(Gemm*Ex|Migrate*|Lt*Init)P*",
    NULL};

// A function with internal linkage shows no namespace. Folders prove little, so only headers are judged by them.
static const char *const library_files[] = {"*/@(thrust|cub)/@(detail|system|device|agent|iterator|mr)/*",
                                            "*/@(include|cccl)/@(thrust|cub|cuda/std|crt|nvtx3|c++)/*",
                                            "*/@(include|cccl)/cuda/__*",
                                            "?(*/)cuda_@(runtime|runtime_api|device_runtime_api).h",
                                            "?(*/)cublas@(_api|Lt).h",
                                            "*.cudafe1.stub.c",
                                            "/usr/include/*",
                                            NULL};

static bool matches(const char *text, const char *const *patterns) {
    enum { MAX_BYTES = 400 }; // matching takes more than linear time
    char start[MAX_BYTES];
    *stpncpy(start, text, sizeof start - 1) = '\0';
    for (; *patterns; patterns++) {
        if (fnmatch(*patterns, start, FNM_EXTMATCH) == 0) return true;
    }
    return false;
}

static const char *base_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

// Objects

typedef struct search {
    uintptr_t pc;
    struct dl_phdr_info found;
} search;

static int holds_pc(struct dl_phdr_info *object, GH_UNUSED size_t size, void *context) {
    search *wanted = context;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || wanted->pc - (object->dlpi_addr + part->p_vaddr) >= part->p_memsz) continue;
        wanted->found = *object;
        return 1;
    }
    return 0;
}

// Not dladdr, whose lock is held while a library's constructors register their kernels. All zeros if there is none.
static struct dl_phdr_info object_at(uintptr_t pc) {
    search wanted = {.pc = pc};
    dl_iterate_phdr(holds_pc, &wanted);
    return wanted.found;
}

static struct dl_phdr_info *shown;

// Our copy of libbacktrace calls this for dl_iterate_phdr; see cmake/HostCalls.cmake.
int gh_show_one_object(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context);

int gh_show_one_object(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context) {
    return visit(shown, sizeof *shown, context);
}

static void ignore_error(GH_UNUSED void *context, GH_UNUSED const char *message, GH_UNUSED int number) {}

// A state cannot be freed, so each is kept. After an unload, the same name and address may be other code.
static struct backtrace_state *state_of(const struct dl_phdr_info *object) {
    static gh_map states;
    const char *name = gh_intern(object->dlpi_name);
    uintptr_t key[] = {(uintptr_t)name, object->dlpi_addr, *name ? object->dlpi_subs : 0};
    struct backtrace_state *state = gh_map_get(&states, key, sizeof key);
    if (state) return state;
    state = backtrace_create_state(*name ? name : NULL, false, ignore_error, NULL);
    if (!state) gh_out_of_host_memory();
    gh_map_set(&states, key, sizeof key, state);
    return state;
}

// Sites

static gh_host_role role_of(const char *function, const char *file) {
    if (strstr(function, "__device_stub_")) return GH_HOST_STUB;
    bool is_source = file && (gh_has_extension(file, "cu") || gh_has_extension(file, "cpp"));
    if (file && !is_source && matches(file, library_files)) return GH_HOST_LIBRARY;
    return matches(function, library_functions) ? GH_HOST_LIBRARY : GH_HOST_USER;
}

static const char *intern_and_free(char *text) {
    const char *interned = gh_intern(text);
    free(text);
    return interned;
}

static int add_line(void *sites, GH_UNUSED uintptr_t pc, const char *file, int line, const char *function) {
    if (!file || line <= 0) return 0;
    gh_host_site site = {.function = gh_intern(function ? function : ""), .has_line = true};
    site.role = role_of(site.function, file);
    if (site.role == GH_HOST_USER) {
        site.where = intern_and_free(gh_format("%s:%d", gh_path_for_display(file), line));
        site.brief = gh_intern(base_name(site.where));
    }
    GH_PUSH((gh_host_sites *)sites, site);
    return 0;
}

static void add_symbol(void *sites, uintptr_t pc, const char *symbol, uintptr_t start, GH_UNUSED uintptr_t size) {
    if (!symbol) return;
    // GCC's `f.cold` and `f.isra.0` are parts of `f`.
    char *whole = gh_copy_bytes(symbol, strcspn(symbol, ".")), *name = gh_demangle_name(whole);
    const char *where = intern_and_free(gh_format("%.*s+0x%" PRIxPTR, MAX_FUNCTION_SHOWN, name, pc - start));
    GH_PUSH((gh_host_sites *)sites, (gh_host_site){role_of(whole, NULL), gh_intern(whole), where, where, false});
    free(whole);
    free(name);
}

static void describe(uintptr_t pc, gh_host_sites *sites) {
    struct dl_phdr_info object = object_at(pc);
    const char *file = !object.dlpi_name ? "" : *object.dlpi_name ? object.dlpi_name : program_invocation_short_name;
    file = base_name(file);
    gh_host_site site = {.role = GH_HOST_USER, .function = ""};
    if (!object.dlpi_name || matches(file, system_objects)) site.role = GH_HOST_LIBRARY;
    if (object.dlpi_phdr == object_at((uintptr_t)describe).dlpi_phdr || matches(file, harness_objects)) {
        site.role = GH_HOST_HARNESS;
    }
    if (site.role == GH_HOST_USER) {
        struct backtrace_state *state = state_of(&object);
        shown = &object;
        backtrace_pcinfo(state, pc, add_line, ignore_error, sites);
        if (!sites->count) backtrace_syminfo(state, pc, add_symbol, ignore_error, sites);
        shown = NULL;
        if (sites->count) return;
        site.where = site.brief = intern_and_free(gh_format("%s+0x%" PRIxPTR, file, pc - object.dlpi_addr));
    }
    GH_PUSH(sites, site);
}

static gh_map known; // an address to its sites

const gh_host_sites *gh_host_sites_at(uintptr_t pc) {
    gh_host_sites *sites = gh_map_get(&known, &pc, sizeof pc);
    if (sites) return sites;
    sites = GH_NEW(gh_host_sites);
    describe(pc, sites);
    gh_map_set(&known, &pc, sizeof pc, sites);
    return sites;
}

static void free_sites(void *sites) {
    GH_VEC_FREE((gh_host_sites *)sites);
    free(sites);
}

void gh_host_symbols_forget(void) { gh_map_clear(&known, free_sites); }

// A stub is `__device_stub_` and the kernel's mangled name, or for a template `__wrapper__device_stub_` and its plain
// one.
bool gh_host_is_kernel_of(const gh_host_site *function, const gh_host_site *stub) {
    const char *kernel = strstr(stub->function, "__device_stub_") + strlen("__device_stub_"),
               *name = function->function;
    if (gh_starts_with(name, "_Z") && gh_starts_with(kernel, "_Z")) return gh_starts_with(kernel, name);
    char *plain = gh_demangle_name(name);
    plain[strcspn(plain, "<")] = '\0';
    const char *last = strrchr(plain, ':') ? strrchr(plain, ':') + 1 : plain;
    size_t length = strlen(last);
    char *counted = gh_format("%zu%s", length, last);
    bool is_same = gh_starts_with(kernel, "_Z") ? strstr(kernel, counted) != NULL
                                                : gh_starts_with(kernel, last) && strchr("<I", kernel[length]);
    free(counted);
    free(plain);
    return length && is_same;
}
