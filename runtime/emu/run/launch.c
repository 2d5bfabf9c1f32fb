#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <time.h>

#include "runtime/base/interrupt.h"
#include "runtime/emu/access/one_way.h"
#include "runtime/emu/checks/dependency.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/footprint.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/shadow.h"
#include "runtime/emu/memory/copy.h"
#include "runtime/emu/run/launch.h"
#include "runtime/emu/run/worker.h"

enum { MAX_BATCH = 64, BATCHES_PER_THREAD = 16, GRID_WORKSPACE_BYTES = 8, ARENA_BYTES_KEPT = 16 << 20 };

static const double SECONDS_BEFORE_HELP = 200e-6, SECONDS_BEFORE_PROGRESS = 1, SECONDS_BETWEEN_PROGRESS = 0.25;

typedef struct helper {
    pthread_t thread;
    emu_worker *worker;
} helper;

// The calling thread's view of the launch. It starts alone, since most launches end before a thread could start.
typedef struct thread_pool {
    emu_launch *launch;
    GH_VEC(helper) helpers;
    bool wants_help, has_shown_progress;
    double started, next_progress;
} thread_pool;

static emu_worker *create_worker(emu_launch *launch, size_t number) {
    emu_worker *worker = emu_alloc_lanes(sizeof *worker);
    worker->launch = launch;
    worker->frames.program = launch->program;
    worker->arena = &launch->machine->arenas[number].arena;
    return worker;
}

static void destroy_worker(emu_worker *worker) {
    emu_leave_pages(worker);
    if (!worker->launch->history) gh_arena_reset(worker->arena, ARENA_BYTES_KEPT);
    emu_frame_pool_free(&worker->frames);
    GH_VEC_FREE(&worker->touched);
    free(worker->postponed);
    free(worker->workspace);
    free(worker);
}

static void *help(void *worker) {
    emu_worker_run(worker, NULL, NULL);
    return NULL;
}

static void start_helpers(thread_pool *pool) {
    emu_launch *launch = pool->launch;
    uint64_t claimed = GH_MIN(launch->next_position, launch->cluster_count);
    uint64_t wanted = GH_MIN((uint64_t)launch->machine->threads - 1, (launch->cluster_count - claimed) / launch->batch);
    GH_ASSERT(!launch->program->order_matters);
    sigset_t all, previous;
    sigfillset(&all);
    // Mapped host memory may be protected, for the core to see who touches it.
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGTRAP);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    pool->wants_help = false;
    launch->is_parallel = wanted > 0;
    while (pool->helpers.count < wanted) {
        helper added = {.worker = create_worker(launch, pool->helpers.count + 1)};
        if (pthread_create(&added.thread, NULL, help, added.worker)) {
            destroy_worker(added.worker);
            break;
        }
        GH_PUSH(&pool->helpers, added);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void show_progress(thread_pool *pool, uint64_t done) {
    const gh_launch_observer *observer = pool->launch->request->observer;
    if (observer && observer->progress) observer->progress(observer->context, done, pool->launch->block_count);
    pool->has_shown_progress = true;
}

static void tick(void *context) {
    thread_pool *pool = context;
    const emu_launch *launch = pool->launch;
    double elapsed = gh_now() - pool->started;
    if (pool->wants_help && elapsed > SECONDS_BEFORE_HELP) start_helpers(pool);
    if (elapsed < pool->next_progress) return;
    pool->next_progress = elapsed + SECONDS_BETWEEN_PROGRESS;
    uint64_t claimed = (launch->next_position - launch->batch) * launch->cluster_size;
    show_progress(pool, GH_MIN(claimed, launch->block_count - 1));
}

// The last blocks may be a helper's, and long.
static void join(thread_pool *pool, pthread_t thread) {
    for (;;) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec++;
        if (pthread_timedjoin_np(thread, NULL, &deadline) != ETIMEDOUT) return;
        show_progress(pool, pool->launch->block_count - 1);
    }
}

static void absorb(emu_worker *into, emu_worker *from) {
    emu_findings_merge(&into->findings, &from->findings);
    GH_EACH (page, &from->touched) GH_PUSH(&into->touched, *page);
}

static bool has_reductions(const emu_launch *launch) {
    unsigned uses = launch->untraced_uses;
    GH_EACH (root, &launch->program->pointers.roots) uses |= root->uses;
    return uses & EMU_REDUCES_THROUGH;
}

// A watcher that is told of each store must see it happen.
static bool may_use_helpers(const emu_launch *launch) {
    const emu_watcher *watcher = launch->machine->memory.watcher;
    if (launch->machine->threads == 1 || launch->program->order_matters) return false;
    if (watcher && watcher->stored && has_reductions(launch)) return false;
    return !launch->program->pointers.has_float_sums || emu_reduces_apart(launch);
}

static void run_workers(emu_launch *launch) {
    thread_pool pool = {.launch = launch,
                        .wants_help = may_use_helpers(launch),
                        .started = gh_now(),
                        .next_progress = SECONDS_BEFORE_PROGRESS};
    launch->logs_sums = pool.wants_help && has_reductions(launch);
    emu_worker *worker = create_worker(launch, 0);
    emu_worker_run(worker, tick, &pool);
    GH_EACH (other, &pool.helpers) {
        join(&pool, other->thread);
        absorb(worker, other->worker);
    }
    if (pool.has_shown_progress) show_progress(&pool, launch->block_count);
    emu_findings_report(&worker->findings, launch);
    if (launch->history) emu_dependency_keep_pages(worker);
    emu_footprint_report(worker);
    GH_EACH (other, &pool.helpers) destroy_worker(other->worker);
    GH_VEC_FREE(&pool.helpers);
    gh_map_clear(&launch->finished_logs, NULL);
    destroy_worker(worker);
}

static void copy_arguments(emu_launch *launch) {
    size_t size = launch->program->routines.items[0]->function->parameter_bytes;
    launch->arguments = emu_alloc_lanes(size);
    if (size) memcpy(launch->arguments, launch->request->arguments, size);
}

static uint64_t value_of(const emu_launch *launch, const emu_launch_value *wanted, uint32_t rank) {
    if (wanted->source == EMU_COMPACT_ADDRESS) return wanted->place + emu_cluster_address(rank, 0);
    if (wanted->source == EMU_BLOCK_SIZE) return launch->request->block[wanted->place];
    if (wanted->source == EMU_GRID_SIZE) return launch->request->grid[wanted->place];
    uint64_t value = 0, sign = ptx_type_is_signed(wanted->type) ? UINT64_C(1) << (wanted->operand.bits - 1) : 0;
    memcpy(&value, launch->arguments + wanted->place, ptx_type_size(wanted->type));
    return (value ^ sign) - sign;
}

static void set_constants(emu_launch *launch) {
    const emu_program *program = launch->program;
    launch->constant_bytes = program->constants.count + EMU_SLOT_BYTES;
    launch->constants = emu_alloc_lanes(launch->cluster_size * launch->constant_bytes);
    for (uint32_t rank = 0; rank < launch->cluster_size; rank++) {
        uint8_t *constants = launch->constants + rank * launch->constant_bytes;
        if (program->constants.count) memcpy(constants, program->constants.items, program->constants.count);
        GH_EACH (wanted, &program->launch_values) {
            uint64_t value = value_of(launch, wanted, rank);
            emu_operand operand = wanted->operand;
            for (unsigned lane = 0; lane < EMU_LANES; lane++)
                emu_set_lane(constants + operand.offset, operand, lane, value);
        }
    }
}

static void number_threads(emu_launch *launch) {
    const uint32_t *sizes = launch->request->block;
    uint32_t place[3] = {0};
    launch->thread_coordinates = emu_alloc_lanes(launch->warp_count * sizeof *launch->thread_coordinates);
    for (uint32_t thread = 0; thread < launch->thread_count; thread++) {
        for (int axis = 0; axis < 3; axis++)
            launch->thread_coordinates[thread / EMU_LANES][axis][thread % EMU_LANES] = place[axis];
        for (int axis = 0; axis < 3 && ++place[axis] == sizes[axis]; axis++) place[axis] = 0;
    }
}

static void lay_out_shared(emu_launch *launch) {
    const emu_variables *declared = &launch->program->shared;
    const gh_identity *dynamic = declared->items[EMU_DYNAMIC_SHARED].identity;
    uint32_t start = launch->program->shared_storage, size = launch->request->shared_bytes;
    gh_identity *identity = gh_identity_create(dynamic ? dynamic->name : "dynamic shared memory", GH_U8, size, NULL);
    launch->shared_bytes = start + (uint32_t)gh_round_up(size, EMU_MAX_ACCESS_BYTES);
    launch->shared_variables = gh_copy_bytes(declared->items, declared->count * sizeof *declared->items);
    launch->shared_variables[EMU_DYNAMIC_SHARED] =
        (emu_variable){identity, start, size, EMU_MAX_ACCESS_BYTES, declared->items[EMU_DYNAMIC_SHARED].address};
}

// The toolkit's grid barrier counts arrivals in memory that the driver provides.
static gh_status prepare_cooperation(emu_launch *launch) {
    static const uint8_t zeros[GRID_WORKSPACE_BYTES];
    if (launch->block_count > emu_resident_limit(launch)) {
        return gh_fail(GH_INVALID_LAUNCH, "a cooperative launch may have %" PRIu64 " blocks of this size, not %" PRIu64,
                       emu_resident_limit(launch), launch->block_count);
    }
    emu_memory *memory = &launch->machine->memory;
    gh_memory_request request = {.identity = gh_identity_create("grid barrier", GH_U32, sizeof zeros, NULL)};
    gh_status status = emu_allocate(memory, launch->program->image->device, &request, &launch->grid_workspace);
    gh_identity_release(request.identity);
    if (status) return status;
    gh_endpoint to = {.address = launch->grid_workspace->address}, from = {.host = (void *)zeros};
    return emu_copy(memory, to, from, sizeof zeros);
}

static gh_status shape_clusters(emu_launch *launch) {
    const gh_launch *request = launch->request;
    const uint32_t *sizes =
        request->cluster[0] ? request->cluster : launch->program->routines.items[0]->function->required_cluster;
    uint64_t size = 1;
    for (int axis = 0; axis < 3; axis++) {
        launch->cluster[axis] = GH_MAX(sizes[axis], 1);
        size *= launch->cluster[axis];
        if (size > EMU_MAX_CLUSTER_BLOCKS || request->grid[axis] % launch->cluster[axis]) {
            return gh_fail(GH_INVALID_LAUNCH, "a cluster has at most %d blocks, and its size divides the grid's",
                           EMU_MAX_CLUSTER_BLOCKS);
        }
    }
    launch->cluster_size = (uint32_t)size;
    launch->block_count = (uint64_t)request->grid[0] * request->grid[1] * request->grid[2];
    launch->cluster_count = launch->block_count / size;
    return NULL;
}

static gh_status prepare(emu_launch *launch) {
    const gh_launch *request = launch->request;
    if (launch->program->info.refusal) return gh_report_copy(launch->program->info.refusal);
    GH_RETURN_IF_FAILED(shape_clusters(launch));
    launch->checks = request->observer ? launch->machine->backend.checks : 0;
    launch->thread_count = request->block[0] * request->block[1] * request->block[2];
    launch->warp_count = (launch->thread_count + EMU_LANES - 1) / EMU_LANES;
    uint64_t batch = launch->cluster_count / BATCHES_PER_THREAD / (uint64_t)launch->machine->threads;
    launch->batch = GH_MIN(GH_MAX(batch, 1), MAX_BATCH);
    copy_arguments(launch);
    set_constants(launch);
    number_threads(launch);
    lay_out_shared(launch);
    return request->cooperative ? prepare_cooperation(launch) : NULL;
}

// A finding that ended the launch goes to the observer, and anything else to the caller.
static gh_status conclude(emu_launch *launch) {
    const gh_launch_observer *observer = launch->request->observer;
    gh_report *ending = launch->ending;
    if (launch->clock_overflowed && observer->warning) {
        observer->warning(observer->context, "the race check gave up part-way: a block synchronised too many times");
    }
    if (launch->forgot_readers && observer->warning) {
        observer->warning(
            observer->context,
            "the race check forgot some readers of shared memory: too many came between two __syncthreads");
    }
    if (launch->missed_readers) {
        observer->finding(observer->context,
                          gh_fail(GH_UNSUPPORTED,
                                  "the kernel writes bytes that it also reads, through an address that "
                                  "comes from no pointer to their buffer; races there cannot be checked"));
    }
    gh_kind kind = ending ? ending->kind : GH_KIND_COUNT;
    if (kind != GH_BARRIER_DIVERGENCE && kind != GH_BAD_WARP_MASK && kind != GH_INVALID_OPERATION) return ending;
    observer->finding(observer->context, ending);
    return NULL;
}

gh_status emu_launch_run(emu_machine *machine, const gh_queue *queue, const gh_launch *request) {
    emu_launch launch = {
        .machine = machine, .program = request->function, .request = request, .stop_position = UINT64_MAX};
    pthread_mutex_init(&launch.mutex, NULL);
    machine->launches++;
    gh_status status = prepare(&launch);
    if (!status) {
        emu_dependency_begin(&launch, queue);
        emu_race_begin_launch(&launch);
        emu_find_uses(&launch);
        run_workers(&launch);
        emu_forget_uses(&launch);
        if (launch.history) emu_dependency_end(&launch);
        status = conclude(&launch);
    }
    if (launch.grid_workspace) emu_release(&machine->memory, launch.grid_workspace);
    emu_order_end_launch(&launch);
    if (launch.shared_variables) gh_identity_release(launch.shared_variables[EMU_DYNAMIC_SHARED].identity);
    free(launch.shared_variables);
    free(launch.constants);
    free(launch.arguments);
    free(launch.thread_coordinates);
    pthread_mutex_destroy(&launch.mutex);
    return status;
}
