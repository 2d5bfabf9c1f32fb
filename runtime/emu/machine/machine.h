// The state of a running launch: its workers, which are host threads, their blocks, and those blocks' warps.
//
// Blocks start and are recycled in clusters, which have one block unless the launch says otherwise.
//
// A warp's lanes move in strands, which are groups at the same instruction of the same frame. One strand runs and the
// others are parked. The warp always takes up the ready strand that is furthest behind, so divergent lanes reconverge
// as early as they can. A frame (frame.h) is one call of a routine, with its registers and local memory.
//
// Invariants:
// - A strand has at least one lane. Its lanes are live, and in no other strand.
// - A frame lasts while any lane is in it, or in a frame that it called.
// - Only a worker's own thread touches it and its blocks. What they share in the launch is atomic or under its mutex.
#pragma once

#include "runtime/emu/machine/check_state.h"
#include "runtime/emu/machine/frame.h"

typedef struct emu_block emu_block;
typedef struct emu_cluster emu_cluster;
typedef struct emu_worker emu_worker;
typedef struct emu_launch emu_launch;

typedef enum emu_wait {
    EMU_READY,
    EMU_YIELDED,       // ready, once the warp's other strands have had a turn
    EMU_AT_COLLECTIVE, // for the other lanes of its mask
    EMU_AT_ALIGNED,    // for the rest of its warp, at this very instruction
    EMU_AT_BARRIER,    // for the rest of its warp, at any barrier of that number
    EMU_HELD,          // its warp has arrived at the barrier, and waits for others
} emu_wait;

typedef struct emu_strand {
    const emu_instruction *at;
    emu_frame *frame;
    emu_lanes lanes;
    uint16_t wait, barrier;
} emu_strand;

enum { EMU_BARRIERS = 16, EMU_POLLS_REMEMBERED = 4, EMU_POLLS_BEFORE_YIELD = 2 };

struct emu_warp {
    emu_frame *frame; // the running strand's
    emu_lanes running, live;
    emu_block *block;
    emu_worker *worker;
    unsigned checks;
    gh_vector_level level;
    bool takes_shortcuts;
    uint32_t index;
    int32_t budget; // loop turns and calls left before others get a turn
    uint32_t pauses;
    bool is_resting; // its turn is over, though a strand is ready
    uint32_t repeated_polls;
    emu_lanes released;                         // the lanes that have made a release
    uint32_t turns_given;                       // before the next one
    emu_lanes cluster_arrivals, cluster_passes; // at barrier.cluster: in this phase, and in one that has completed
    uint64_t polls[EMU_POLLS_REMEMBERED];
    emu_warp_order order;
    struct emu_copies *copies;        // those that cp.async has started; NULL until it has
    struct emu_copy_sources *sources; // where they read; it holds only for the block's `copying_warps`
    uint32_t strand_count;
    emu_strand strands[EMU_LANES];
};

typedef struct emu_barrier {
    uint32_t arrivals;     // warps
    uint32_t threads;      // as many as it expects; 0 for all
    uint32_t held_warps;   // a bit for each
    emu_witness aligned;   // the first to come to an aligned barrier for the whole block,
    uint64_t aligned_path; // and by which calls; 0 if none has come
    bool reduces;
    bool has_arrive_only;  // some lanes arrived without waiting,
    emu_knowledge arrived; // having done this
} emu_barrier;

// An extension's state in a block; see extension.h.
typedef struct emu_attachment {
    const struct emu_extension *extension;
    void *state;
} emu_attachment;

struct emu_cluster {
    uint32_t size, live_blocks;
    emu_block *blocks[EMU_MAX_CLUSTER_BLOCKS]; // by rank
    emu_phases barrier;
    gh_map releases;             // by address: what has been released there to the cluster
    struct emu_issuers *issuers; // of asynchronous operations; NULL until there is one
};

struct emu_block {
    emu_worker *worker;
    emu_cluster *cluster;
    uint64_t index;    // its cluster's number in the grid, times the cluster's size, plus its rank
    uint64_t position; // its cluster's, in the launch's order
    uint32_t rank;
    bool is_compact;  // the program's, close at hand
    emu_witness exit; // the latest thread to exit
    uint32_t coordinates[3];
    uint32_t live_warps, runnable_warps; // a bit for each
    uint8_t warp_order[EMU_MAX_WARPS];
    bool paused;                   // a warp has used up its budget,
    bool spinning;                 // or keeps reading the same value from the same place
    uint32_t turns_given;          // before releases
    uint64_t time;                 // for %clock and %globaltimer
    const emu_variable *variables; // the launch's, close at hand
    size_t variable_count;
    uint8_t *shared;
    emu_mark *shared_marks;
    uint32_t *defined_bytes; // by shared variable: at least so many of its first bytes are defined
    emu_block_order order;
    emu_shared_watch watch;
    struct emu_async_watch *async; // NULL unless the kernel has asynchronous operations and races are checked
    GH_VEC(emu_attachment) attachments;
    struct emu_mbarrier_record *latest_mbarrier; // the head of a list of those below
    gh_map mbarriers;                            // by address: what checks/mbarrier_rules.c knows of each
    bool has_async_checks;                       // it has `async` or `copying_warps`, or its launch a predecessor
    uint32_t copying_warps;                      // a bit for each that has made a cp.async
    uint32_t used_barriers;                      // a bit for each
    emu_barrier barriers[EMU_BARRIERS];
    emu_warp warps[];
};

struct emu_worker {
    _Alignas(64) uint64_t scratch[EMU_MAX_OPERANDS][EMU_LANES];
    emu_launch *launch;
    emu_frame_pool frames;
    struct emu_sum_cache *sum_cache; // NULL until it is needed
    struct emu_workspace *workspace; // for the tensor cores; NULL until it is needed
    struct emu_sum_log *sum_log;     // its batch's reductions that wait for their turn; may be NULL
    uint64_t start, next, end;       // the positions that it has claimed, which are a batch
    uint64_t changes;                // counts what might end another thread's wait
    uint64_t strand_runs;            // counts the times that a strand has been taken up
    uint32_t turns_given;            // before releases
    bool has_polled;
    bool wants_more_blocks; // a warp is about to release again, so other blocks should run first
    bool stopped;
    emu_findings findings;
    emu_mark_cache mark_cache;
    emu_lookup lookups[64];
    emu_flag_group flag_group; // the latest that it has polled,
    uintptr_t known_flags;     // and a bit for each word there that is known to be a flag
    gh_arena *arena;
    emu_extras extras;        // of global memory
    emu_postponed *postponed; // EMU_MAX_POSTPONED of them; NULL until they are needed
    GH_VEC(emu_touched_page) touched;
    emu_reach reaches[16];      // by window
    GH_VEC(emu_page *) entered; // see access/one_way.h
    _Atomic uint64_t *all_seen;
    uint64_t **counts; // coverage's, by routine; NULL at the start of each launch
};

// A host thread's arena lasts from one launch to the next. Each has cache lines of its own.
typedef struct emu_thread_arena {
    _Alignas(64) gh_arena arena;
} emu_thread_arena;

// What the launches of one backend share.
typedef struct emu_machine {
    gh_backend backend;
    emu_memory memory;
    int threads, arch;
    char arch_suffix;
    gh_vector_level level;
    bool takes_shortcuts; // tests turn this off, to compare the fast paths with the general one
    uint64_t launches;
    emu_thread_arena *arenas;
    struct emu_past_launch *histories; // a list, with one for each queue; see checks/dependency.h
    gh_report *fault;
} emu_machine;

struct emu_launch {
    emu_machine *machine;
    const emu_program *program;
    const gh_launch *request;
    uint8_t *arguments;
    unsigned checks;
    uint64_t block_count, cluster_count;
    uint32_t cluster[3], cluster_size;            // in blocks
    uint32_t thread_count, warp_count;            // of a block
    uint32_t (*thread_coordinates)[3][EMU_LANES]; // by warp
    emu_variable *shared_variables;               // the program's, with the size of the dynamic one
    uint8_t *constants;                           // a copy for each rank,
    size_t constant_bytes;                        // of this size
    uint32_t shared_bytes;
    emu_allocation *grid_workspace; // only in a cooperative launch
    emu_record_layout records;
    gh_map releases;                           // by address: what has been released there to the whole device
    struct emu_past_launch *history;           // where its shadows will be kept; may be NULL
    const struct emu_past_launch *predecessor; // the launch that it overlaps, or NULL
    gh_map triggers;                           // for its history, under `mutex`
    gh_map flags;                              // the words that threads poll, under `mutex`
    uint16_t *spare_bits;                      // see checks/duplicates.h; made under `mutex` when first needed
    bool is_parallel;                          // so pages must be locked
    atomic_bool clock_overflowed, forgot_readers;
    bool missed_readers;    // it has written bytes that it took for read-only
    unsigned untraced_uses; // what it may do with any buffer; see pointers.h
    bool logs_sums;         // see access/sums.h
    uint64_t batch;         // how many clusters a worker claims at a time
    pthread_mutex_t mutex;
    gh_report *ending;              // the fault or finding that ends it,
    _Atomic uint64_t stop_position; // and the position of the block that had it
    _Alignas(64) _Atomic uint64_t next_position;
    _Atomic uint64_t due_position, logged_chunks;
    gh_map finished_logs; // by the position of their batch, under `mutex`
};

// Those of an H100, a B200 and an RTX 5090; otherwise an A100's.
static inline uint32_t emu_multiprocessors(const emu_machine *machine) {
    return machine->arch == 90 ? 132 : machine->arch == 100 ? 148 : machine->arch == 120 ? 170 : 108;
}

static inline emu_machine *emu_machine_of(gh_backend *backend) { return (emu_machine *)backend; }

// The block of the cluster whose memory a shared address lies in; NULL if there is none.
static inline emu_block *emu_owner_of(emu_block *block, uint32_t address) {
    if (!block->is_compact) return block;
    return emu_rank_of(address) < block->cluster->size ? block->cluster->blocks[emu_rank_of(address)] : NULL;
}

static inline bool emu_is_in_cluster(const emu_block *block, uint64_t index) {
    return index - (block->index - block->rank) < block->cluster->size;
}

// Merges with a strand that differs only in its lanes.
static inline void emu_park(emu_warp *warp, emu_strand strand) {
    GH_ASSERT(strand.lanes && !(strand.lanes & ~warp->live) && !(strand.lanes & ~strand.frame->lanes));
    for (emu_strand *other = warp->strands; other < warp->strands + warp->strand_count; other++) {
        if (other->at == strand.at && other->frame == strand.frame && other->wait == strand.wait &&
            other->barrier == strand.barrier) {
            other->lanes |= strand.lanes;
            return;
        }
    }
    GH_ASSERT(warp->strand_count < EMU_LANES);
    warp->strands[warp->strand_count++] = strand;
}

// Parks the running lanes that the guard kept from executing `instruction`, after it.
static inline void emu_park_rest(emu_warp *warp, const emu_instruction *instruction, emu_lanes executed) {
    emu_lanes rest = warp->running & ~executed;
    if (rest) emu_park(warp, (emu_strand){instruction + 1, warp->frame, rest, EMU_READY, 0});
}

// Parks all running lanes, the given ones to wait at the instruction. Returns false, for an action to pass on.
static inline bool emu_wait_at(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_wait wait,
                               unsigned barrier) {
    emu_park(warp, (emu_strand){instruction, warp->frame, lanes, (uint16_t)wait, (uint16_t)barrier});
    emu_park_rest(warp, instruction, lanes);
    return false;
}

// Lets a waiting strand go on to the next instruction.
static inline void emu_wake(emu_warp *warp, emu_strand *strand) {
    strand->at++;
    strand->wait = EMU_READY;
    strand->barrier = 0;
    warp->block->runnable_warps |= UINT32_C(1) << warp->index;
}

static inline uint32_t emu_user_site(const emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction) {
    if (!frame->user_site || !warp->worker->launch->program->sites.items[instruction->site].is_library) {
        return instruction->site;
    }
    return *frame->user_site;
}

static inline emu_witness emu_witness_in(const emu_warp *warp, const emu_frame *frame,
                                         const emu_instruction *instruction, unsigned lane) {
    return (emu_witness){warp->block->index, warp->index * EMU_LANES + lane, emu_user_site(warp, frame, instruction)};
}

static inline emu_witness emu_strand_witness(const emu_warp *warp, const emu_strand *strand) {
    return emu_witness_in(warp, strand->frame, strand->at, emu_first_lane(strand->lanes));
}

// The masks of a strand that waits at a collective instruction, which are its last operand.
static inline const uint32_t *emu_collective_masks(const emu_strand *strand) {
    return emu_lanes_of(strand->frame, strand->at->operands[strand->at->operand_count - 1]);
}
