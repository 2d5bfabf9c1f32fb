#include "runtime/emu/checks/footprint.h"
#include "runtime/emu/checks/shadow.h"

enum { MAX_PAGES_PER_CALL = 1 << 12 };

typedef GH_VEC(uint32_t) bit_list;

static const unsigned kinds_of[] = {
    [GH_READ] = EMU_LOAD_KINDS, [GH_WRITE] = EMU_STORE_KINDS | 1U << EMU_RETIRED_WRITE, [GH_ATOMIC] = EMU_UPDATE_KINDS};

static uint64_t address_of(const emu_touched_page *page) { return page->allocation->address + (uint64_t)page->offset; }

static int compare_pages(const void *a, const void *b) {
    return (address_of(a) > address_of(b)) - (address_of(a) < address_of(b));
}

// Whether the words from `first` to `last` have `count` bits set, with none missing between the two.
static bool is_solid(const uint32_t *bits, uint64_t first, uint64_t last, uint64_t count) {
    uint64_t set =
        (uint64_t)__builtin_popcount(bits[first]) + (last > first ? (uint64_t)__builtin_popcount(bits[last]) : 0);
    uint32_t all = UINT32_MAX;
    for (uint64_t i = first + 1; i < last; i++, set += EMU_SECTOR_BYTES) all &= bits[i];
    return all == UINT32_MAX && set == count;
}

// `bits` has a bit for each byte from `start` on.
static void report_bits(const gh_launch_observer *observer, const emu_touched_page *start, gh_access access,
                        bit_list *bits) {
    uint64_t first = 0, last = bits->count - 1;
    while (first <= last && !bits->items[first]) first++;
    if (first > last) return;
    while (!bits->items[last]) last--;
    uint64_t begin = first * EMU_SECTOR_BYTES + emu_first_lane(bits->items[first]);
    uint64_t end = last * EMU_SECTOR_BYTES + emu_last_lane(bits->items[last]) + 1;
    gh_touch touch = {.identity = start->allocation->identity, .access = access};
    if (!is_solid(bits->items, first, last, end - begin)) {
        begin -= begin % 8;
        touch.bits = (const uint8_t *)bits->items + begin / 8;
    }
    touch.begin = (uint64_t)start->offset + begin;
    touch.end = GH_MIN((uint64_t)start->offset + end, start->allocation->bytes);
    if (touch.begin < touch.end) observer->touched(observer->context, &touch);
}

static bool has_access(const emu_touched_page *page, gh_access access) {
    const emu_shadow *shadow = page->page->shadow;
    return page->offset >= 0 && (shadow->kinds & kinds_of[access] || (access == GH_READ && shadow->bytes_read));
}

// No other thread is left to set a bit.
static void add_bytes_read(const emu_shadow *shadow, uint32_t *restrict bits) {
    const uint32_t *read = (const uint32_t *)shadow->bytes_read;
    for (size_t i = 0; read && i < EMU_SECTORS; i++) bits[i] |= read[i];
}

// Only a pointer that was forged from small numbers can write to a buffer that the launch takes for read-only.
static bool has_missed_readers(const emu_shadow *shadow) {
    if (!shadow->bytes_read || !(shadow->kinds & EMU_WRITE_KINDS)) return false;
    uint32_t read[EMU_SECTORS] = {0}, written[EMU_SECTORS] = {0}, both = 0;
    add_bytes_read(shadow, read);
    EMU_EACH_OF (kind, EMU_WRITE_KINDS) emu_shadow_coverage(shadow, kind, GH_BASELINE, written);
    for (size_t i = 0; i < EMU_SECTORS; i++) both |= read[i] & written[i];
    return both;
}

// Reports the consecutive pages from `start` on that have had such an access, and returns how many they are.
static size_t report_run(const emu_worker *worker, const emu_touched_page *start, gh_access access, bit_list *bits) {
    size_t left = worker->touched.count - (size_t)(start - worker->touched.items), count = 1;
    while (count < GH_MIN(left, MAX_PAGES_PER_CALL) && has_access(&start[count], access) &&
           address_of(&start[count]) == address_of(start) + count * EMU_PAGE_BYTES) {
        count++;
    }
    bits->count = count * EMU_SECTORS;
    memset(GH_RESERVE(bits, bits->count), 0, bits->count * sizeof *bits->items);
    for (size_t i = 0; i < count; i++) {
        if (access == GH_READ) add_bytes_read(start[i].page->shadow, bits->items + i * EMU_SECTORS);
        EMU_EACH_OF (kind, kinds_of[access])
            emu_shadow_coverage(start[i].page->shadow, kind, worker->launch->machine->level,
                                bits->items + i * EMU_SECTORS);
    }
    report_bits(worker->launch->request->observer, start, access, bits);
    return count;
}

void emu_footprint_report(emu_worker *worker) {
    if (!worker->touched.count) return;
    qsort(worker->touched.items, worker->touched.count, sizeof *worker->touched.items, compare_pages);
    bit_list bits = {0};
    for (gh_access access = GH_READ; worker->launch->request->observer->touched && access <= GH_ATOMIC; access++) {
        for (size_t i = 0; i < worker->touched.count;) {
            const emu_touched_page *page = &worker->touched.items[i];
            bool counts = has_access(page, access) && page->allocation != worker->launch->grid_workspace;
            i += counts ? report_run(worker, page, access, &bits) : 1;
        }
    }
    GH_VEC_FREE(&bits);
    GH_EACH (touched, &worker->touched) {
        worker->launch->missed_readers |= has_missed_readers(touched->page->shadow);
        touched->page->shadow = NULL;
    }
}
