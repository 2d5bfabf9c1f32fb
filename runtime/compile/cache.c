#include "runtime/compile/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/interrupt.h"
#include "runtime/compile/stand_ins.h"

// Raise it whenever the layout of an entry, or the way that the compilers are run, changes.
#define VERSION_FOLDER "kernels-v1"

enum {
    MAX_CACHE_BYTES = 1 << 30,
    MAX_WAIT_SECONDS = 120, // the other process may have been suspended
    POLL_MICROSECONDS = 10000,
};

static char *cache_folder(void) {
    const char *own = getenv("GPUHARNESS_CACHE"), *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (own && *own) return gh_format("%s/" VERSION_FOLDER, own);
    if (caches && *caches == '/') return gh_format("%s/gpuharness/" VERSION_FOLDER, caches);
    return home && *home ? gh_format("%s/.cache/gpuharness/" VERSION_FOLDER, home) : NULL;
}

gh_cache_entry gh_cache_entry_at(const gh_text *key) {
    gh_cache_entry entry = {.folder = cache_folder(), .lock = -1};
    gh_digest name = gh_digest_of(key->data, key->length);
    if (entry.folder) entry.path = gh_format("%s/%016" PRIx64 "%016" PRIx64, entry.folder, name.high, name.low);
    return entry;
}

gh_cache_entry gh_cache_entry_for(const gh_unit *unit) {
    gh_text key = {0};
    gh_record_add_string(&key, unit->path);
    gh_record_add_number(&key, unit->has_file);
    gh_record_add_string(&key, unit->text);
    gh_record_add_words(&key, unit->expressions);
    gh_settings_save(unit->settings, &key);
    gh_toolkit_save(unit->toolkit, &key);
    for (const gh_stand_in *header = gh_stand_ins; header->name; header++) {
        gh_record_add_string(&key, header->name);
        gh_record_add_string(&key, header->text);
    }
    gh_cache_entry entry = gh_cache_entry_at(&key);
    gh_text_free(&key);
    return entry;
}

// An entry is a record, after the record's digest.
bool gh_cache_read(const gh_cache_entry *entry, gh_text *file, gh_record_reader *out) {
    if (!entry->path || !gh_file_stamp(entry->path)) return false;
    gh_report_free(gh_file_read(entry->path, MAX_CACHE_BYTES, file));
    gh_digest digest;
    if (file->length < sizeof digest) return false;
    memcpy(&digest, file->data, sizeof digest);
    *out = (gh_record_reader){file->data + sizeof digest, file->data + file->length, false};
    utimensat(AT_FDCWD, entry->path, NULL, 0); // trimming goes by the time of last use
    return gh_same_digest(digest, gh_digest_of(out->next, file->length - sizeof digest));
}

static void read_text(gh_record_reader *reader, gh_text *out) {
    gh_bytes bytes = gh_record_read(reader);
    gh_text_add_bytes(out, bytes.data, bytes.size);
}

static bool read_build(gh_record_reader *reader, gh_build *out) {
    gh_inputs_load(reader, &out->inputs);
    gh_record_read_words(reader, &out->symbols);
    out->by_nvcc = gh_record_read_number(reader);
    read_text(reader, &out->ptx);
    read_text(reader, &out->binary);
    return !reader->failed;
}

bool gh_cache_load(const gh_cache_entry *entry, gh_build *out) {
    gh_text file = {0};
    gh_record_reader reader;
    bool usable =
        gh_cache_read(entry, &file, &reader) && read_build(&reader, out) && !gh_inputs_find_change(&out->inputs);
    gh_text_free(&file);
    if (!usable) gh_build_free(out);
    return usable;
}

static void make_folders(const char *folder) {
    char *path = gh_format("%s/", folder);
    for (size_t end = 1; path[end]; end++) {
        if (path[end] != '/') continue;
        path[end] = '\0';
        mkdir(path, 0777);
        path[end] = '/';
    }
    free(path);
}

static char *lock_path(const gh_cache_entry *entry) { return gh_format("%s.lock", entry->path); }

// The lock only saves work. Entries are replaced by renaming, so two writers do no harm.
void gh_cache_lock(gh_cache_entry *entry) {
    if (!entry->path) return;
    make_folders(entry->folder);
    char *path = lock_path(entry);
    entry->lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    free(path);
    double deadline = gh_now() + MAX_WAIT_SECONDS;
    while (entry->lock >= 0 && flock(entry->lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || gh_interrupted() || gh_now() > deadline) return;
        usleep(POLL_MICROSECONDS);
    }
}

typedef struct stored_file {
    char *name;
    time_t used;
    uint64_t size;
} stored_file;

static int newest_first(const void *a, const void *b) {
    time_t first = ((const stored_file *)a)->used, second = ((const stored_file *)b)->used;
    return (first < second) - (first > second);
}

static bool is_ours(const char *name) { return strspn(name, "0123456789abcdef") == 2 * sizeof(gh_digest); }

// Removes the entries that were used longest ago until the rest fit.
static void trim(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    GH_VEC(stored_file) files = {0};
    struct stat info;
    for (struct dirent *item; (item = readdir(listing));) {
        if (!is_ours(item->d_name) || fstatat(dirfd(listing), item->d_name, &info, 0) != 0) continue;
        GH_PUSH(&files, (stored_file){gh_copy_string(item->d_name), info.st_mtime, (uint64_t)info.st_size});
    }
    if (files.count) qsort(files.items, files.count, sizeof(stored_file), newest_first);
    uint64_t total = 0;
    GH_EACH (file, &files) {
        total += file->size;
        if (total > MAX_CACHE_BYTES) unlinkat(dirfd(listing), file->name, 0);
        free(file->name);
    }
    GH_VEC_FREE(&files);
    closedir(listing);
}

// A pipe in an entry's place would be waited for, and a link followed.
static bool make_way(const char *path) {
    struct stat info;
    return lstat(path, &info) != 0 || S_ISREG(info.st_mode) || remove(path) == 0;
}

void gh_cache_write(const gh_cache_entry *entry, const gh_text *record) {
    if (!entry->path || !make_way(entry->path)) return;
    gh_digest digest = gh_digest_of(record->data, record->length);
    gh_bytes parts[] = {{&digest, sizeof digest}, {record->data, record->length}};
    make_folders(entry->folder);
    gh_report_free(gh_file_write(entry->path, parts, GH_COUNT(parts)));
    trim(entry->folder);
}

void gh_cache_store(const gh_cache_entry *entry, const gh_build *build) {
    gh_text record = {0};
    gh_inputs_save(&build->inputs, &record);
    gh_record_add_words(&record, &build->symbols);
    gh_record_add_number(&record, build->by_nvcc);
    gh_record_add(&record, build->ptx.data, build->ptx.length);
    gh_record_add(&record, build->binary.data, build->binary.length);
    gh_cache_write(entry, &record);
    gh_text_free(&record);
}

void gh_cache_close(gh_cache_entry *entry) {
    if (entry->lock >= 0) {
        char *path = lock_path(entry);
        unlink(path);
        free(path);
        close(entry->lock);
    }
    free(entry->folder);
    free(entry->path);
}
