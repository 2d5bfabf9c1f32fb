#include "runtime/core/program/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { BLOCK_BYTES = 1 << 16 };

static struct {
    enum { UNEXAMINED, INHERITED, SEEKABLE, PIPED } kind;
    off_t start;
    gh_text kept;
    bool has_ended;
} input;

static gh_status cannot_repeat(void) {
    return gh_fail(GH_UNSUPPORTED, "cannot give each run the same standard input: %s", strerror(errno));
}

static void examine(void) {
    input.start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    bool is_pipe = input.start < 0 && errno == ESPIPE;
    input.kind = isatty(STDIN_FILENO) ? INHERITED : is_pipe ? PIPED : input.start >= 0 ? SEEKABLE : INHERITED;
}

gh_status gh_input_open(gh_input_feed *feed, int *out_stream) {
    *out_stream = -1;
    if (input.kind == UNEXAMINED) examine();
    if (input.kind == SEEKABLE && lseek(STDIN_FILENO, input.start, SEEK_SET) < 0) return cannot_repeat();
    if (input.kind != PIPED) return NULL;
    if (pipe2(feed->ends, O_CLOEXEC) != 0) return cannot_repeat();
    feed->is_open = true;
    *out_stream = fcntl(feed->ends[0], F_DUPFD_CLOEXEC, 0);
    return *out_stream < 0 || fcntl(feed->ends[1], F_SETFL, O_NONBLOCK) != 0 ? cannot_repeat() : NULL;
}

static bool needs_more(const gh_input_feed *feed) { return feed->sent == input.kept.length && !input.has_ended; }

struct pollfd gh_input_awaited(const gh_input_feed *feed) {
    if (!feed->is_open) return (struct pollfd){.fd = -1};
    return needs_more(feed) ? (struct pollfd){STDIN_FILENO, POLLIN, 0} : (struct pollfd){feed->ends[1], POLLOUT, 0};
}

static gh_status read_more(void) {
    char block[BLOCK_BYTES];
    ssize_t got = read(STDIN_FILENO, block, sizeof block);
    if (got < 0) return errno == EINTR || errno == EAGAIN ? NULL : cannot_repeat();
    if (input.kept.length + (size_t)got > GH_MAX_REPEATED_INPUT) {
        return gh_fail(GH_UNSUPPORTED, "a sweep repeats at most %d MiB from a pipe; redirect a file instead",
                       GH_MAX_REPEATED_INPUT >> 20);
    }
    input.has_ended = got == 0;
    gh_text_add_bytes(&input.kept, block, (size_t)got);
    return NULL;
}

static gh_status send_more(gh_input_feed *feed) {
    ssize_t put = write(feed->ends[1], input.kept.data + feed->sent, input.kept.length - feed->sent);
    if (put < 0) return errno == EINTR || errno == EAGAIN ? NULL : cannot_repeat();
    feed->sent += (size_t)put;
    return NULL;
}

gh_status gh_input_advance(gh_input_feed *feed) {
    gh_status status = needs_more(feed) ? read_more() : feed->sent < input.kept.length ? send_more(feed) : NULL;
    if (status || (input.has_ended && feed->sent == input.kept.length)) gh_input_close(feed);
    return status;
}

void gh_input_close(gh_input_feed *feed) {
    for (int i = 0; feed->is_open && i < 2; i++) close(feed->ends[i]);
    feed->is_open = false;
}
