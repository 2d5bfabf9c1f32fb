// Reaching the harness. It needs only the C library, so that the loader's module can use it too.
#pragma once

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// The address with an abstract name, and its size.
static inline socklen_t gh_session_address(const char *name, struct sockaddr_un *out) {
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof out->sun_path - 1);
    memcpy(out->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

// A connected socket, or -1 with errno set.
static inline int gh_session_connect(const char *name) {
    struct sockaddr_un address;
    socklen_t size = gh_session_address(name, &address);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0 || TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address, size)) == 0) {
        return connection;
    }
    int cause = errno;
    close(connection);
    errno = cause;
    return -1;
}
