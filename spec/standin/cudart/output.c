// What kernels print. It waits in a ring, which a synchronising call empties and a query or an exit does not.
#include <stdio.h>

#include "spec/standin/cudart/internal.h"

enum { DEFAULT_RING_BYTES = 1 << 20 };

static struct {
    gh_text printed, assertion;
    size_t ring_bytes[DEVICES]; // 0 for the default
    bool has_printed[DEVICES];
} output;

static void hold(int device, const char *text, size_t size) {
    size_t ring_bytes = output.ring_bytes[device] ? output.ring_bytes[device] : DEFAULT_RING_BYTES;
    gh_text *printed = &output.printed;
    output.has_printed[device] = true;
    gh_text_add_bytes(printed, text, size);
    if (printed->length <= ring_bytes) return;
    memmove(printed->data, printed->data + printed->length - ring_bytes, ring_bytes + 1);
    printed->length = ring_bytes;
}

// The emulator prints to `stdout`, which glibc lets a program replace.
gh_status launch_holding_output(int device, const gh_launch *launch) {
    char *text = NULL;
    size_t size = 0;
    FILE *real = stdout, *held = open_memstream(&text, &size);
    if (!held) gh_out_of_host_memory();
    stdout = held;
    gh_status status = standin.emulator->calls->launch(standin.emulator, NULL, launch);
    stdout = real;
    fclose(held);
    if (size) hold(device, text, size);
    free(text);
    return status;
}

void hold_assertion(const char *text) { gh_text_printf(&output.assertion, "Assertion failed: %s\n", text); }

// The text stays in the C library's buffer.
void flush_output(void) {
    if (output.printed.length) fwrite(output.printed.data, 1, output.printed.length, stdout);
    if (output.assertion.length) fputs(output.assertion.data, stderr);
    gh_text_free(&output.printed);
    gh_text_free(&output.assertion);
}

cudaError_t resize_output(size_t bytes) {
    if (output.has_printed[current_device]) return cudaErrorInvalidValue;
    output.ring_bytes[current_device] = bytes;
    return cudaSuccess;
}

void discard_output(void) {
    gh_text_free(&output.printed);
    gh_text_free(&output.assertion);
    memset(&output, 0, sizeof output);
}
