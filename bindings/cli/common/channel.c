#include "bindings/cli/common/channel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

// Takes `size` bytes off the front of the message.
static void advance(struct msghdr *message, size_t size) {
    for (; message->msg_iovlen && size >= message->msg_iov->iov_len; message->msg_iovlen--) {
        size -= message->msg_iov++->iov_len;
    }
    if (!message->msg_iovlen) return;
    message->msg_iov->iov_base = (char *)message->msg_iov->iov_base + size;
    message->msg_iov->iov_len -= size;
}

bool gh_channel_send(int channel, const char *type, const void *payload, size_t size) {
    uint8_t type_size = (uint8_t)strlen(type);
    uint32_t payload_size = (uint32_t)size;
    struct iovec parts[] = {{&type_size, sizeof type_size},
                            {(void *)type, type_size},
                            {&payload_size, sizeof payload_size},
                            {(void *)payload, payload_size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = GH_COUNT(parts)};
    while (message.msg_iovlen) {
        ssize_t sent = sendmsg(channel, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) return false;
        if (sent > 0) advance(&message, (size_t)sent);
    }
    return true;
}

bool gh_channel_wait(int channel) {
    char first = 0;
    return TEMP_FAILURE_RETRY(recv(channel, &first, 1, MSG_PEEK)) == 1;
}

static bool read_exactly(int channel, void *out, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(channel, (char *)out + done, size - done));
        if (got <= 0) return false;
        done += (size_t)got;
    }
    return true;
}

bool gh_channel_receive(int channel, gh_text *out) {
    uint8_t type_size = 0;
    uint32_t size = 0;
    char block[4096];
    if (!read_exactly(channel, &type_size, 1) || !read_exactly(channel, block, type_size + sizeof size)) return false;
    memcpy(&size, block + type_size, sizeof size);
    for (size_t left = size; left > 0;) {
        size_t part = GH_MIN(left, sizeof block);
        if (!read_exactly(channel, block, part)) return false;
        gh_text_add_bytes(out, block, part);
        left -= part;
    }
    return true;
}
