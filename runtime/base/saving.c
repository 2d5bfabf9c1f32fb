// Writing a file whole or not at all.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"

#define DESCRIPTORS "/proc/self/fd"

typedef struct destination {
    char *path;     // past any links, even if the last leads to nothing yet
    char *folder;   // with its final slash
    int descriptor; // 1 for /dev/stdout, and so on; else -1
    mode_t mode;    // of what is there; 0 if nothing is
} destination;

typedef struct content {
    const gh_bytes *parts;
    size_t count;
} content;

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int descriptor_named(const char *folder, const char *name) {
    char real[PATH_MAX], own[PATH_MAX];
    bool is_number = *name && !name[strspn(name, "0123456789")];
    bool is_own = is_number && realpath(folder, real) && realpath(DESCRIPTORS, own) && strcmp(real, own) == 0;
    return is_own ? (int)strtol(name, NULL, 10) : -1;
}

static void free_destination(destination *place) {
    free(place->path);
    free(place->folder);
}

// Takes `path`.
static destination follow_links(char *path, int hops_left) {
    const char *name = base_name(path);
    destination place = {path, name > path ? gh_copy_bytes(path, (size_t)(name - path)) : gh_copy_string("./"), -1, 0};
    place.descriptor = descriptor_named(place.folder, name);
    char link[PATH_MAX];
    ssize_t length = place.descriptor < 0 && hops_left ? readlink(path, link, sizeof link) : -1;
    if (length <= 0) return place;
    char *next = gh_format("%s%.*s", link[0] == '/' ? "" : place.folder, (int)length, link);
    free_destination(&place);
    return follow_links(next, hops_left - 1);
}

// A pipe or a device cannot be replaced by renaming.
static bool is_stream(const destination *place) { return place->mode && !S_ISREG(place->mode); }

static gh_status failure(const char *path) {
    return gh_fail(GH_INVALID_ARGUMENT, "cannot write %s: %s", path, strerror(errno));
}

// `out` needs freeing after a failure too.
static gh_status find_destination(const char *path, destination *out) {
    enum { MAX_LINKS = 40 }; // as in Linux
    *out = follow_links(gh_copy_string(path), MAX_LINKS);
    struct stat info;
    if (out->descriptor >= 0) return fstat(out->descriptor, &info) == 0 ? NULL : failure(path);
    if (stat(path, &info) != 0) return errno == ENOENT && access(out->folder, W_OK) == 0 ? NULL : failure(path);
    out->mode = info.st_mode;
    if (S_ISDIR(out->mode)) return gh_fail(GH_INVALID_ARGUMENT, "cannot write %s: it is a folder", path);
    if (access(path, W_OK) != 0) return failure(path);
    if (is_stream(out) || access(out->folder, W_OK) == 0) return NULL;
    return gh_report_append(failure(path), " in its folder, where the new file is made");
}

gh_status gh_file_check_writable(const char *path) {
    destination place;
    gh_status status = find_destination(path, &place);
    free_destination(&place);
    return status;
}

bool gh_file_is_replaceable(const char *path) {
    destination place;
    gh_status status = find_destination(path, &place);
    bool is_replaceable = !status && place.descriptor < 0 && !is_stream(&place);
    gh_report_free(status);
    free_destination(&place);
    return is_replaceable;
}

static bool write_all(int file, content data) {
    for (const gh_bytes *part = data.parts; part < data.parts + data.count; part++) {
        for (size_t done = 0; done < part->size;) {
            ssize_t written = write(file, (const char *)part->data + done, part->size - done);
            if (written < 0 && errno != EINTR) return false;
            if (written > 0) done += (size_t)written;
        }
    }
    return true;
}

static bool write_stream(const char *path, content data) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0) return false;
    bool whole = write_all(file, data);
    return close(file) == 0 && whole;
}

static bool write_draft(const destination *place, const char *draft, content data) {
    int file = open(draft, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
    if (file < 0) return false;
    if (place->mode) fchmod(file, place->mode & ACCESSPERMS);
    bool whole = write_all(file, data);
    return close(file) == 0 && whole;
}

// Containers and machines that share a folder can have the same process numbers.
static char *draft_path(const destination *place) {
    uint64_t number = (uint64_t)getpid();
    (void)!getrandom(&number, sizeof number, GRND_NONBLOCK);
    return gh_format("%s%.64s.%016" PRIx64 ".tmp", place->folder, base_name(place->path), number);
}

static gh_status replace(const char *path, const destination *place, content data) {
    char *draft = draft_path(place);
    gh_status status = write_draft(place, draft, data) && rename(draft, place->path) == 0 ? NULL : failure(path);
    if (status) unlink(draft);
    free(draft);
    return status;
}

static gh_status deliver(const char *path, const destination *place, content data) {
    if (place->descriptor < 0 && !is_stream(place)) return replace(path, place, data);
    fflush(stdout);
    // Opening /dev/stdout anew would fail for a socket, and write over the start of a log.
    bool whole = place->descriptor >= 0 ? write_all(place->descriptor, data) : write_stream(path, data);
    return whole ? NULL : failure(path);
}

gh_status gh_file_write(const char *path, const gh_bytes *parts, size_t count) {
    destination place;
    gh_status status = find_destination(path, &place);
    if (!status) status = deliver(path, &place, (content){parts, count});
    free_destination(&place);
    return status;
}
