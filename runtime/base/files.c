#include "runtime/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static gh_status file_error(const char *path) {
    return gh_fail(GH_INVALID_ARGUMENT, "cannot read %s: %s", path, strerror(errno));
}

static gh_status too_long(const char *path, size_t limit) {
    bool in_gibibytes = limit >= 1 << 30;
    return gh_fail(GH_UNSUPPORTED, "%s is longer than the limit of %zu %s", path, limit >> (in_gibibytes ? 30 : 20),
                   in_gibibytes ? "GiB" : "MiB");
}

static gh_status make_room(const char *path, size_t capacity, gh_text *text) {
    char *moved = realloc(text->data, capacity);
    if (!moved) return gh_fail(GH_OUT_OF_MEMORY, "no host memory to read %s", path);
    text->data = moved;
    text->capacity = capacity;
    return NULL;
}

static gh_status read_all(int file, const char *path, size_t limit, gh_text *out) {
    enum { CHUNK = 1 << 16, SPARE = 2 }; // a byte to notice the end with, and the NUL
    struct stat info;
    if (fstat(file, &info) != 0) return file_error(path);
    size_t size = S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    if (!size) limit = GH_MIN(limit, (size_t)GH_MAX_STREAM_BYTES);
    if (size > limit) return too_long(path, limit);
    GH_RETURN_IF_FAILED(make_room(path, size + SPARE, out));
    for (;;) {
        if (out->length + 1 == out->capacity)
            GH_RETURN_IF_FAILED(make_room(path, GH_MIN(2 * out->length + CHUNK, limit) + SPARE, out));
        ssize_t got = read(file, out->data + out->length, out->capacity - out->length - 1);
        if (got < 0 && errno != EINTR) return file_error(path);
        if (got > 0) out->length += (size_t)got;
        out->data[out->length] = '\0';
        if (out->length > limit) return too_long(path, limit);
        if (got == 0) return NULL;
    }
}

gh_status gh_file_read(const char *path, size_t limit, gh_text *out) {
    gh_text_free(out);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return file_error(path);
    gh_status status = read_all(file, path, limit, out);
    close(file);
    if (status) gh_text_free(out);
    return status;
}
