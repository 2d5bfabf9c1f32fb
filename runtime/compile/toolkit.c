#include "runtime/compile/toolkit.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <sys/stat.h>

#include "runtime/base/paths.h"
#include "runtime/compile/record.h"

// The toolkit of the build. The installed program has none.
#ifndef GH_CUDA_ROOT
#define GH_CUDA_ROOT NULL
#endif

typedef struct toolkit_search {
    gh_toolkit *found;
    bool wants_nvrtc, wants_nvcc, wants_ptxas, wants_headers;
} toolkit_search;

// A folder that cannot be read is passed over, but a lack of memory must not change which compiler is found.
static int on_unreadable_folder(GH_UNUSED const char *folder, int cause) {
    if (cause == ENOMEM) gh_out_of_host_memory();
    return 0;
}

// Adds the real paths of whatever matches `pattern` below `root`, the highest version first.
static void add_matches(gh_words *out, const char *root, const char *pattern) {
    gh_text full = {0};
    for (; *root; root++) gh_text_printf(&full, "%s%c", strchr("*?[]{}\\", *root) ? "\\" : "", *root);
    gh_text_printf(&full, "/%s", pattern);
    glob_t matches;
    int result = glob(full.data, GLOB_BRACE, on_unreadable_folder, &matches);
    if (result == GLOB_NOSPACE) gh_out_of_host_memory();
    if (result == 0) {
        for (size_t i = matches.gl_pathc; i-- > 0;) {
            char path[PATH_MAX];
            if (realpath(matches.gl_pathv[i], path) && !gh_words_contain(out, path)) gh_words_add(out, path);
        }
    }
    globfree(&matches);
    gh_text_free(&full);
}

static char *best_match(const char *root, const char *pattern) {
    gh_words matches = {0};
    add_matches(&matches, root, pattern);
    char *best = matches.count ? gh_copy_string(matches.items[0]) : NULL;
    gh_words_free(&matches);
    return best;
}

// CUDA 12's wheels have a folder for each component; every other layout has one `include`.
static void add_header_folders(gh_words *out, const char *root) {
    add_matches(out, root, "{cuda_cccl,cuda_nvcc,cuda_runtime,curand,targets/*-linux}/include");
    char *marker = best_match(root, "include/cuda_runtime.h");
    // The system's own folder would offer NVRTC a C library that it cannot compile.
    if (marker && strcmp(marker, "/usr/include/cuda_runtime.h") != 0) add_matches(out, root, "include");
    add_matches(out, root, "{,targets/*-linux/}include/cccl");
    free(marker);
}

static bool is_over(const toolkit_search *search) {
    return !search->wants_nvrtc && !search->wants_nvcc && !search->wants_ptxas;
}

static void search_root(toolkit_search *search, const char *root) {
    gh_toolkit *found = search->found;
    if (search->wants_nvrtc) {
        found->nvrtc =
            best_match(root, "{cuda_nvrtc/lib,targets/*-linux/lib,lib/*-linux-gnu,lib,lib64}/libnvrtc.so.1[2-9]");
        if (found->nvrtc && search->wants_headers) add_header_folders(&found->nvrtc_headers, root);
        search->wants_nvrtc = !found->nvrtc;
    }
    if (search->wants_nvcc) {
        found->nvcc = best_match(root, "bin/nvcc");
        if (found->nvcc) add_header_folders(&found->nvcc_headers, root);
        search->wants_nvcc = !found->nvcc;
    }
    if (search->wants_ptxas) {
        found->ptxas = best_match(root, "{cuda_nvcc/bin,bin}/ptxas");
        search->wants_ptxas = !found->ptxas;
    }
}

// Searches each match of `pattern` below `folder`, which may be NULL.
static void search_below(toolkit_search *search, const char *folder, const char *pattern) {
    if (!folder || !*folder || is_over(search)) return;
    gh_words roots = {0};
    add_matches(&roots, folder, pattern);
    GH_EACH (root, &roots) search_root(search, *root);
    gh_words_free(&roots);
}

// Searches `pattern` below each folder of a variable like PATH, or with `program`, below the real home of that.
static void search_list(toolkit_search *search, const char *variable, const char *program, const char *pattern) {
    for (const char *at = getenv(variable); at && *at && !is_over(search); at += *at == ':') {
        char *folder = gh_copy_bytes(at, strcspn(at, ":"));
        at += strlen(folder);
        char *path = program && *folder ? best_match(folder, program) : NULL;
        char *home = path ? gh_folder_of(path) : NULL;
        search_below(search, program ? home : folder, pattern);
        free(home);
        free(path);
        free(folder);
    }
}

#define WHEELS "nvidia{,/cu1[3-9]}"
#define PYTHON_WHEELS "lib/python3*/{site,dist}-packages/" WHEELS

// The environment that pip put gpuharness in need not be active. This code is in its bin/gpuharness, or in a library
// of its libexec/gpuharness.
static void search_own_environment(toolkit_search *search) {
    static const char here;
    Dl_info symbol;
    void *object = NULL;
    if (is_over(search) || !dladdr1(&here, &symbol, &object, RTLD_DL_LINKMAP)) return;
    const char *library = ((const struct link_map *)object)->l_name;
    char path[PATH_MAX];
    if (!realpath(*library ? library : "/proc/self/exe", path)) return;
    char *folder = gh_folder_of(path);
    search_below(search, folder, *library ? "../../" PYTHON_WHEELS : "../" PYTHON_WHEELS);
    free(folder);
}

static void search_everywhere(toolkit_search *search) {
    search_below(search, getenv("CUDA_HOME"), ".");
    search_below(search, getenv("CUDA_PATH"), ".");
    search_list(search, "PATH", "nvcc", "..");
    search_below(search, GH_CUDA_ROOT, ".");
    search_below(search, "/usr/local", "{cuda-*,cuda}");
    search_below(search, "/opt", "cuda");
    search_own_environment(search);
    search_below(search, getenv("CONDA_PREFIX"), "{" PYTHON_WHEELS ",.}");
    search_below(search, getenv("VIRTUAL_ENV"), PYTHON_WHEELS);
    search_list(search, "PATH", NULL, "../{,versions/*/}" PYTHON_WHEELS); // the second is pyenv's
    search_list(search, "PYTHONPATH", NULL, WHEELS);
    search_below(search, getenv("HOME"), ".local/" PYTHON_WHEELS);
    search_list(search, "LD_LIBRARY_PATH", NULL, "..");
    search_below(search, "/usr", ".");
}

static gh_status nothing_found(const char *compiler, const char *root) {
    gh_status failure =
        gh_fail(GH_UNSUPPORTED, "CUDA C++ needs %s, and none was found", compiler ? compiler : "NVRTC or nvcc");
    if (root) gh_report_append(failure, " in %s, which GPUHARNESS_CUDA names", root);
    return gh_report_append(failure, "\nInstall the CUDA Toolkit, or only its compilers:\n"
                                     "  pip install nvidia-cuda-nvrtc nvidia-cuda-nvcc nvidia-cuda-cccl\n"
                                     "GPUHARNESS_CUDA can name a toolkit's folder. PTX needs no compiler.");
}

static const char *setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static void run_search(toolkit_search *search) {
    const char *root = setting("GPUHARNESS_CUDA");
    if (root)
        search_below(search, root, "{" PYTHON_WHEELS "," WHEELS ",.}");
    else
        search_everywhere(search);
}

gh_status gh_toolkit_find(gh_toolkit *out) {
    *out = (gh_toolkit){0};
    const char *compiler = setting("GPUHARNESS_COMPILER");
    toolkit_search search = {.found = out,
                             .wants_nvrtc = !compiler || strcmp(compiler, "nvrtc") == 0,
                             .wants_nvcc = !compiler || strcmp(compiler, "nvcc") == 0,
                             .wants_ptxas = true,
                             .wants_headers = true};
    if (!search.wants_nvrtc && !search.wants_nvcc) {
        return gh_fail(GH_INVALID_ARGUMENT, "GPUHARNESS_COMPILER is \"%s\", but must be nvrtc or nvcc", compiler);
    }
    run_search(&search);
    return out->nvrtc || out->nvcc ? NULL : nothing_found(compiler, setting("GPUHARNESS_CUDA"));
}

void gh_toolkit_find_assemblers(gh_toolkit *out) {
    *out = (gh_toolkit){0};
    run_search(&(toolkit_search){.found = out, .wants_nvrtc = true, .wants_ptxas = true});
}

static void save_file(const char *path, gh_text *record) {
    struct stat info = {0};
    bool exists = path && stat(path, &info) == 0;
    gh_record_add_string(record, exists ? path : NULL);
    gh_record_add_number(record, (uint64_t)info.st_size);
    gh_record_add_number(record, (uint64_t)info.st_mtim.tv_sec);
    gh_record_add_number(record, (uint64_t)info.st_mtim.tv_nsec);
}

void gh_toolkit_save(const gh_toolkit *toolkit, gh_text *record) {
    static const char *const variables[] = {"NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"};
    save_file(toolkit->nvrtc, record);
    save_file(toolkit->nvcc, record);
    if (toolkit->nvcc) { // wheels upgrade nvcc's back end on its own
        char *folder = gh_folder_of(toolkit->nvcc), *back_end = gh_format("%s/../nvvm/bin/cicc", folder);
        save_file(back_end, record);
        free(back_end);
        free(folder);
    }
    gh_record_add_words(record, &toolkit->nvrtc_headers);
    for (size_t i = 0; i < GH_COUNT(variables); i++) gh_record_add_string(record, getenv(variables[i]));
}

void gh_toolkit_save_assemblers(const gh_toolkit *toolkit, gh_text *record) {
    save_file(toolkit->ptxas, record);
    save_file(toolkit->nvrtc, record);
}

void gh_toolkit_free(gh_toolkit *toolkit) {
    free(toolkit->ptxas);
    free(toolkit->nvrtc);
    free(toolkit->nvcc);
    gh_words_free(&toolkit->nvrtc_headers);
    gh_words_free(&toolkit->nvcc_headers);
    *toolkit = (gh_toolkit){0};
}
