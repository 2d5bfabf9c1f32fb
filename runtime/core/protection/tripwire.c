#include "runtime/core/protection/tripwire.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/core/protection/neighbours.h"
#include "runtime/core/protection/processor.h"

enum { MAX_WIRES = 4096, MAX_STEPPED_PAGES = 64, MAX_FOREIGN_STEPS = 512 };

typedef struct slot {
    gh_tripwire wire; // its `no_access` and `no_writes` are whole pages; a vacant slot has no owner
    bool is_lifted, has_open_page;
    unsigned pauses, foreign_steps;
} slot;

static struct {
    atomic_bool is_locked;
    slot slots[MAX_WIRES];
    atomic_size_t count; // no later slot is in use
    uint64_t page_bytes;
    uint64_t stepped[MAX_STEPPED_PAGES]; // pages that are open for one instruction
    size_t stepped_count;
    uint64_t changes, retried_at; // see is_stale
    bool has_handlers;
    struct sigaction programs[2]; // the program's own actions, for a fault and for a trap
} wires;

static void lock(void) {
    while (atomic_exchange(&wires.is_locked, true)) sched_yield();
}

static void unlock(void) { wires.is_locked = false; }

static bool holds(gh_extent extent, uint64_t address) { return address >= extent.begin && address < extent.end; }

static bool overlap(gh_extent a, gh_extent b) { return GH_MAX(a.begin, b.begin) < GH_MIN(a.end, b.end); }

static bool protects(const slot *self, gh_extent range) {
    return self->wire.owner && (overlap(self->wire.no_access, range) || overlap(self->wire.no_writes, range));
}

static gh_extent pages_of(gh_extent extent) {
    if (extent.begin >= extent.end) return (gh_extent){0};
    return (gh_extent){extent.begin - extent.begin % wires.page_bytes, gh_round_up(extent.end, wires.page_bytes)};
}

static void protect(gh_extent pages, int protection) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it was a pointer to begin with
    if (pages.begin < pages.end) mprotect((void *)(uintptr_t)pages.begin, pages.end - pages.begin, protection);
}

static void open_wire(const slot *self) {
    protect(self->wire.no_writes, PROT_READ | PROT_WRITE);
    protect(self->wire.no_access, PROT_READ | PROT_WRITE);
}

static void close_wire(slot *self) {
    self->is_lifted = self->has_open_page = false;
    self->foreign_steps = 0;
    if (self->pauses) return;
    protect(self->wire.no_writes, PROT_READ);
    protect(self->wire.no_access, PROT_NONE);
}

static void lift(slot *self) {
    if (!self->is_lifted) open_wire(self);
    self->is_lifted = true;
}

// Two wires may share a page; the one that has the byte comes first.
static slot *slot_at(uint64_t address) {
    slot *found = NULL;
    for (slot *self = wires.slots; self < wires.slots + wires.count; self++) {
        bool has_byte = self->wire.owner && holds(self->wire.memory, address);
        if (has_byte && found) return self;
        if (!protects(self, (gh_extent){address, address + 1})) continue;
        if (has_byte) return self;
        found = self;
    }
    return found;
}

static void pass_on(int signal, siginfo_t *info, void *context) {
    struct sigaction *kept = &wires.programs[signal == SIGTRAP], action = *kept;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        // A fault will happen again, where a debugger wants to see it.
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (signal == SIGTRAP || info->si_code <= 0) (void)raise(signal);
        return;
    }
    if (action.sa_flags & (int)SA_RESETHAND) *kept = (struct sigaction){.sa_handler = SIG_DFL};
    if (!(action.sa_flags & SA_NODEFER)) sigaddset(&action.sa_mask, signal);
    pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
    if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(signal, info, context);
    } else {
        action.sa_handler(signal);
    }
}

// Another thread may have removed the wire since the fault. So a fault is tried again until nothing has changed. The
// threads that have faulted meanwhile find their pages open.
static bool is_stale(void) {
    bool has_changed = wires.retried_at != wires.changes;
    wires.retried_at = wires.changes;
    return has_changed;
}

static gh_trip_answer ask(const slot *seen, const gh_trip *trip, const gh_faulting_access *access) {
    const gh_tripwire *wire = &seen->wire;
    if (holds(wire->memory, trip->address)) return wire->owner->tripped(wire->context, trip);
    // An atomic instruction may be a lock's, and a futex call fails on a protected page.
    bool may_wait_there = access->is_atomic && gh_has_several_threads();
    return may_wait_there || seen->foreign_steps > MAX_FOREIGN_STEPS ? GH_TRIP_OPEN_PAGE : GH_TRIP_STEP;
}

// Returns false for a fault that is the program's own.
static bool handle_fault(uint64_t address, ucontext_t *context) {
    gh_extent page = pages_of((gh_extent){address, address + 1});
    lock();
    slot *self = slot_at(address);
    if (!self) {
        bool retries = is_stale();
        unlock();
        return retries;
    }
    self->foreign_steps += !holds(self->wire.memory, address);
    slot seen = *self;
    protect(page, PROT_READ | PROT_WRITE);
    unlock();

    gh_faulting_access access = gh_faulting_access_of(context);
    // A vector that comes over from the page before is shown at this one's start, and so ends sooner than it seems.
    bool may_straddle = address == page.begin && address != seen.wire.memory.begin && access.size > sizeof(uint64_t);
    gh_trip trip = {address, may_straddle ? 1 : access.size, access.access, access.pc, page};
    bool is_claimed = seen.wire.owner->claims(seen.wire.context, holds(seen.wire.memory, address));
    gh_trip_answer answer = is_claimed ? GH_TRIP_OPEN_WIRE : ask(&seen, &trip, &access);

    lock();
    if (slot_at(address) == self) {
        // The owner may have set the wire again meanwhile.
        protect(page, PROT_READ | PROT_WRITE);
        if (answer == GH_TRIP_OPEN_WIRE) lift(self);
        if (answer == GH_TRIP_STEP && wires.stepped_count < MAX_STEPPED_PAGES && gh_begin_step(context)) {
            wires.stepped[wires.stepped_count++] = page.begin;
        } else {
            self->has_open_page = true;
        }
    }
    unlock();
    return true;
}

static void on_fault(int signal, siginfo_t *info, void *context) {
    int error = errno;
    bool is_handled = info->si_code == SEGV_ACCERR && handle_fault((uintptr_t)info->si_addr, context);
    errno = error;
    if (!is_handled) pass_on(signal, info, context);
}

// This closes the pages of other threads' steps too. They fault again.
static void on_trap(int signal, siginfo_t *info, void *context) {
    if (!gh_end_step(info, context)) {
        pass_on(signal, info, context);
        return;
    }
    int error = errno;
    lock();
    while (wires.stepped_count) {
        uint64_t page = wires.stepped[--wires.stepped_count];
        const slot *self = slot_at(page);
        if (!self || self->is_lifted || self->pauses) continue;
        protect((gh_extent){page, page + wires.page_bytes}, holds(self->wire.no_access, page) ? PROT_NONE : PROT_READ);
    }
    unlock();
    errno = error;
}

static void take_signal(int signal, void (*handler)(int, siginfo_t *, void *)) {
    // The owner's work may fault in turn. It needs more room than an alternate stack is likely to have.
    struct sigaction ours = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART}, before;
    sigaction(signal, &ours, &before);
    if (before.sa_sigaction != handler) wires.programs[signal == SIGTRAP] = before;
}

// A child has none of the device's work, and perhaps a lock that no thread will give up.
static void forget_in_child(void) {
    for (size_t i = 0; i < wires.count; i++) {
        if (wires.slots[i].wire.owner) lift(&wires.slots[i]);
    }
    unlock();
}

static void take_signals(void) {
    if (!wires.has_handlers) pthread_atfork(NULL, NULL, forget_in_child);
    wires.has_handlers = true;
    wires.page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    take_signal(SIGSEGV, on_fault);
    take_signal(SIGTRAP, on_trap);
}

int gh_tripwires_sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    if (!wires.has_handlers || (signal != SIGSEGV && signal != SIGTRAP)) return sigaction(signal, action, old);
    struct sigaction *kept = &wires.programs[signal == SIGTRAP], before = *kept;
    if (action) *kept = *action;
    if (old) *old = before;
    return 0;
}

static gh_extent within(gh_extent extent, gh_extent limits) {
    return (gh_extent){GH_MAX(extent.begin, limits.begin), GH_MIN(extent.end, limits.end)};
}

// All of the wire's pages, but for a shared one that is not safe to protect.
static gh_extent usable_pages(const gh_tripwire *wire) {
    gh_extent pages = pages_of(wire->memory);
    gh_extent first = {pages.begin, pages.begin + wires.page_bytes}, last = {pages.end - wires.page_bytes, pages.end};
    if (!wire->shares_pages) return pages;
    if (wire->memory.begin > pages.begin && !gh_may_protect_shared_page(first)) pages.begin = first.end;
    if (wire->memory.end < pages.end && !gh_may_protect_shared_page(last)) pages.end = last.begin;
    return pages;
}

bool gh_tripwire_set(unsigned *number, const gh_tripwire *wire) {
    if (!wires.count) take_signals();
    gh_tripwire wanted = *wire;
    gh_extent usable = usable_pages(wire);
    wanted.no_access = within(pages_of(wire->no_access), usable);
    wanted.no_writes = within(pages_of(wire->no_writes), usable);
    size_t index = *number ? *number - 1 : 0;
    bool is_new = !*number;
    lock();
    while (is_new && index < wires.count && wires.slots[index].wire.owner) index++;
    if (index < MAX_WIRES) {
        slot *self = &wires.slots[index];
        if (!is_new) lift(self);
        self->wire = wanted;
        wires.count = GH_MAX(wires.count, index + 1);
        wires.changes++;
        close_wire(self);
    }
    unlock();
    if (is_new && index < MAX_WIRES) *number = (unsigned)index + 1;
    return index < MAX_WIRES;
}

void gh_tripwire_remove(unsigned *number) {
    if (!*number) return;
    slot *self = &wires.slots[*number - 1];
    lock();
    lift(self);
    *self = (slot){0};
    while (wires.count && !wires.slots[wires.count - 1].wire.owner) wires.count--;
    wires.changes++;
    unlock();
    *number = 0;
}

void gh_tripwire_lift(unsigned number) {
    if (!number) return;
    lock();
    lift(&wires.slots[number - 1]);
    unlock();
}

void gh_tripwires_restore(void) {
    lock();
    for (slot *self = wires.slots; self < wires.slots + wires.count; self++) {
        if (self->wire.owner && (self->is_lifted || self->has_open_page)) close_wire(self);
    }
    unlock();
}

bool gh_tripwires_pause(gh_extent range, bool is_paused) {
    bool has_any = false;
    if (!wires.count) return false;
    lock();
    for (slot *self = wires.slots; self < wires.slots + wires.count; self++) {
        if (!self->wire.owner || !overlap(pages_of(self->wire.memory), range)) continue;
        has_any = true;
        if (is_paused && !self->pauses++) open_wire(self);
        if (!is_paused && self->pauses && !--self->pauses && !self->is_lifted) close_wire(self);
    }
    unlock();
    return has_any;
}

void gh_tripwires_report(gh_extent range, gh_access access) {
    gh_tripwire wire = {0};
    lock();
    for (const slot *self = wires.slots; self < wires.slots + wires.count; self++) {
        if (self->wire.owner && holds(self->wire.memory, range.begin)) wire = self->wire;
    }
    unlock();
    if (!wire.owner || range.begin >= range.end || wire.owner->claims(wire.context, true)) return;
    gh_trip trip = {range.begin, range.end - range.begin, access, 0,
                    pages_of((gh_extent){range.begin, range.begin + 1})};
    wire.owner->tripped(wire.context, &trip);
}
