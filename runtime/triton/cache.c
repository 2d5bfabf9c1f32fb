#include "runtime/triton/cache.h"

#include <dirent.h>
#include <errno.h>
#include <jansson.h>
#include <sys/stat.h>

#include "runtime/base/encoding.h"
#include "runtime/base/files.h"
#include "runtime/base/paths.h"
#include "runtime/base/tensor_map.h"
#include "runtime/compile/code_kind.h"

enum {
    MAX_DEPTH = 4, // PyTorch keeps kernels in CACHE/triton/DEVICE/HASH
    MAX_TEXT_BYTES = 1 << 26,
    MAX_CUBIN_BYTES = 1 << 28,
};

#define GROUP_PREFIX "__grp__" // of the index that Triton writes beside NAME.json

static const char *file_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

static bool is_file(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

// The path with another extension, in small letters or in capitals, if there is such a file; else NULL.
static char *sibling(const char *json_path, const char *extension) {
    char *path = gh_format("%.*s.%s", (int)(strrchr(json_path, '.') - json_path), json_path, extension);
    if (is_file(path)) return path;
    for (char *letter = strrchr(path, '.') + 1; *letter; letter++) *letter += 'A' - 'a';
    if (is_file(path)) return path;
    free(path);
    return NULL;
}

static char *code_beside(const char *json_path) {
    static const char *const extensions[] = {"ptx", "cubin", "hsaco"};
    char *path = NULL;
    for (size_t i = 0; i < GH_COUNT(extensions) && !path; i++) path = sibling(json_path, extensions[i]);
    return path;
}

static void search(const char *folder, int depth, gh_words *out) {
    if (depth > MAX_DEPTH) return;
    DIR *listing = opendir(folder);
    if (!listing && errno == ENOMEM) gh_out_of_host_memory();
    if (!listing) return;
    for (struct dirent *item; (item = readdir(listing));) {
        if (item->d_name[0] == '.') continue;
        char *path = gh_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", item->d_name);
        char *code = gh_has_extension(path, "json") && is_file(path) ? code_beside(path) : NULL;
        if (code) gh_words_add(out, path);
        if (item->d_type == DT_DIR || item->d_type == DT_UNKNOWN) search(path, depth + 1, out);
        free(code);
        free(path);
    }
    closedir(listing);
}

static int by_path(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

gh_status gh_triton_list_cache(const char *path, gh_words *out) {
    struct stat info;
    if (stat(path, &info) != 0) return gh_fail(GH_INVALID_ARGUMENT, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(info.st_mode)) {
        search(path, 0, out);
    } else if (gh_has_extension(path, "json")) {
        const char *name = file_name(path);
        size_t skipped = gh_starts_with(name, GROUP_PREFIX) ? strlen(GROUP_PREFIX) : 0;
        gh_words_take(out, gh_format("%.*s%s", (int)(name - path), path, name + skipped));
    }
    if (!out->count)
        return gh_fail(GH_INVALID_ARGUMENT, "%s holds no Triton kernel: a NAME.json beside a NAME.ptx", path);
    qsort(out->items, out->count, sizeof(char *), by_path);
    return NULL;
}

// Leaves `out` as it is if the value is absent or null.
static gh_status read_count(const json_t *value, const char *key, uint32_t *out) {
    if (!value || json_is_null(value)) return NULL;
    json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    if (number < 0 || number > UINT32_MAX) return gh_fail(GH_BAD_FORMAT, "\"%s\" is not a count", key);
    *out = (uint32_t)number;
    return NULL;
}

static gh_status read_field(const json_t *object, const char *key, uint32_t *out) {
    return read_count(json_object_get(object, key), key, out);
}

// Up to Triton 3.5 the cluster has three dimensions, whose product is `num_ctas`.
static gh_status read_cluster(const json_t *root, uint32_t cluster[3]) {
    cluster[0] = cluster[1] = cluster[2] = 1;
    GH_RETURN_IF_FAILED(read_field(root, "num_ctas", &cluster[0]));
    for (size_t i = 0; i < 3; i++) {
        const json_t *size = json_array_get(json_object_get(root, "cluster_dims"), i);
        GH_RETURN_IF_FAILED(read_count(size, "cluster_dims", &cluster[i]));
        cluster[i] = GH_MAX(cluster[i], 1);
    }
    return NULL;
}

static gh_status read_layout(const json_t *object, gh_triton_layout *out) {
    const json_t *block = json_object_get(object, "block_size");
    size_t rank = json_array_size(block);
    if (rank < 1 || rank > GH_TRITON_MAX_RANK)
        return gh_fail(GH_BAD_FORMAT, "a descriptor's \"block_size\" is not a list of 1 to %d sizes",
                       GH_TRITON_MAX_RANK);
    out->rank = (uint32_t)rank;
    out->is_im2col = json_is_true(json_object_get(object, "is_im2col"));
    for (size_t i = 0; i < rank; i++)
        GH_RETURN_IF_FAILED(read_count(json_array_get(block, i), "block_size", &out->block[i]));
    GH_RETURN_IF_FAILED(read_field(object, "swizzle", &out->swizzle));
    GH_RETURN_IF_FAILED(read_field(object, "elem_type", &out->element));
    if (out->element < GH_TENSOR_ELEMENT_COUNT) return NULL;
    return gh_fail(GH_UNSUPPORTED, "a descriptor has the unknown \"elem_type\" %u", out->element);
}

static gh_status read_layouts(const json_t *list, gh_triton_layouts *out) {
    if (json_array_size(list) > GH_TRITON_MAX_DESCRIPTORS)
        return gh_fail(GH_UNSUPPORTED, "a kernel is limited to %d descriptors", GH_TRITON_MAX_DESCRIPTORS);
    for (; out->count < json_array_size(list); out->count++)
        GH_RETURN_IF_FAILED(read_layout(json_array_get(list, out->count), &out->items[out->count]));
    return NULL;
}

static gh_status read_metadata(const json_t *root, gh_triton_cached *out) {
    const json_t *target = json_object_get(root, "target");
    const char *name = json_string_value(json_object_get(root, "name"));
    const char *backend = json_string_value(json_object_get(target, "backend"));
    if (!name || !json_is_integer(json_object_get(root, "num_warps")) ||
        !json_is_integer(json_object_get(root, "shared"))) {
        return gh_fail(GH_BAD_FORMAT,
                       "it does not describe a Triton kernel: \"name\", \"num_warps\" or \"shared\" is missing");
    }
    if (backend && strcmp(backend, "cuda") != 0) {
        return gh_fail(GH_UNSUPPORTED, "the kernel is for %s, not CUDA",
                       strcmp(backend, "hip") == 0 ? "ROCm" : backend);
    }
    gh_triton_kernel *kernel = &out->kernel;
    gh_text_add(&kernel->name, name);
    GH_RETURN_IF_FAILED(read_field(root, "num_warps", &kernel->num_warps));
    GH_RETURN_IF_FAILED(read_field(root, "shared", &kernel->shared_bytes));
    GH_RETURN_IF_FAILED(read_field(target, "arch", &kernel->compute_capability));
    GH_RETURN_IF_FAILED(read_field(root, "global_scratch_size", &kernel->scratch_bytes));
    GH_RETURN_IF_FAILED(read_field(root, "global_scratch_align", &kernel->scratch_align));
    GH_RETURN_IF_FAILED(read_cluster(root, kernel->cluster));
    GH_RETURN_IF_FAILED(read_layouts(json_object_get(root, "tensordesc_meta"), &out->layouts));
    // Triton added each of these keys in the release that added its hidden pointer to kernels.
    out->hidden_pointers =
        json_object_get(root, "profile_scratch_size") ? 2 : json_object_get(root, "global_scratch_size") != NULL;
    out->is_cooperative = json_is_true(json_object_get(root, "launch_cooperative_grid"));
    out->is_programmatic = json_is_true(json_object_get(root, "launch_pdl"));
    if (json_integer_value(json_object_get(root, "profile_scratch_size")) == 0) return NULL;
    return gh_fail(GH_UNSUPPORTED, "the kernel is instrumented by Triton's profiler; compile it without");
}

static gh_status parse(const gh_text *text, gh_triton_cached *out) {
    json_error_t error;
    json_t *root = json_loadb(text->data, text->length, 0, &error);
    if (!root)
        return gh_fail(GH_BAD_FORMAT, "bad JSON at line %d, column %d: %s", error.line, error.column, error.text);
    gh_status status = read_metadata(root, out);
    json_decref(root);
    return status;
}

static gh_status read_text(const char *path, gh_text *out) {
    gh_status status = gh_file_read(path, MAX_TEXT_BYTES, out);
    if (!status) status = gh_text_decode(gh_path_for_display(path), out);
    if (status) gh_text_free(out);
    return status;
}

gh_status gh_triton_read_cached(const char *json_path, gh_triton_cached *out) {
    *out = (gh_triton_cached){.code_path = code_beside(json_path)};
    gh_text text = {0};
    GH_RETURN_IF_FAILED(read_text(json_path, &text));
    gh_status status = parse(&text, out);
    gh_text_free(&text);
    if (!status && !out->code_path)
        status = gh_fail(GH_BAD_FORMAT, "there is no .ptx or .cubin of that name beside it");
    char *ttir = status ? NULL : sibling(json_path, "ttir");
    if (ttir) status = read_text(ttir, &out->kernel.ttir);
    free(ttir);
    return gh_report_prefix(status, "%s: ", gh_path_for_display(json_path));
}

void gh_triton_cached_free(gh_triton_cached *cached) {
    gh_triton_kernel_free(&cached->kernel);
    free(cached->code_path);
}

gh_text gh_triton_read_cubin(const char *json_path) {
    char *ptx = sibling(json_path, "ptx"), *path = ptx ? sibling(json_path, "cubin") : NULL;
    gh_text cubin = {0};
    gh_status status = path ? gh_file_read(path, MAX_CUBIN_BYTES, &cubin) : NULL;
    if (path && !status) status = gh_check_cubin(path, &cubin);
    if (status) gh_text_free(&cubin);
    gh_report_free(status);
    free(path);
    free(ptx);
    return cubin;
}
