#include "bindings/lua/library_file.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <sys/stat.h>

#include "bindings/cuda/calls/memory.h"
#include "bindings/cuda/calls/registration.h"
#include "bindings/cuda/calls/streams.h"
#include "bindings/cuda/engine/session.h"
#include "runtime/base/map.h"
#include "runtime/base/paths.h"
#include "runtime/compile/containers.h"
#include "runtime/compile/names.h"
#include "runtime/compile/nearest.h"
#include "runtime/core/run.h"
#include "runtime/ptx/demangle.h"

#define MAX_LIBRARY_BYTES ((size_t)4 << 30)

struct gh_library {
    char *path;
    struct stat file;
    void *handle;
    gh_words functions; // the symbols of those that it exports
};

static void add_symbols(gh_bytes symbols, gh_bytes names, gh_words *exported, gh_words *imported) {
    Elf64_Sym symbol;
    for (uint64_t at = 0; gh_bytes_read(symbols, at, &symbol, sizeof symbol); at += sizeof symbol) {
        if (symbol.st_name >= names.size) continue;
        const char *name = (const char *)names.data + symbol.st_name;
        int type = ELF64_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx != SHN_UNDEF && type != STT_FUNC && type != STT_GNU_IFUNC) continue;
        gh_words_take(symbol.st_shndx == SHN_UNDEF ? imported : exported,
                      gh_copy_bytes(name, strnlen(name, names.size - symbol.st_name)));
    }
}

// The loader would crash on a file that is cut short. The section headers come last, so they show that.
static gh_status read_symbols(const char *path, gh_bytes file, gh_words *exported, gh_words *imported) {
    Elf64_Ehdr header;
    if (!gh_bytes_start_with(file, ELFMAG) || !gh_bytes_read(file, 0, &header, sizeof header) ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN) {
        return gh_fail(GH_BAD_FORMAT, "%s is no shared library; build one with -shared -Xcompiler -fPIC", path);
    }
    Elf64_Shdr table, strings;
    gh_bytes headers, symbols, names;
    bool is_whole = gh_bytes_slice(file, header.e_shoff, header.e_shnum * sizeof table, &headers);
    for (uint64_t at = 0; is_whole && gh_bytes_read(headers, at, &table, sizeof table); at += sizeof table) {
        if (table.sh_type != SHT_DYNSYM ||
            !gh_bytes_read(headers, table.sh_link * sizeof table, &strings, sizeof table) ||
            !gh_bytes_slice(file, table.sh_offset, table.sh_size, &symbols) ||
            !gh_bytes_slice(file, strings.sh_offset, strings.sh_size, &names)) {
            continue;
        }
        add_symbols(symbols, names, exported, imported);
        return NULL;
    }
    return gh_fail(GH_BAD_FORMAT, "%s is cut short or damaged: it has no table of symbols", path);
}

static gh_status inspect(gh_library *library) {
    gh_text text = {0};
    GH_RETURN_IF_FAILED(gh_file_read(library->path, MAX_LIBRARY_BYTES, &text));
    gh_bytes file = {text.data, text.length};
    gh_words imported = {0};
    gh_fatbin_sections kernels = {0};
    gh_status status = read_symbols(library->path, file, &library->functions, &imported);
    if (!status) status = gh_find_fatbin_sections(library->path, file, &kernels);
    if (!status && kernels.count && !gh_words_contain(&imported, "__cudaRegisterFatBinary")) {
        status = gh_fail(GH_UNSUPPORTED,
                         "%s has the CUDA Runtime linked in statically, so its calls cannot be checked; link it with "
                         "--cudart=shared, or in CMake with -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared",
                         library->path);
    }
    GH_VEC_FREE(&kernels);
    gh_words_free(&imported);
    gh_text_free(&text);
    return status;
}

static bool has_fronts;
static gh_runtime *closing;

// This handler is older than any library's, so it runs after their static destructors, which may still make calls.
static void close_at_exit(void) {
    if (!closing) return;
    gh_call call = {.name = "exit", .runtime = closing, .ignores_fault = true};
    for (int i = 0; (call.device = gh_runtime_device(closing, i)); i++) gh_report_free(gh_release_device_memory(&call));
    gh_forget_streams();
    gh_unload_modules();
    gh_session_adopt(NULL);
    gh_runtime_close(closing);
}

void gh_close_runtime_after_libraries(gh_runtime *runtime) {
    if (has_fronts) {
        closing = runtime;
    } else {
        gh_runtime_close(runtime);
    }
}

// The loader gives a library whatever is loaded already under the name that it needs, wherever its own paths lead.
static gh_status load_fronts(gh_runtime *runtime) {
    if (has_fronts) return NULL;
    char *folder = NULL;
    GH_RETURN_IF_FAILED(gh_find_libraries(&folder));
    gh_session_adopt(runtime);
    gh_status status = NULL;
    static const char *const fronts[] = {"libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13",
                                         "libcudart.so.12", "libcublas.so.12", "libcublasLt.so.12"};
    for (size_t i = 0; i < GH_COUNT(fronts) && !status; i++) {
        char *path = gh_format("%s/%s", folder, fronts[i]);
        if (!dlopen(path, RTLD_NOW | RTLD_GLOBAL)) status = gh_fail(GH_UNSUPPORTED, "%s", dlerror());
        free(path);
    }
    char *tool = gh_format("%s/libgpuharness-driver.so", folder);
    setenv("NVTX_INJECTION64_PATH", tool, false);
    free(tool);
    free(folder);
    if (!status && atexit(close_at_exit) != 0) gh_out_of_host_memory();
    has_fronts = !status;
    return status;
}

static gh_status load(gh_runtime *runtime, gh_library *library, const char *absolute) {
    GH_RETURN_IF_FAILED(inspect(library));
    GH_RETURN_IF_FAILED(load_fronts(runtime));
    library->handle = dlopen(absolute, RTLD_NOW | RTLD_LOCAL);
    return library->handle ? NULL : gh_fail(GH_UNSUPPORTED, "%s cannot be loaded: %s", library->path, dlerror());
}

static gh_status require_unchanged(const gh_library *library, const struct stat *now) {
    const struct stat *then = &library->file;
    if (then->st_ino == now->st_ino && memcmp(&then->st_mtim, &now->st_mtim, sizeof now->st_mtim) == 0) return NULL;
    return gh_fail(GH_UNSUPPORTED, "%s has changed since it was loaded, and cannot be unloaded; give each build a name",
                   library->path);
}

gh_status gh_library_open(gh_runtime *runtime, const char *path, gh_library **out) {
    static gh_map loaded; // by absolute path
    struct stat file;
    if (stat(path, &file) != 0) return gh_fail(GH_NOT_FOUND, "cannot open %s: %s", path, strerror(errno));
    if (!S_ISREG(file.st_mode)) return gh_fail(GH_BAD_FORMAT, "%s is no shared library, nor a plain file", path);
    char *absolute = gh_absolute_path(path);
    gh_library *library = gh_map_get(&loaded, absolute, strlen(absolute));
    gh_status status = library ? require_unchanged(library, &file) : NULL;
    if (!library) {
        library = GH_NEW(gh_library);
        *library = (gh_library){.path = gh_copy_string(path), .file = file};
        status = load(runtime, library, absolute);
        if (status) {
            gh_words_free(&library->functions);
            free(library->path);
            free(library);
        } else {
            gh_map_set(&loaded, absolute, strlen(absolute), library);
        }
    }
    free(absolute);
    if (!status) *out = library;
    return status;
}

const char *gh_library_path(const gh_library *library) { return library->path; }

typedef GH_VEC(const char *) symbol_list;

// A symbol does not say what an enum or a struct is. So agreement with one is only likely.
static bool may_agree(const char *symbol, const gh_prototype *wanted, bool *out_is_certain) {
    char *signature = gh_demangle(symbol),
         *text = gh_format("void f%s", strchr(signature, '(') ? strchr(signature, '(') : "");
    gh_prototype found = {0};
    gh_status unreadable = gh_prototype_parse(text, &found);
    bool agrees = !unreadable && gh_prototypes_agree(&found, wanted);
    gh_status doubt = gh_first_failure(unreadable, gh_prototype_require_known(&found));
    *out_is_certain = !doubt;
    gh_report_free(doubt);
    gh_prototype_free(&found);
    free(text);
    free(signature);
    return agrees;
}

static gh_status choose_overload(const gh_library *library, const gh_prototype *wanted, const symbol_list *overloads,
                                 const char **out) {
    size_t counts[2] = {0};
    const char *latest[2] = {0};
    GH_EACH (symbol, overloads) {
        bool is_certain;
        if (!may_agree(*symbol, wanted, &is_certain)) continue;
        counts[is_certain]++;
        latest[is_certain] = *symbol;
    }
    size_t best = counts[true] > 0;
    *out = latest[best];
    if (counts[best] == 1) return NULL;
    gh_report *report = gh_fail(GH_NOT_FOUND, "%s has %s %s with these parameters; it has:", library->path,
                                counts[best] ? "more than one" : "no", wanted->name);
    GH_EACH (symbol, overloads) {
        char *signature = gh_demangle(*symbol);
        gh_report_append(report, "\n  %s, whose symbol is %s", signature, *symbol);
        free(signature);
    }
    return report;
}

static gh_status find_mangled(const gh_library *library, const gh_prototype *prototype, const char **out) {
    char *wanted = gh_comparable_name(prototype->name);
    gh_words names = {0};
    symbol_list overloads = {0};
    GH_EACH (symbol, &library->functions) {
        gh_words_take(&names, gh_demangle_name(*symbol));
        if (gh_same_name(wanted, names.items[names.count - 1])) GH_PUSH(&overloads, *symbol);
    }
    gh_text nearest = {0};
    if (!overloads.count) gh_add_nearest_names(&nearest, prototype->name, &names);
    gh_status status = overloads.count
                           ? choose_overload(library, prototype, &overloads, out)
                           : gh_fail(GH_NOT_FOUND, "%s exports no function %s%s%s", library->path, prototype->name,
                                     nearest.length ? "; the nearest: " : "", nearest.length ? nearest.data : "");
    gh_text_free(&nearest);
    GH_VEC_FREE(&overloads);
    gh_words_free(&names);
    free(wanted);
    return status;
}

gh_status gh_library_find(const gh_library *library, const gh_prototype *prototype, gh_library_function *out) {
    const char *symbol = prototype->name;
    if (!gh_words_contain(&library->functions, symbol)) GH_RETURN_IF_FAILED(find_mangled(library, prototype, &symbol));
    void *address = dlsym(library->handle, symbol);
    memcpy(out, &address, sizeof address);
    return address ? NULL : gh_fail(GH_NOT_FOUND, "%s", dlerror());
}
