#include "runtime/emu/checks/async_watch.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/hazard.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/race.h"
#include "runtime/emu/checks/shared_watch.h"

enum { CHUNK_SHIFT = 4, WORD_SHIFT = 2 };
enum { MAX_READERS = 4, TIME_BITS = 27, RANK_BITS = 4, ISSUER_SHIFT = TIME_BITS + EMU_AGENT_BITS + RANK_BITS };

#define MAX_ISSUERS (UINT64_C(1) << (64 - ISSUER_SHIFT))
#define AGENT_MASK ((UINT64_C(1) << ISSUER_SHIFT) - (UINT64_C(1) << TIME_BITS))

// An operation. From its lowest bit: its ticket's time, agent and block's rank, and its issuer's number. 0 is none.
typedef uint64_t record;

typedef struct issuer {
    emu_party party;
    uint64_t updates; // as wide as leaves no padding, since an issuer is a key
} issuer;

typedef struct emu_issuers {
    GH_VEC(issuer) list; // numbers count from 1
    gh_map numbers;
} emu_issuers;

// Some lanes' ordinary accesses to a cell.
typedef struct visit {
    uint64_t time;
    uint32_t next; // counted from 1, in the watch's pool
    uint32_t site;
    emu_lanes lanes;
    uint8_t rank, warp, kind;
    bool is_collective : 1;
    bool is_allocation : 1; // tcgen05.alloc's store, or a read of that: Triton reuses the word with no proxy fence
} visit;

typedef struct cell {
    record write, reads[MAX_READERS]; // the readers in use come first
    uint32_t visits;
} cell;

// The latest operation of one agent.
typedef struct use {
    record latest;
    uint32_t at;
} use;

enum { SURVEYS = 4, SURVEY_CELLS = 512 };

// What an operation must know to read some cells. The warps of a product all read the same, one after another.
typedef struct survey {
    uint64_t version; // the watch's, when it was made
    record reader;    // without its issuer
    record write;     // the only operation that wrote any of them, or 0
    uint32_t writing_warps, count;
    uint64_t written_at[EMU_MAX_WARPS]; // the time of each such warp's latest ordinary write
    uint32_t at[SURVEY_CELLS];
} survey;

typedef struct emu_async_watch {
    uint64_t version; // counts writes
    survey surveys[SURVEYS];
    uint32_t survey_count;
    unsigned shift; // the log of a cell's size
    GH_VEC(visit) pool;
    uint32_t spare;          // a list in the pool
    uint32_t reading_warps;  // a bit for each
    uint32_t allocation_end; // of the word that tcgen05.alloc wrote, until an operation overwrites it; else 0
    GH_VEC(use) uses;
    cell cells[];
} emu_async_watch;

static void free_issuers(emu_cluster *cluster) {
    if (!cluster->issuers) return;
    GH_VEC_FREE(&cluster->issuers->list);
    gh_map_clear(&cluster->issuers->numbers, NULL);
    free(cluster->issuers);
    cluster->issuers = NULL;
}

void emu_async_free(emu_block *block) {
    if (!block->async) return;
    free_issuers(block->cluster);
    GH_VEC_FREE(&block->async->pool);
    GH_VEC_FREE(&block->async->uses);
    free(block->async);
}

void emu_async_start(emu_block *block) {
    const emu_launch *launch = block->worker->launch;
    if (!(launch->program->traits & EMU_HAS_ASYNC) || !(launch->checks & GH_CHECK_RACE)) return;
    unsigned shift = launch->program->traits & EMU_HAS_SMALL_ASYNC ? WORD_SHIFT : CHUNK_SHIFT;
    size_t bytes = (launch->shared_bytes >> shift) * sizeof(cell);
    if (block->async) memset(block->async->cells, 0, bytes);
    if (!block->async) block->async = gh_alloc(1, sizeof(emu_async_watch) + bytes);
    emu_async_watch *watch = block->async;
    watch->shift = shift;
    watch->version++;
    watch->pool.count = watch->uses.count = watch->spare = watch->reading_warps = watch->allocation_end = 0;
    free_issuers(block->cluster);
}

static uint64_t index_of_rank(const emu_block *block, unsigned rank) { return block->index - block->rank + rank; }

static emu_ticket ticket_of(const emu_block *block, record of) {
    unsigned rank = of >> (TIME_BITS + EMU_AGENT_BITS) & ((1U << RANK_BITS) - 1);
    return (emu_ticket){index_of_rank(block, rank), of >> TIME_BITS & ((1U << EMU_AGENT_BITS) - 1),
                        of & ((1U << TIME_BITS) - 1)};
}

static const issuer *issuer_of(const emu_block *block, record of) {
    return &block->cluster->issuers->list.items[(of >> ISSUER_SHIFT) - 1];
}

static uint32_t issuer_number(emu_operation *operation, bool updates) {
    emu_cluster *cluster = operation->warp->block->cluster;
    if (!cluster->issuers) cluster->issuers = GH_NEW(emu_issuers);
    emu_issuers *all = cluster->issuers;
    issuer key = {{emu_operation_witness(operation), operation->name}, updates};
    uintptr_t number = (uintptr_t)gh_map_get(&all->numbers, &key, sizeof key);
    if (number) return (uint32_t)number;
    if (all->list.count + 1 == MAX_ISSUERS) {
        operation->warp->worker->launch->clock_overflowed = true;
        return 1;
    }
    GH_PUSH(&all->list, key);
    gh_map_set(&all->numbers, &key, sizeof key, (void *)(uintptr_t)all->list.count);
    return (uint32_t)all->list.count;
}

static record record_for(emu_operation *operation, emu_access_kind kind) {
    const emu_block *block = operation->warp->block;
    emu_ticket ticket = kind == EMU_READ ? operation->read_ticket : operation->ticket;
    if (!operation->issuer) operation->issuer = issuer_number(operation, false);
    uint64_t number = kind == EMU_UPDATE ? issuer_number(operation, true) : operation->issuer;
    if (ticket.time >> TIME_BITS) block->worker->launch->clock_overflowed = true;
    return number << ISSUER_SHIFT | (ticket.block - index_of_rank(block, 0)) << (TIME_BITS + EMU_AGENT_BITS) |
           (uint64_t)ticket.agent << TIME_BITS | ticket.time % (1U << TIME_BITS);
}

static bool is_same_agent(record a, record b) { return !((a ^ b) & AGENT_MASK); }

static bool is_later(record a, record b) { return a % (1U << TIME_BITS) > b % (1U << TIME_BITS); }

static void note_use(emu_async_watch *watch, use added) {
    GH_EACH (known, &watch->uses) {
        if (!is_same_agent(known->latest, added.latest)) continue;
        if (is_later(added.latest, known->latest)) *known = added;
        return;
    }
    GH_PUSH(&watch->uses, added);
}

void emu_async_end_block(emu_block *block) {
    GH_EACH (known, &block->async->uses) {
        if (emu_order_completed(&block->warps[0], 1, ticket_of(block, known->latest))) continue;
        emu_report_hazard(block->worker, emu_shared_bytes_at(block, known->at, 1U << block->async->shift),
                          issuer_of(block, known->latest)->party, (emu_party){block->exit, "exit"},
                          "as no thread of the memory's block has waited for it");
    }
}

// The operations' side.

static record ticket_bits(record of) { return of % (UINT64_C(1) << ISSUER_SHIFT); }

static bool ask_completed(emu_operation *operation, record earlier) {
    if (!emu_order_completed(operation->warp, operation->lanes, ticket_of(operation->warp->block, earlier)))
        return false;
    operation->passed[operation->passed_count++ % GH_COUNT(operation->passed)] = ticket_bits(earlier);
    return true;
}

static inline bool has_completed(emu_operation *operation, record earlier) {
    for (size_t i = 0; i < GH_COUNT(operation->passed); i++) {
        if (operation->passed[i] == ticket_bits(earlier)) return true;
    }
    return ask_completed(operation, earlier);
}

static void report_operation(emu_operation *operation, const emu_block *owner, uint32_t at, record earlier,
                             bool it_writes) {
    emu_report_unfinished(operation->warp->worker, emu_shared_bytes_at(owner, at, 1U << owner->async->shift),
                          (emu_party){emu_operation_witness(operation), operation->name},
                          issuer_of(owner, earlier)->party, it_writes);
}

static bool is_plainly_fenced(emu_operation *operation, const visit *earlier) {
    const emu_block *block = operation->warp->block;
    if (earlier->rank != block->rank) return false;
    if (!(operation->asked_warps >> earlier->warp & 1)) {
        operation->asked_warps |= UINT32_C(1) << earlier->warp;
        operation->fenced_until[earlier->warp] = emu_order_known_until(
            operation->warp, operation->lanes, EMU_FENCED_SHARED, block->index, earlier->warp * EMU_LANES, true);
    }
    return earlier->time < operation->fenced_until[earlier->warp];
}

static void check_visit(emu_operation *operation, const emu_block *owner, uint32_t at, const visit *past) {
    EMU_EACH_OF (lane, past->lanes) {
        emu_earlier earlier = {{index_of_rank(owner, past->rank), past->warp * EMU_LANES + lane, past->site},
                               past->time,
                               past->kind,
                               past->is_collective};
        emu_hazard hazard = emu_hazard_of(operation, &earlier, PTX_SHARED);
        if (hazard == EMU_UNFENCED && past->is_allocation) hazard = EMU_NO_HAZARD;
        if (hazard)
            emu_report_earlier(operation, emu_shared_bytes_at(owner, at, 1U << owner->async->shift), &earlier, hazard);
        if (hazard || past->is_collective) return;
    }
}

static inline void check_visits(emu_operation *operation, const emu_block *owner, uint32_t at, uint32_t first,
                                emu_access_kind kind) {
    unsigned harmless = kind == EMU_READ ? EMU_LOAD_KINDS : kind == EMU_UPDATE ? ~EMU_WEAK_KINDS : 0;
    for (const visit *past; first; first = past->next) {
        past = &owner->async->pool.items[first - 1];
        if (!emu_is_among(past->kind, harmless) && !is_plainly_fenced(operation, past))
            check_visit(operation, owner, at, past);
    }
}

static void check_copies(emu_operation *operation, const emu_block *owner, uint32_t at) {
    uint32_t size = 1U << owner->async->shift;
    emu_party copy = {.name = "cp.async"};
    for (uint32_t word = at; word < at + size; word += sizeof(uint32_t)) {
        if (!owner->watch.in_flight[word / sizeof(uint32_t)] || !emu_watch_copy_at(owner, word, &copy.by)) continue;
        emu_report_unfinished(operation->warp->worker, emu_shared_bytes_at(owner, at, size),
                              (emu_party){emu_operation_witness(operation), operation->name}, copy, true);
        return;
    }
}

static inline void add_reader(emu_operation *operation, cell *place, record own) {
    record *slot = place->reads, *last = slot + MAX_READERS - 1;
    while (slot < last && *slot && !is_same_agent(*slot, own)) slot++;
    if (*slot && !is_same_agent(*slot, own)) {
        for (slot = place->reads; slot < last && !has_completed(operation, *slot);) slot++;
    } else if (is_later(*slot, own)) {
        return;
    }
    *slot = own;
}

static void drop_visit(emu_async_watch *watch, uint32_t *link) {
    uint32_t dropped = *link;
    *link = watch->pool.items[dropped - 1].next;
    watch->pool.items[dropped - 1].next = watch->spare;
    watch->spare = dropped;
}

static inline void write_cell(emu_operation *operation, emu_block *owner, uint32_t at, record own,
                              emu_access_kind kind) {
    cell *place = &owner->async->cells[at >> owner->async->shift];
    bool commutes = kind == EMU_UPDATE && place->write && issuer_of(owner, place->write)->updates;
    if (place->write && place->write != own && !commutes && !has_completed(operation, place->write))
        report_operation(operation, owner, at, place->write, true);
    for (int i = 0; i < MAX_READERS && place->reads[i]; i++) {
        if (!has_completed(operation, place->reads[i])) report_operation(operation, owner, at, place->reads[i], false);
        place->reads[i] = 0;
    }
    while (kind == EMU_WRITE && place->visits) drop_visit(owner->async, &place->visits);
    if ((owner->async->allocation_end - 1) >> owner->async->shift == at >> owner->async->shift)
        owner->async->allocation_end = 0;
    place->write = own;
}

// Adds the reader to the cells. Returns false if a survey cannot say all that matters about them.
static bool make_survey(emu_operation *operation, emu_block *owner, record own, survey *out) {
    emu_async_watch *watch = owner->async;
    const uint32_t *copies = owner->watch.in_flight_count ? owner->watch.in_flight : NULL;
    uint32_t in_flight = 0, warps = 0, rank = operation->warp->block->rank;
    record write = 0;
    for (const uint32_t *at = out->at, *end = at + out->count; at < end; at++) {
        cell *place = &watch->cells[*at >> CHUNK_SHIFT];
        if (place->write != write && place->write) {
            if (write) return false;
            write = place->write;
        }
        const visit *past;
        for (uint32_t number = place->visits; number; number = past->next) {
            past = &watch->pool.items[number - 1];
            if (emu_is_among(past->kind, EMU_LOAD_KINDS)) continue;
            if (past->rank != rank) return false;
            if (!(warps >> past->warp & 1) || out->written_at[past->warp] < past->time)
                out->written_at[past->warp] = past->time;
            warps |= UINT32_C(1) << past->warp;
        }
        if (copies) {
            const uint32_t *tags = copies + *at / sizeof *copies;
            in_flight |= tags[0] | tags[1] | tags[2] | tags[3];
        }
        add_reader(operation, place, own);
    }
    out->write = write;
    out->writing_warps = warps;
    return !in_flight;
}

static const survey *survey_of(emu_operation *operation, emu_block *owner, const uint32_t *at, uint32_t count,
                               record own) {
    emu_async_watch *watch = owner->async;
    record reader = ticket_bits(own);
    for (const survey *made = watch->surveys; made < watch->surveys + SURVEYS; made++) {
        if (made->version == watch->version && made->reader == reader && made->count == count && made->at[0] == at[0] &&
            !memcmp(made->at, at, count * sizeof *at))
            return made;
    }
    survey *fresh = &watch->surveys[watch->survey_count++ % SURVEYS];
    fresh->reader = reader;
    fresh->count = count;
    memcpy(fresh->at, at, count * sizeof *at);
    bool is_whole = make_survey(operation, owner, own, fresh);
    fresh->version = is_whole ? watch->version : 0;
    return is_whole ? fresh : NULL;
}

// The fast path for a read of the block's own chunks, each of which is one cell. It reports nothing.
static bool reads_safely(emu_operation *operation, emu_block *owner, const uint32_t *at, uint32_t count, record own) {
    const survey *needs = survey_of(operation, owner, at, count, own);
    if (!needs || (needs->write && !has_completed(operation, needs->write))) return false;
    EMU_EACH_OF (warp, needs->writing_warps) {
        visit latest = {.time = needs->written_at[warp], .rank = (uint8_t)owner->rank, .warp = (uint8_t)warp};
        if (!is_plainly_fenced(operation, &latest)) return false;
    }
    return true;
}

void emu_async_access(emu_operation *operation, emu_block *owner, const uint32_t *at, uint32_t count, uint32_t length,
                      emu_access_kind kind) {
    emu_async_watch *watch = owner->async;
    record own = record_for(operation, kind);
    uint32_t size = 1U << watch->shift;
    note_use(watch, (use){own, at[0]});
    watch->version += kind != EMU_READ;
    bool is_chunked = length == size && watch->shift == CHUNK_SHIFT && count > 1 && count <= SURVEY_CELLS;
    if (kind == EMU_READ && is_chunked && owner == operation->warp->block &&
        reads_safely(operation, owner, at, count, own))
        return;
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t start = at[i] & -size; start < at[i] + length; start += size) {
            cell *place = &watch->cells[start >> watch->shift];
            if (place->visits) check_visits(operation, owner, start, place->visits, kind);
            if (owner->watch.in_flight_count) check_copies(operation, owner, start);
            if (kind != EMU_READ) {
                write_cell(operation, owner, start, own, kind);
                continue;
            }
            if (place->write && !has_completed(operation, place->write))
                report_operation(operation, owner, start, place->write, true);
            add_reader(operation, place, own);
        }
    }
}

// The ordinary accesses' side.

// Takes from an earlier visit the lanes that the new one stands for: whatever follows this one follows those.
static void supersede(const emu_warp *warp, visit *past, const visit *added, emu_lanes lanes) {
    if (past->rank != added->rank) return;
    if (!emu_is_among(added->kind, EMU_WRITE_KINDS) && emu_is_among(past->kind, EMU_WRITE_KINDS)) return;
    if (!emu_is_among(added->kind, EMU_WEAK_KINDS) && emu_is_among(past->kind, EMU_WEAK_KINDS)) return;
    if (past->time < warp->block->order.barrier_time) past->lanes = 0;
    if (past->warp == added->warp) past->lanes = past->time < warp->order.sync_time ? 0 : past->lanes & ~lanes;
}

static void merge_visit(const emu_warp *warp, emu_async_watch *watch, cell *place, const visit *added,
                        emu_lanes lanes) {
    for (uint32_t *link = &place->visits; *link;) {
        visit *past = &watch->pool.items[*link - 1];
        if (past->time == added->time && past->site == added->site && past->warp == added->warp &&
            past->rank == added->rank && past->kind == added->kind) {
            past->lanes |= lanes;
            return;
        }
        supersede(warp, past, added, lanes);
        if (past->lanes) {
            link = &past->next;
        } else {
            drop_visit(watch, link);
        }
    }
    uint32_t number = watch->spare;
    if (number) {
        watch->spare = watch->pool.items[number - 1].next;
    } else {
        GH_PUSH(&watch->pool, *added);
        number = (uint32_t)watch->pool.count;
    }
    visit *fresh = &watch->pool.items[number - 1];
    *fresh = *added;
    fresh->lanes = lanes;
    fresh->next = place->visits;
    place->visits = number;
}

static inline void add_visit(const emu_warp *warp, emu_async_watch *watch, cell *place, const visit *added,
                             unsigned lane) {
    visit *past = place->visits ? &watch->pool.items[place->visits - 1] : NULL;
    if (past && !past->next && past->kind == added->kind && past->rank == added->rank &&
        past->time < warp->block->order.barrier_time) {
        *past = *added;
        past->lanes = emu_lane_bit(lane);
    } else {
        merge_visit(warp, watch, place, added, emu_lane_bit(lane));
    }
}

// Inlined, it would be rebuilt field by field for each lane, which stalls the copy that follows.
__attribute__((noinline)) static visit visit_now(const emu_warp *warp, uint32_t site, emu_access_kind kind) {
    return (visit){.time = emu_order_now(warp),
                   .site = site,
                   .rank = (uint8_t)warp->block->rank,
                   .warp = (uint8_t)warp->index,
                   .kind = (uint8_t)kind};
}

// The lanes of an access that know of one operation's completion.
typedef struct answer {
    record asked;
    emu_lanes knowing;
} answer;

static void ask_lane(const emu_access *access, const emu_block *owner, unsigned lane, uint32_t at, record earlier,
                     bool it_writes, answer *latest) {
    if (ticket_bits(earlier ^ latest->asked))
        *latest = (answer){earlier, emu_order_completed(access->warp, access->lanes, ticket_of(owner, earlier))};
    latest->asked = earlier;
    if (latest->knowing >> lane & 1) return;
    if (issuer_of(owner, earlier)->updates && !emu_is_among(access->kind, EMU_WEAK_KINDS)) return;
    emu_report_unfinished(access->warp->worker, emu_shared_bytes_at(owner, at, access->size),
                          (emu_party){emu_access_witness(access, lane), emu_action_name(access->kind)},
                          issuer_of(owner, earlier)->party, it_writes);
}

static inline void check_lane(const emu_access *access, const emu_block *owner, unsigned lane, uint32_t at,
                              record earlier, bool it_writes, answer *latest) {
    if (earlier != latest->asked || !(latest->knowing >> lane & 1))
        ask_lane(access, owner, lane, at, earlier, it_writes, latest);
}

void emu_async_observe(const emu_access *access, emu_block *owner, const uint32_t *at, emu_lanes lanes) {
    if (access->is_mbarrier) return;
    emu_warp *warp = access->warp;
    emu_async_watch *watch = owner->async;
    const ptx_instruction *text = access->instruction->text;
    bool writes = emu_is_among(access->kind, EMU_WRITE_KINDS);
    visit added = visit_now(warp, emu_user_site(warp, warp->frame, access->instruction), access->kind);
    added.is_collective = !writes && text && !strcmp(text->spelling->opcode, "ldmatrix");
    if (!writes) warp->block->async->reading_warps |= UINT32_C(1) << warp->index;
    bool allocates = writes && text && !strcmp(text->spelling->opcode, "tcgen05");
    if (allocates) watch->allocation_end = at[emu_first_lane(lanes)] + access->size;
    answer answers[1 + MAX_READERS] = {{0}};
    watch->version += writes;
    bool may_be_allocation = watch->allocation_end && (allocates || !writes), is_recorded = !access->is_async;
    uint32_t shift = watch->shift, reach = access->length - 1;
    EMU_EACH_OF (lane, lanes) {
        if (may_be_allocation) added.is_allocation = at[lane] + access->size == watch->allocation_end;
        for (uint32_t i = at[lane] >> shift, last = (at[lane] + reach) >> shift; i <= last; i++) {
            cell *place = &watch->cells[i];
            if (place->write) check_lane(access, owner, lane, at[lane], place->write, true, answers);
            for (int k = 0; writes && k < MAX_READERS && place->reads[k]; k++) {
                check_lane(access, owner, lane, at[lane], place->reads[k], false, &answers[1 + k]);
            }
            if (is_recorded) add_visit(warp, watch, place, &added, lane);
        }
    }
}

void emu_async_observe_span(const emu_access *access, const emu_span *span) {
    uint32_t at[EMU_LANES];
    if (span->at + span->count * access->length > access->warp->worker->launch->shared_bytes) return;
    for (unsigned i = 0; i < span->count; i++) at[span->lane + i] = span->at + i * access->size;
    emu_async_observe(access, span->owner, at, emu_lane_range(span->lane, span->count));
}

void emu_async_record_copy(emu_warp *warp, const emu_deferred *copy) {
    emu_async_watch *watch = warp->block->async;
    visit added = visit_now(warp, copy->site, EMU_WRITE);
    watch->version++;
    uint32_t shift = watch->shift, reach = copy->places.size - 1U;
    EMU_EACH_OF (lane, copy->places.lanes) {
        for (uint32_t i = copy->places.at[lane] >> shift, last = (copy->places.at[lane] + reach) >> shift; i <= last;
             i++) {
            add_visit(warp, watch, &watch->cells[i], &added, lane);
        }
    }
}

bool emu_async_take_reads(emu_warp *warp) {
    uint32_t *reading = &warp->block->async->reading_warps, bit = *reading & UINT32_C(1) << warp->index;
    *reading &= ~bit;
    return bit;
}
