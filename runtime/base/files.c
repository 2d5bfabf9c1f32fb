#include "runtime/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static gh_status file_error(const char *verb, const char *path) {
    return gh_fail(GH_INVALID_ARGUMENT, "cannot %s %s: %s", verb, path, strerror(errno));
}

static gh_status too_long(const char *path, size_t limit) {
    return gh_fail(GH_UNSUPPORTED, "%s is longer than the limit of %zu bytes", path, limit);
}

static gh_status read_all(int file, const char *path, size_t limit, gh_text *out) {
    enum { CHUNK = 1 << 16 };
    struct stat info;
    if (fstat(file, &info) != 0) return file_error("read", path);
    if (S_ISREG(info.st_mode) && (uint64_t)info.st_size > limit) return too_long(path, limit);
    out->capacity = (S_ISREG(info.st_mode) ? (size_t)info.st_size : 0) + 2;
    out->data = gh_try_alloc(out->capacity, 1);
    if (!out->data) return gh_fail(GH_OUT_OF_MEMORY, "no host memory to read %s", path);
    for (;;) {
        if (out->length + 1 == out->capacity) out->data = gh_grow(out->data, &out->capacity, out->length + CHUNK, 1);
        ssize_t got = read(file, out->data + out->length, out->capacity - out->length - 1);
        if (got < 0 && errno != EINTR) return file_error("read", path);
        if (got > 0) out->length += (size_t)got;
        out->data[out->length] = '\0';
        if (out->length > limit) return too_long(path, limit);
        if (got == 0) return NULL;
    }
}

gh_status gh_file_read(const char *path, size_t limit, gh_text *out) {
    gh_text_free(out);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return file_error("read", path);
    gh_status status = read_all(file, path, limit, out);
    close(file);
    if (status) gh_text_free(out);
    return status;
}

static bool write_all(int file, gh_bytes part) {
    for (size_t done = 0; done < part.size;) {
        ssize_t written = write(file, (const char *)part.data + done, part.size - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

static bool write_parts(const char *path, int flags, const gh_bytes *parts, size_t count) {
    int file = open(path, O_WRONLY | O_CLOEXEC | flags, 0666);
    if (file < 0) return false;
    bool whole = true;
    for (size_t i = 0; whole && i < count; i++) whole = write_all(file, parts[i]);
    return close(file) == 0 && whole;
}

gh_status gh_file_write(const char *path, const gh_bytes *parts, size_t count) {
    static atomic_uint serial;
    struct stat info;
    // A pipe or a device cannot be replaced by renaming.
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        return write_parts(path, 0, parts, count) ? NULL : file_error("write", path);
    }
    char resolved[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    char *draft = gh_format("%s.%ld.%u.tmp", target, (long)getpid(), atomic_fetch_add(&serial, 1));
    bool whole = write_parts(draft, O_CREAT | O_TRUNC, parts, count) && rename(draft, target) == 0;
    gh_status status = whole ? NULL : file_error("write", path);
    if (status) unlink(draft);
    free(draft);
    return status;
}

const char *gh_path_for_display(const char *path) {
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder)) return path;
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}
