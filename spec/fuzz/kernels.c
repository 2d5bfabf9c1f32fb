#include "spec/fuzz/kernels.h"

#include <ctype.h>
#include <signal.h>
#include <sys/time.h>

#include "runtime/base/interrupt.h"
#include "runtime/base/rng.h"
#include "spec/fuzz/fuzz.h"

enum { MAX_VARIABLE_BYTES = 1 << 16, BUFFER_BYTES = 4096, MAX_TRIES = 100 };

static void interrupt(GH_UNUSED int number) { gh_interrupt_request(); }

static bool is_small(const ptx_module *module) {
    for (size_t i = 0; i < module->variable_count; i++) {
        if (module->variables[i]->size > MAX_VARIABLE_BYTES) return false;
    }
    return true;
}

static void launch(rig *r, const char *name, uint64_t buffer, fuzz_launches how) {
    gh_function_info info;
    if (r->backend->calls->find_function(r->backend, r->image, name, &info)) abort();
    const gh_slot *last = info.parameter_count ? &info.parameters[info.parameter_count - 1] : NULL;
    uint8_t *arguments = gh_alloc(last ? (size_t)last->offset + last->size : 0, 1);
    for (size_t i = 0; i < info.parameter_count; i++) {
        gh_slot slot = info.parameters[i];
        memcpy(arguments + slot.offset, &(uint64_t){slot.size == sizeof buffer ? buffer : how.number},
               GH_MIN(slot.size, sizeof buffer));
    }
    gh_launch_observer observer = {
        .context = r, .finding = rig_note_finding, .doubt = rig_note_finding, .touched = rig_note_touch};
    gh_launch request = {info.function,          {2, 1, 1},
                         {how.threads, 1, 1},    .shared_bytes = 16384,
                         .arguments = arguments, .is_strict = name[0] % 2,
                         .observer = &observer};
    gh_report_free(how.launch(r->backend, r->queue, &request));
    free(arguments);
}

void fuzz_launch_kernels(rig *r, const ptx_module *module, fuzz_launches how) {
    static const uint8_t zeros[BUFFER_BYTES / 2];
    gh_memory buffer = rig_put(r, "buffer", NULL, BUFFER_BYTES);
    rig_write(r, buffer.address, zeros, sizeof zeros);
    rig_require(r->backend->calls->load(r->backend, 0, &(gh_code){.name = "input", .tree = module}, &r->image));
    const char *name;
    for (size_t i = 0; (name = r->backend->calls->kernel_name(r->backend, r->image, i)); i++)
        launch(r, name, buffer.address, how);
}

int fuzz_module(const uint8_t *data, size_t size, long microseconds, void (*run)(rig *r, const ptx_module *module)) {
    ptx_module *module;
    gh_status status = ptx_parse("input", (const char *)data, size, &module);
    if (status) {
        gh_report_free(status);
        return -1;
    }
    gh_interrupt_clear();
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
    if (is_small(module)) {
        rig r = rig_open(GH_CHECK_ALL, 1);
        run(&r, module);
        rig_close(&r);
    }
    ptx_free(module);
    return 0;
}

typedef struct word {
    size_t start, end;
} word;

static bool is_in_word(uint8_t c) { return isalnum(c) || (c && strchr("_%$.", c)); }

// The first word that starts at or after a random place; empty if there is none.
static word pick_word(const uint8_t *text, size_t size, uint64_t *rng) {
    size_t start = gh_rng_next(rng) % size;
    while (start < size && is_in_word(text[start])) start++;
    while (start < size && !is_in_word(text[start])) start++;
    size_t end = start;
    while (end < size && is_in_word(text[end])) end++;
    return (word){start, end};
}

// Numbers, opcodes with their modifiers, and other names can each stand for one of their own class.
static int class_of(const uint8_t *text, word w) {
    if (w.start == w.end || text[w.start] == '.') return 0;
    return isdigit(text[w.start]) ? 1 : memchr(text + w.start, '.', w.end - w.start) ? 2 : 3;
}

static bool parses(const gh_text *text) {
    ptx_module *module;
    gh_status status = ptx_parse("input", text->data, text->length, &module);
    if (!status) ptx_free(module);
    gh_report_free(status);
    return !status;
}

// Random bytes hardly ever parse, and ptx_fuzz covers those. So this puts one word of the text in place of another.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    uint64_t rng = seed;
    for (int tries = 0; size && tries < MAX_TRIES; tries++) {
        word old = pick_word(data, size, &rng), other = pick_word(data, size, &rng);
        if (!class_of(data, old) || class_of(data, old) != class_of(data, other)) continue;
        gh_text edited = {0};
        gh_text_add_bytes(&edited, data, old.start);
        gh_text_add_bytes(&edited, data + other.start, other.end - other.start);
        gh_text_add_bytes(&edited, data + old.end, size - old.end);
        size_t length = edited.length <= max_size && parses(&edited) ? edited.length : 0;
        memcpy(data, edited.data, length);
        gh_text_free(&edited);
        if (length) return length;
    }
    return size;
}
