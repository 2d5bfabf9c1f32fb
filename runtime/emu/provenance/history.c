#include "runtime/emu/provenance/history.h"
#include "runtime/emu/provenance/nonfinite.h"

enum {
    LIST_BYTES = 512 << 10,
    BYTES_BETWEEN_CHECKPOINTS = LIST_BYTES / 4,
    // By default, versions may take this much, and a share of the most that the devices' memory has held.
    VERSION_BYTES = 512 << 10,
    VERSION_SHARE = 8,
    SMALL_UPLOAD_BYTES = 256,
};

typedef struct page_record {
    uint32_t first, last;
    bool is_uploaded; // the last change was a large upload
    struct version *newest;
} page_record;

// An allocation's `watched`.
typedef struct record {
    bool is_preset;
    atomic_bool has_changed;
    uint32_t freed;          // an era, or 0
    _Atomic uint32_t stored; // the era of the latest kernel that stored to it
    size_t version_count;
    page_record pages[];
} record;

typedef struct version {
    struct version *next;  // in the history's queue
    struct version *older; // of the same page
    record *owner;
    page_record *page;
    uint32_t made, replaced; // eras
    uint32_t length;
    uint8_t bytes[];
} version;

typedef struct history {
    emu_watcher watcher;
    emu_machine *machine;
    int64_t limit; // as given to emu_history_keep
    uint64_t peak_bytes;
    // A test whose kernels have stored a NaN or an infinity is likely to fail. Its freed buffers are then kept whole,
    // until others are allocated in their place.
    bool has_nonfinite;
    uint32_t searched; // for one, up to this era
    uint64_t spare_bytes;

    emu_entry *oldest, *latest;
    size_t list_bytes, bytes_since_checkpoint;
    uint32_t era, checkpoint, chapter;
    unsigned depth;     // of operations; one starts within another only from a debugger's stop
    emu_entry *running; // NULL if the outermost of them is not listed

    pthread_mutex_t mutex; // guards the versions during a launch
    version *first_version, **last_link;
    uint64_t version_bytes;
    version *recycled; // a whole page's, or NULL; most are dropped to make room for another
} history;

static void note_change(emu_watcher *self, const emu_allocation *allocation, int64_t offset, emu_page *page);

static history *history_of(const emu_machine *machine) {
    emu_watcher *watcher = machine->memory.watcher;
    return watcher && watcher->changing == note_change ? (history *)watcher : NULL;
}

// Versions

static uint64_t version_limit(const history *h) {
    return h->limit < 0 ? VERSION_BYTES + h->peak_bytes / VERSION_SHARE + h->spare_bytes : (uint64_t)h->limit;
}

// A page's versions leave the queue oldest first.
static void drop_version(history *h, version **link) {
    version *dropped = *link, **in_page = &dropped->page->newest;
    while (*in_page != dropped) in_page = &(*in_page)->older;
    *in_page = dropped->older;
    *link = dropped->next;
    if (!*link) h->last_link = link;
    dropped->owner->version_count--;
    h->version_bytes -= sizeof *dropped + dropped->length;
    if (dropped->length == EMU_PAGE_BYTES && !h->recycled) {
        h->recycled = dropped;
    } else {
        free(dropped);
    }
}

// An operation does not push out its own versions: that would copy a large buffer only to keep its end.
static bool make_room(history *h, uint64_t bytes, uint32_t era) {
    while (h->version_bytes + bytes > version_limit(h)) {
        if (!h->first_version || h->first_version->replaced == era) return false;
        drop_version(h, &h->first_version);
    }
    return true;
}

static bool is_irreplaceable(const history *h, const record *owner, const page_record *page) {
    return page->is_uploaded || (page->last ? page->last <= h->checkpoint : owner->is_preset);
}

static void keep_version(history *h, const emu_allocation *allocation, int64_t offset, const emu_page *page,
                         uint32_t era) {
    record *owner = allocation->watched;
    page_record *known = &owner->pages[emu_page_number(allocation, offset)];
    if (!page || !page->bytes || !is_irreplaceable(h, owner, known)) return;
    uint32_t length = emu_page_length(allocation, offset);
    pthread_mutex_lock(&h->mutex);
    if (make_room(h, sizeof(version) + length, era)) {
        bool recycles = h->recycled && length == EMU_PAGE_BYTES;
        version *kept = recycles ? h->recycled : gh_realloc(NULL, 1, sizeof *kept + length);
        if (recycles) h->recycled = NULL;
        *kept = (version){NULL, known->newest, owner, known, known->last, era, length};
        memcpy(kept->bytes, page->bytes, length);
        *h->last_link = known->newest = kept;
        h->last_link = &kept->next;
        owner->version_count++;
        h->version_bytes += sizeof *kept + length;
    }
    pthread_mutex_unlock(&h->mutex);
}

static void drop_record(history *h, emu_allocation *allocation) {
    record *dropped = allocation->watched;
    for (version **link = &h->first_version; dropped && dropped->version_count;) {
        if ((*link)->owner == dropped) {
            drop_version(h, link);
        } else {
            link = &(*link)->next;
        }
    }
    free(dropped);
    allocation->watched = NULL;
}

// The list

static void drop_oldest(history *h) {
    emu_entry *dropped = h->oldest;
    h->oldest = dropped->later;
    *(h->oldest ? &h->oldest->earlier : &h->latest) = NULL;
    while (h->first_version && h->first_version->replaced <= dropped->era) drop_version(h, &h->first_version);
    if (dropped->deed == EMU_FREED) drop_record(h, dropped->freed);
    h->list_bytes -= dropped->cost;
    free(dropped);
}

static void set_checkpoint(history *h) {
    h->checkpoint = h->era;
    h->bytes_since_checkpoint = 0;
}

// `other_bytes` is what the entry keeps alive besides itself.
static emu_entry *add_entry(history *h, emu_deed deed, const void *data, size_t size, size_t other_bytes) {
    uint64_t room = LIST_BYTES + version_limit(h) / VERSION_SHARE;
    while (h->list_bytes > room && h->oldest != h->running) drop_oldest(h);
    if (h->bytes_since_checkpoint > BYTES_BETWEEN_CHECKPOINTS && !h->running) set_checkpoint(h);
    emu_entry *entry = gh_alloc(1, sizeof *entry + size);
    entry->earlier = h->latest;
    entry->follows_checkpoint = h->checkpoint == h->era;
    entry->era = ++h->era;
    entry->chapter = h->chapter;
    entry->deed = deed;
    entry->cost = sizeof *entry + size + other_bytes;
    entry->work = h->machine->backend.work;
    if (size) memcpy(entry->data, data, size);
    *(h->latest ? &h->latest->later : &h->oldest) = entry;
    h->latest = entry;
    h->list_bytes += entry->cost;
    h->bytes_since_checkpoint += entry->cost;
    return entry;
}

static void for_each_allocation(history *h, void (*visit)(history *h, emu_allocation *allocation)) {
    emu_allocation *allocation;
    for (uint64_t window = 0; (allocation = emu_next_allocation(&h->machine->memory, &window));) visit(h, allocation);
}

static void forget_all(history *h) {
    while (h->oldest) drop_oldest(h);
    for_each_allocation(h, drop_record);
}

// Watching memory

static size_t record_size(const emu_allocation *allocation) {
    return sizeof(record) + allocation->page_count * sizeof(page_record);
}

static void note_allocation(emu_watcher *self, emu_allocation *allocation) {
    history *h = (history *)self;
    if (!h->limit || h->depth) return;
    allocation->watched = gh_try_alloc(1, record_size(allocation));
    h->spare_bytes -= GH_MIN(h->spare_bytes, allocation->bytes);
    make_room(h, 0, 0);
}

static void search_for_nonfinite(history *h, emu_allocation *allocation) {
    const record *known = allocation->watched;
    if (!known || !allocation->leaves || known->stored <= h->searched) return;
    for (int64_t offset = 0; offset < (int64_t)allocation->bytes && !h->has_nonfinite; offset += EMU_PAGE_BYTES) {
        const emu_page *page = emu_existing_page(allocation, offset);
        if (!page || !page->bytes || known->pages[emu_page_number(allocation, offset)].last <= h->searched) continue;
        h->has_nonfinite = emu_holds_nonfinite(allocation->identity->type, page->bytes,
                                               GH_MIN(allocation->bytes - (uint64_t)offset, EMU_PAGE_BYTES));
    }
}

// A part of a freed buffer is seldom of use, so it is all or nothing.
static bool is_worth_keeping(history *h, const emu_allocation *allocation) {
    const record *known = allocation->watched;
    uint64_t bytes = 0;
    if (allocation->host || !(known->has_changed || known->is_preset)) return false;
    for (uint64_t i = 0; i < allocation->page_count; i++) {
        if (is_irreplaceable(h, known, &known->pages[i])) bytes += sizeof(version) + EMU_PAGE_BYTES;
    }
    if (h->limit < 0 && h->version_bytes + bytes > version_limit(h) && bytes > VERSION_BYTES / 2) {
        for_each_allocation(h, search_for_nonfinite);
        h->searched = h->era;
        if (h->has_nonfinite) h->spare_bytes += bytes;
    }
    return bytes && bytes <= version_limit(h);
}

// Each page goes as soon as it has been copied, so that the next copy can take its place.
static void note_release(emu_watcher *self, emu_allocation *allocation) {
    history *h = (history *)self;
    record *known = allocation->watched;
    if (!known) return;
    h->peak_bytes = GH_MAX(h->peak_bytes, h->machine->memory.host_bytes);
    bool keeps = is_worth_keeping(h, allocation);
    emu_entry *entry = add_entry(h, EMU_FREED, NULL, 0, record_size(allocation));
    entry->freed = allocation;
    known->freed = entry->era;
    for (int64_t offset = 0; keeps && offset < (int64_t)allocation->bytes; offset += EMU_PAGE_BYTES) {
        keep_version(h, allocation, offset, emu_existing_page(allocation, offset), entry->era);
        emu_page_discard(&h->machine->memory, allocation, offset);
    }
}

static void note_change(emu_watcher *self, const emu_allocation *allocation, int64_t offset, emu_page *page) {
    history *h = (history *)self;
    record *owner = allocation->watched;
    const emu_entry *entry = h->running;
    page->pass = h->machine->memory.pass;
    if (!owner || allocation->host) return;
    if (!h->depth) owner->is_preset = true;
    if (!entry) return;
    keep_version(h, allocation, offset, page, entry->era);
    page_record *known = &owner->pages[emu_page_number(allocation, offset)];
    if (!known->first) known->first = entry->era;
    known->last = entry->era;
    known->is_uploaded = entry->deed == EMU_UPLOADED && !entry->has_data;
    owner->has_changed = true;
    if (entry->work.source) owner->stored = entry->era;
}

void emu_history_keep(gh_backend *backend, int64_t bytes) {
    emu_machine *machine = emu_machine_of(backend);
    history *h = history_of(machine);
    if (!h && !bytes) return;
    if (!h) {
        h = GH_NEW(history);
        h->watcher = (emu_watcher){.allocated = note_allocation, .releasing = note_release, .changing = note_change};
        h->machine = machine;
        h->last_link = &h->first_version;
        pthread_mutex_init(&h->mutex, NULL);
        machine->memory.watcher = &h->watcher;
        machine->memory.pass = h->era = 1; // so that no new page is open
    }
    if (h->depth) return;
    h->limit = h->era < INT32_MAX ? bytes : 0;
    if (!h->limit) forget_all(h);
    h->chapter++;
    h->has_nonfinite = false;
    h->searched = h->era;
    h->spare_bytes = 0;
    make_room(h, 0, 0);
    set_checkpoint(h);
}

void emu_history_free(emu_machine *machine) {
    history *h = history_of(machine);
    if (!h) return;
    forget_all(h);
    pthread_mutex_destroy(&h->mutex);
    free(h->recycled);
    free(h);
    machine->memory.watcher = NULL;
}

// Operations

// Returns the history if the operation is to be listed.
static history *begin(emu_machine *machine, bool changes_data) {
    history *h = history_of(machine);
    if (!h) return NULL;
    if (h->depth++ && changes_data) emu_history_distrust(machine, "the script changed memory meanwhile");
    return h->limit && h->depth == 1 && changes_data ? h : NULL;
}

static emu_entry *run(history *h, emu_deed deed, const void *data, size_t size) {
    h->peak_bytes = GH_MAX(h->peak_bytes, h->machine->memory.host_bytes);
    h->running = add_entry(h, deed, data, size, 0);
    h->machine->memory.pass = h->running->era;
    return h->running;
}

void emu_history_begin_launch(emu_machine *machine, const gh_launch *request) {
    const gh_work *work = &machine->backend.work;
    bool tends_zones = !request->observer && (work->is_own || work->kernel);
    history *h = begin(machine, !tends_zones);
    if (!h) return;
    const ptx_function *kernel = request->function->routines.items[0]->function;
    emu_entry *entry = run(h, EMU_LAUNCHED, request->arguments, kernel->parameter_bytes);
    entry->request = *request;
    entry->request.function = request->function->image->programs[kernel->index]; // which has no tool's probes
    entry->request.overlapped_kernel = entry->request.overlapped_where = NULL;
    entry->request.arguments = NULL;
    entry->request.observer = NULL;
    entry->is_checked = request->observer;
    entry->arch = machine->arch;
    entry->earlier_launches = machine->launches;
    if (request->may_await_host) entry->obstacle = "it ran beside the host";
}

static bool is_on_host(const emu_machine *machine, gh_endpoint side) {
    return side.host || emu_device_address(&machine->memory, side.address) != side.address;
}

void emu_history_begin_copy(emu_machine *machine, gh_endpoint to, gh_endpoint from, uint64_t bytes) {
    const history *kept = history_of(machine);
    if (kept && to.marks) {
        bool is_traced = kept->limit && !is_on_host(machine, from);
        gh_marks_note_fetch(to.marks, (gh_fetch){to.offset, bytes, from.address, is_traced ? kept->era : 0});
    }
    history *h = begin(machine, !is_on_host(machine, to));
    if (!h) return;
    bool has_data = from.host && bytes <= SMALL_UPLOAD_BYTES;
    emu_entry *entry = run(h, is_on_host(machine, from) ? EMU_UPLOADED : EMU_COPIED, from.host, has_data ? bytes : 0);
    entry->to = to.address;
    entry->from = from.address;
    entry->bytes = bytes;
    entry->has_data = has_data;
}

void emu_history_begin_poison(emu_machine *machine, uint64_t address, uint64_t bytes) {
    const emu_allocation *allocation = emu_whole_at(&machine->memory, address);
    const record *known = allocation && !allocation->host ? allocation->watched : NULL;
    history *h = begin(machine, known && (known->has_changed || known->is_preset));
    if (!h) return;
    emu_entry *entry = run(h, EMU_POISONED, NULL, 0);
    entry->to = address;
    entry->bytes = bytes;
}

void emu_history_end(emu_machine *machine, const gh_report *failure) {
    history *h = history_of(machine);
    if (!h || --h->depth || !h->running) return;
    if (failure) h->running->obstacle = "it did not run to its end";
    if (h->running->obstacle) set_checkpoint(h);
    h->running = NULL;
}

void emu_history_distrust(emu_machine *machine, const char *reason) {
    history *h = history_of(machine);
    if (h && h->running) h->running->obstacle = reason;
}

void emu_history_forget_image(emu_machine *machine, const gh_image *image) {
    history *h = history_of(machine);
    for (emu_entry *entry = h ? h->oldest : NULL; entry; entry = entry->later) {
        if (entry->deed != EMU_LAUNCHED || !entry->request.function || entry->request.function->image != image)
            continue;
        entry->request.function = NULL;
        entry->work.source = NULL;
        entry->obstacle = "its module has been unloaded";
    }
}

// Looking back

const emu_entry *emu_history_latest(const emu_machine *machine) {
    const history *h = history_of(machine);
    return h ? h->latest : NULL;
}

bool emu_history_is_busy(const emu_machine *machine) {
    const history *h = history_of(machine);
    return h && h->depth;
}

emu_changes emu_history_changes(const emu_allocation *allocation, int64_t offset) {
    const record *known = allocation->watched;
    if (!known || allocation->host) return (emu_changes){0};
    const page_record *page = &known->pages[emu_page_number(allocation, offset)];
    return (emu_changes){true, known->is_preset, page->first, page->last};
}

emu_recalled emu_history_recall(const emu_allocation *allocation, int64_t offset, uint32_t era) {
    const record *known = allocation->watched;
    if (!known || allocation->host) return (emu_recalled){EMU_LOST, NULL};
    const page_record *page = &known->pages[emu_page_number(allocation, offset)];
    if (page->last < era && !known->freed) {
        const emu_page *live = emu_existing_page(allocation, offset);
        return live && live->bytes ? (emu_recalled){EMU_KNOWN, live->bytes} : (emu_recalled){EMU_BLANK, NULL};
    }
    if (!known->is_preset && (!page->first || page->first >= era)) return (emu_recalled){EMU_BLANK, NULL};
    for (const version *kept = page->newest; kept && kept->replaced >= era; kept = kept->older) {
        if (kept->made < era) return (emu_recalled){EMU_KNOWN, kept->bytes};
    }
    return (emu_recalled){EMU_LOST, NULL};
}

bool emu_history_was_live(const emu_allocation *allocation, uint32_t era) {
    const record *known = allocation->watched;
    return allocation->leaves || (known && known->freed >= era);
}

emu_allocation *emu_next_allocation(const emu_memory *memory, uint64_t *window) {
    while (*window < EMU_WINDOWS) {
        const emu_window_table *table = memory->tables[*window / EMU_WINDOWS_PER_TABLE];
        emu_allocation *allocation = table ? table->allocations[*window % EMU_WINDOWS_PER_TABLE] : NULL;
        *window += table ? 1 : EMU_WINDOWS_PER_TABLE;
        if (allocation && !allocation->whole) return allocation;
    }
    return NULL;
}
