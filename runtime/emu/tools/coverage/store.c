// A file is a record (compile/record.h) of the counts, the paths of the sources, and the PTX. It is named by the digest
// of the last two, and is whole before it gets that name.
#include "runtime/emu/tools/coverage/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/paths.h"
#include "runtime/compile/record.h"
#include "runtime/coverage.h"

static const char extension[] = "counts";

static gh_status system_failure(const char *folder) {
    return gh_fail(GH_INVALID_ARGUMENT, "cannot keep the counts of coverage in %s: %s", folder, strerror(errno));
}

gh_status gh_coverage_create(char **out_folder) {
    const char *parent = getenv("TMPDIR");
    char *pattern = gh_format("%s/gpuharness-coverage-XXXXXX", parent && *parent ? parent : "/tmp");
    gh_status status = mkdtemp(pattern) ? NULL : system_failure(parent && *parent ? parent : "/tmp");
    *out_folder = status ? NULL : gh_absolute_path(pattern);
    free(pattern);
    return status;
}

void gh_coverage_remove(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strstr(entry->d_name, extension)) unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
    rmdir(folder);
}

static char *real_file(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) ? realpath(path, NULL) : NULL;
}

// PTX is often compiled elsewhere, and kept beside its source. Source that was given as a string has only a name.
static char *find_source(const ptx_module *module, const char *path) {
    if (!path) return gh_copy_string("");
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char *found = real_file(path), *folder = gh_folder_of(module->name), *beside = gh_format("%s/%s", folder, name);
    if (!found) found = real_file(beside);
    free(beside);
    free(folder);
    return found ? found : gh_copy_string(strchr(name, '.') ? path : "");
}

static gh_text describe(const ptx_module *module) {
    gh_words paths = {0};
    for (size_t i = 0; i < module->file_count; i++) gh_words_take(&paths, find_source(module, module->files[i]->path));
    char *itself = gh_has_extension(module->name, "ptx") ? real_file(module->name) : NULL;
    gh_words_take(&paths, itself ? itself : gh_copy_string(""));
    gh_text record = {0};
    gh_record_add_words(&record, &paths);
    gh_record_add(&record, module->text, module->text_size);
    gh_words_free(&paths);
    return record;
}

// The zeros are written out, since a full disk would otherwise show only as a signal when they are counted up.
static bool create(const char *path, size_t count, const gh_text *description) {
    char *draft = gh_format("%s-XXXXXX", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    uint64_t *start = gh_alloc(count + 1, sizeof *start);
    start[0] = count * sizeof *start;
    bool is_made = file && fwrite(start, sizeof *start, count + 1, file) == count + 1 &&
                   fwrite(description->data, description->length, 1, file) == 1;
    is_made = file && fclose(file) == 0 && is_made && (link(draft, path) == 0 || errno == EEXIST);
    int error = errno;
    unlink(draft);
    free(start);
    free(draft);
    errno = error;
    return is_made;
}

static size_t number_counters(const ptx_module *module, ptx_source_map *map, size_t *firsts) {
    size_t count = 0;
    for (size_t i = 0; i < module->function_count; i++) {
        if (!module->functions[i]->is_defined) continue;
        emu_counters counters = emu_find_counters(ptx_map_function(map, module->functions[i]));
        firsts[i] = count;
        count += counters.count;
        free(counters.places);
    }
    return count;
}

gh_status emu_counts_open(const char *folder, const ptx_module *module, ptx_source_map *map, emu_module_counts *out) {
    size_t *firsts = gh_alloc(module->function_count, sizeof *firsts), count = number_counters(module, map, firsts);
    size_t bytes = (count + 1) * sizeof(uint64_t);
    gh_text description = describe(module);
    gh_digest digest = gh_digest_of(description.data, description.length);
    char *path = gh_format("%s/%016" PRIx64 "%016" PRIx64 ".%s", folder, digest.high, digest.low, extension);
    int file = access(path, F_OK) == 0 || create(path, count, &description) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapping = file < 0 ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    gh_status status = mapping == MAP_FAILED ? system_failure(folder) : NULL;
    if (status) {
        free(firsts);
    } else {
        *out = (emu_module_counts){(_Atomic uint64_t *)mapping + 1, firsts, mapping, bytes};
    }
    if (file >= 0) close(file);
    free(path);
    gh_text_free(&description);
    return status;
}

void emu_counts_close(emu_module_counts *counts) {
    if (counts->mapping) munmap(counts->mapping, counts->mapped_bytes);
    free(counts->firsts);
}

gh_status emu_counts_list(const char *folder, gh_words *out) {
    DIR *listing = opendir(folder);
    if (!listing) return system_failure(folder);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (gh_has_extension(entry->d_name, extension)) gh_words_take(out, gh_format("%s/%s", folder, entry->d_name));
    }
    closedir(listing);
    return NULL;
}

gh_status emu_counts_read(const char *path, emu_stored_module *out) {
    gh_text file = {0};
    *out = (emu_stored_module){0};
    GH_RETURN_IF_FAILED(gh_file_read(path, 2 * (size_t)PTX_MAX_TEXT_BYTES, &file));
    gh_record_reader reader = {file.data, file.data + file.length, false};
    gh_bytes counts = gh_record_read(&reader);
    gh_record_read_words(&reader, &out->paths);
    gh_bytes text = gh_record_read(&reader);
    out->counts = gh_copy_bytes(counts.data, counts.size);
    out->count = counts.size / sizeof *out->counts;
    gh_status status = reader.failed ? NULL : ptx_parse(path, text.data, text.size, &out->module);
    gh_text_free(&file);
    if (!status && !reader.failed && out->paths.count == out->module->file_count + 1) return NULL;
    gh_report_free(status);
    return gh_fail(GH_BAD_FORMAT, "the counts in %s are damaged", path);
}

void emu_stored_module_free(emu_stored_module *stored) {
    if (stored->module) ptx_free(stored->module);
    gh_words_free(&stored->paths);
    free(stored->counts);
}
