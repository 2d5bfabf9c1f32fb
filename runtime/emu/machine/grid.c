#include "runtime/emu/machine/grid.h"
#include "runtime/base/rng.h"

enum { SHUFFLED_CLUSTERS = 64 }; // a GPU starts blocks roughly in order, and some kernels count on that

uint64_t emu_cluster_at(const emu_launch *launch, uint64_t position) {
    uint64_t first = position - position % SHUFFLED_CLUSTERS, random = gh_scramble(launch->request->seed + ~first);
    return first + emu_rotated(random, (uint32_t)(position - first),
                               (uint32_t)GH_MIN(SHUFFLED_CLUSTERS, launch->cluster_count - first));
}

bool emu_claim_position(emu_worker *worker, uint64_t *out) {
    emu_launch *launch = worker->launch;
    if (worker->next == worker->end) {
        worker->next = atomic_fetch_add(&launch->next_position, launch->batch);
        worker->start = worker->next = GH_MIN(worker->next, launch->cluster_count);
        worker->end = GH_MIN(worker->next + launch->batch, launch->cluster_count);
    }
    if (worker->next == worker->end || worker->next > launch->stop_position) return false;
    *out = worker->next++;
    return true;
}
