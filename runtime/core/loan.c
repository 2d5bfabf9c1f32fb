#include "runtime/core/loan.h"

#include <inttypes.h>

#include "runtime/core/checks.h"
#include "runtime/core/doubts.h"
#include "runtime/core/launch/kernel.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/storage/addresses.h"

enum { WORD = sizeof(uint64_t) };

typedef struct item {
    const gh_host_tensor *tensor;
    uint64_t begin, end;   // host addresses
    struct item *furthest; // of those up to this one in `by_address`, the first that ends last
    bool is_lent;
    gh_view buffer;
    void *saved; // its contents before a trial
} item;

typedef GH_VEC(item *) item_list;

struct gh_loan {
    gh_device *device;
    size_t count;
    item *items;
    item **by_address;
    item_list lent, tables;
};

void gh_loan_poison(void *data, size_t bytes) {
    const uint32_t word = GH_UNWRITTEN_WORD;
    size_t whole = bytes - bytes % sizeof word;
    for (size_t at = 0; at < whole; at += sizeof word) memcpy((uint8_t *)data + at, &word, sizeof word);
    memcpy((uint8_t *)data + whole, &word, bytes - whole);
}

static uint8_t poison_at(uintptr_t address) { return (uint8_t)(GH_UNWRITTEN_WORD >> 8 * (address % sizeof(uint32_t))); }

bool gh_loan_is_poison(const void *data, size_t bytes) {
    for (const uint8_t *at = data; at < (const uint8_t *)data + bytes; at++) {
        if (*at != poison_at((uintptr_t)at)) return false;
    }
    return bytes >= sizeof(uint16_t); // one byte may match by chance
}

static int by_host_address(const void *left, const void *right) {
    const item *a = *(item *const *)left, *b = *(item *const *)right;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a > b) - (a < b);
}

static void index_items(gh_loan *loan) {
    for (size_t i = 0; i < loan->count; i++) loan->by_address[i] = &loan->items[i];
    qsort((void *)loan->by_address, loan->count, sizeof(item *), by_host_address);
    item *furthest = NULL;
    for (size_t i = 0; i < loan->count; i++) {
        if (!furthest || loan->by_address[i]->end > furthest->end) furthest = loan->by_address[i];
        loan->by_address[i]->furthest = furthest;
    }
}

// The tensor that a host address lies in or just behind. An address does not say which of several views it was taken
// from, so the one that reaches furthest gets it.
static item *pointed_to(const gh_loan *loan, uint64_t address) {
    size_t low = 0, high = loan->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (loan->by_address[middle]->begin <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    item *found = low ? loan->by_address[low - 1]->furthest : NULL;
    return found && address <= found->end && found->begin < found->end ? found : NULL;
}

static void choose(gh_loan *loan, item *chosen, bool has_pointers) {
    if (!chosen || chosen->is_lent) return;
    chosen->is_lent = true;
    gh_type type = chosen->tensor->type;
    bool may_be_table = type == GH_I64 || type == GH_U64 || type == GH_U8 || type == GH_I8;
    if (has_pointers && may_be_table && !chosen->tensor->is_read_only) GH_PUSH(&loan->tables, chosen);
}

// Replaces each aligned word of a table by what `change` makes of it, and stores only those that differ.
static void each_word(gh_loan *loan, const item *table, uint64_t (*change)(gh_loan *loan, uint64_t word)) {
    for (uint64_t at = gh_round_up(table->begin, WORD); at + WORD <= table->end; at += WORD) {
        uint8_t *place = (uint8_t *)table->tensor->data + (at - table->begin);
        uint64_t word;
        memcpy(&word, place, WORD);
        uint64_t changed = change(loan, word);
        if (changed != word) memcpy(place, &changed, WORD);
    }
}

static void change_tables(gh_loan *loan, uint64_t (*change)(gh_loan *loan, uint64_t word)) {
    GH_LOCKED(loan->device->runtime);
    GH_EACH (table, &loan->tables) each_word(loan, *table, change);
}

static uint64_t choose_target(gh_loan *loan, uint64_t word) {
    choose(loan, pointed_to(loan, word), true);
    return word;
}

static uint64_t to_device(gh_loan *loan, uint64_t word) {
    const item *target = pointed_to(loan, word);
    return target ? gh_buffer_address(target->buffer) + (word - target->begin) : word;
}

static uint64_t to_host(gh_loan *loan, uint64_t word) {
    gh_region region;
    if (!GH_BACKEND(loan->device->runtime, locate, word, &region)) return word;
    GH_EACH (lent, &loan->lent) {
        gh_view buffer = (*lent)->buffer;
        if (buffer.storage->identity == region.identity)
            return (*lent)->begin - buffer.offset + (word - region.address);
    }
    return word;
}

static void give_back(gh_storage *storage) {
    free(storage->was_read);
    if (!storage->memory.handle) return;
    gh_should_succeed(storage->runtime,
                      GH_BACKEND(storage->runtime, release, storage->device->ordinal, storage->memory));
}

static const gh_storage_class lent_storage = {.noun = "a client's tensor", .destroy = give_back};

// "q/k/v" for arguments that overlap.
static char *name_of(item *const *items, size_t count) {
    gh_text name = {0};
    for (size_t i = 0; i < count; i++) {
        if (items[i]->tensor->is_argument)
            gh_text_printf(&name, "%s%s", name.length ? "/" : "", items[i]->tensor->name);
    }
    return name.length ? gh_text_take(&name) : gh_copy_string(items[0]->tensor->name);
}

// One storage for tensors that overlap, and end by `end`. It starts a little early, to keep their alignment.
static gh_status lend_together(gh_device *device, item *const *items, size_t count, uint64_t end) {
    static _Alignas(GH_TOUCH_ALIGNMENT) uint8_t nothing;
    uint32_t lead = items[0]->begin % GH_TOUCH_ALIGNMENT;
    uint64_t start = items[0]->begin - lead;
    gh_type type = items[0]->tensor->type;
    char *name = name_of(items, count);
    gh_storage *storage = gh_storage_create(&lent_storage, device->runtime, name,
                                            (end - start) % gh_type_size(type) ? GH_U8 : type, end - start);
    free(name);
    storage->device = device;
    storage->identity->lead = lead;
    storage->identity->is_lent = true;
    gh_memory_request request = {.identity = storage->identity,
                                 .host = start ? (uint8_t *)items[0]->tensor->data - lead : &nothing};
    gh_status status = GH_BACKEND(device->runtime, allocate, device->ordinal, &request, &storage->memory);
    for (size_t i = 0; i < count && !status; i++) {
        const gh_host_tensor *tensor = items[i]->tensor;
        gh_view part = {storage, items[i]->begin - start, tensor->count, tensor->type, NULL};
        status = gh_buffer_slice(part, 0, -1, tensor->name, &items[i]->buffer);
    }
    gh_storage_release(storage);
    return status;
}

static gh_status lend_chosen(gh_loan *loan) {
    for (size_t i = 0; i < loan->count; i++) {
        if (loan->by_address[i]->is_lent) GH_PUSH(&loan->lent, loan->by_address[i]);
    }
    item **lent = loan->lent.items;
    for (size_t first = 0, next; first < loan->lent.count; first = next) {
        uint64_t end = lent[first]->end;
        for (next = first + 1; next < loan->lent.count && lent[next]->begin < end; next++)
            end = GH_MAX(end, lent[next]->end);
        GH_RETURN_IF_FAILED(lend_together(loan->device, lent + first, next - first, end));
    }
    return NULL;
}

static gh_loan *plan(gh_device *device, const gh_loan_request *request) {
    size_t count = request->tensor_count;
    gh_loan *loan = GH_NEW(gh_loan);
    *loan = (gh_loan){device, count, gh_alloc(count, sizeof(item)), (item **)gh_alloc(count, sizeof(item *)), {0}, {0}};
    for (size_t i = 0; i < count; i++) {
        const gh_host_tensor *tensor = &request->tensors[i];
        uint64_t begin = (uintptr_t)tensor->data;
        loan->items[i] =
            (item){.tensor = tensor, .begin = begin, .end = begin + tensor->count * gh_type_size(tensor->type)};
        if (tensor->is_argument) choose(loan, &loan->items[i], request->has_pointers);
    }
    index_items(loan);
    for (size_t i = 0; request->has_pointers && i < request->word_count; i++) choose_target(loan, request->words[i]);
    for (size_t i = 0; i < loan->tables.count; i++) each_word(loan, loan->tables.items[i], choose_target);
    return loan;
}

gh_status gh_loan_begin(gh_device *device, const gh_loan_request *request, gh_loan **out) {
    const gh_backend *backend = device->runtime->backend;
    GH_LOCKED(device->runtime);
    if (backend->takes_binaries || !(backend->checks & GH_CHECK_BOUNDS))
        return gh_fail(GH_UNSUPPORTED, "only the emulator, with its bounds check, can borrow the host's tensors");
    GH_RETURN_IF_FAILED(gh_require_device(device->runtime));
    gh_loan *loan = plan(device, request);
    // Reports would otherwise say that the tensors were allocated where the kernel is launched.
    const char *caller = gh_caller();
    gh_set_caller(NULL);
    gh_status status = lend_chosen(loan);
    gh_set_caller(caller);
    if (status) {
        loan->tables.count = 0;
        gh_loan_end(loan);
        return status;
    }
    for (size_t i = 0; request->has_pointers && i < request->word_count; i++)
        request->words[i] = to_device(loan, request->words[i]);
    change_tables(loan, to_device);
    *out = loan;
    return NULL;
}

gh_view gh_loan_buffer(const gh_loan *loan, size_t index) { return loan->items[index].buffer; }

// What the kernel does with a tensor. Of one that is no plain argument, nothing is known.
static uint8_t use_of(const item *lent, const gh_kernel *kernel, const gh_argument *arguments, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (arguments[i].kind == GH_ARGUMENT_VIEW && arguments[i].view.slice == lent->buffer.slice)
            return gh_kernel_pointer_use(kernel, i, 0).direct;
    }
    return PTX_ESCAPES;
}

static gh_status prepare(item *lent, uint8_t use, bool is_trial) {
    const gh_host_tensor *tensor = lent->tensor;
    uint64_t bytes = lent->end - lent->begin;
    if (!(use & ~PTX_READS) || !bytes) return NULL;
    if (tensor->is_read_only && !(use & PTX_ESCAPES))
        return gh_fail(GH_INVALID_ARGUMENT, "the kernel writes to \"%s\", which is read-only", tensor->name);
    if (tensor->is_read_only || !is_trial) return NULL;
    lent->saved = gh_try_alloc(bytes, 1);
    if (!lent->saved)
        return gh_fail(GH_OUT_OF_MEMORY, "the host has no room to save the %" PRIu64 " bytes of \"%s\"", bytes,
                       tensor->name);
    memcpy(lent->saved, tensor->data, bytes);
    return NULL;
}

static gh_status note_reads(const item *lent) {
    gh_storage *storage = lent->buffer.storage;
    if (storage->was_read || (!lent->saved && lent->tensor->tuner != GH_TUNER_ZEROES_UNWRITTEN)) return NULL;
    storage->was_read = gh_try_alloc(storage->identity->bytes + 1, sizeof(bool));
    return storage->was_read
               ? NULL
               : gh_fail(GH_OUT_OF_MEMORY, "the host has no room to follow the reads of \"%s\"", lent->tensor->name);
}

// One for each of its bytes, or NULL.
static bool *reads_of(const item *lent) {
    bool *all = lent->buffer.storage->was_read;
    return all ? all + lent->buffer.offset : NULL;
}

// A kernel may read back its own output, so a byte that held poison before does not count.
static bool changed_what_it_read(const item *lent) {
    const uint8_t *before = lent->saved, *after = lent->tensor->data;
    const bool *was_read = reads_of(lent);
    for (uint64_t i = 0; before && i < lent->end - lent->begin; i++) {
        if (was_read[i] && before[i] != after[i] && before[i] != poison_at(lent->begin + i)) return true;
    }
    return false;
}

static gh_status doubt(const gh_loan *loan, const item *lent, gh_report *report) {
    report->buffer = gh_copy_string(lent->tensor->name);
    return gh_doubt(loan->device->runtime, report);
}

static gh_status judge_trial(const gh_loan *loan) {
    GH_EACH (lent, &loan->lent) {
        const gh_host_tensor *tensor = (*lent)->tensor;
        uint64_t bytes = (*lent)->end - (*lent)->begin;
        bool *was_read = reads_of(*lent);
        if (!was_read || tensor->tuner == GH_TUNER_IGNORES) continue;
        if (tensor->tuner == GH_TUNER_ZEROES_UNWRITTEN && memchr(was_read, true, bytes))
            GH_RETURN_IF_FAILED(
                doubt(loan, *lent,
                      gh_fail(GH_UNINITIALIZED,
                              "the kernel reads \"%s\", which only reset_to_zero has written: Triton does "
                              "that for the call that tunes, and for no later one",
                              tensor->name)));
        memset(was_read, false, bytes); // these bytes are put back, under whatever other name the kernel has them
    }
    GH_EACH (lent, &loan->lent) {
        if (!changed_what_it_read(*lent)) continue;
        return doubt(
            loan, *lent,
            gh_fail(GH_INVALID_ARGUMENT,
                    "the kernel reads and changes \"%s\", so on a GPU each run of the autotuner starts from what "
                    "the last one left: name it in restore_value or reset_to_zero",
                    (*lent)->tensor->name));
    }
    return NULL;
}

gh_status gh_loan_launch(gh_loan *loan, gh_kernel *kernel, const gh_launch_shape *shape, const gh_argument *arguments,
                         size_t count, bool is_trial) {
    gh_stream *stream = gh_default_stream(loan->device);
    gh_status status = gh_launch_validate(stream, kernel, shape, arguments, count);
    // A trial is undone when the loan is over, so its tables are saved as the host knows them.
    if (is_trial) change_tables(loan, to_host);
    GH_EACH (lent, &loan->lent) {
        // A pointer in a table may be to the same memory as an argument that is only read.
        bool may_be_followed = loan->tables.count && !(*lent)->tensor->is_read_only;
        if (!status)
            status = prepare(*lent, may_be_followed ? PTX_ESCAPES : use_of(*lent, kernel, arguments, count), is_trial);
        if (!status && is_trial) status = note_reads(*lent);
    }
    if (is_trial) change_tables(loan, to_device);
    if (!status) status = gh_stream_launch(stream, kernel, shape, arguments, count);
    status = gh_first_failure(status, gh_check_all(loan->device->runtime));
    if (status || !is_trial) return status;
    change_tables(loan, to_host);
    status = judge_trial(loan);
    change_tables(loan, to_device);
    return status;
}

void gh_loan_end(gh_loan *loan) {
    GH_LOCKED(loan->device->runtime);
    change_tables(loan, to_host);
    GH_EACH (lent, &loan->lent) gh_view_release(&(*lent)->buffer);
    GH_EACH (lent, &loan->lent) {
        if ((*lent)->saved) memcpy((*lent)->tensor->data, (*lent)->saved, (*lent)->end - (*lent)->begin);
        free((*lent)->saved);
    }
    GH_VEC_FREE(&loan->lent);
    GH_VEC_FREE(&loan->tables);
    free((void *)loan->by_address);
    free(loan->items);
    free(loan);
}
