// Checking a launch's shape against the device and the kernel.
#include "runtime/core/launch/launch_shape.h"

#include <inttypes.h>

enum { FIRST_ARCH_WITH_CLUSTERS = 90, MAX_CLUSTER = 16 };

static gh_status narrow(const char *what, const int64_t sizes[3], const uint32_t limits[3], uint32_t out[3]) {
    for (int axis = 0; axis < 3; axis++) {
        if (sizes[axis] < 1 || sizes[axis] > limits[axis]) {
            return gh_fail(GH_INVALID_LAUNCH, "the %s's size in %c is %" PRId64 ", but must be from 1 to %u", what,
                           "xyz"[axis], sizes[axis], limits[axis]);
        }
        out[axis] = (uint32_t)sizes[axis];
    }
    return NULL;
}

static const uint32_t *required_block(const gh_kernel *kernel) {
    const ptx_function *function = kernel->declared->function;
    if (function && function->required_threads[0]) return function->required_threads;
    return kernel->preset.block[0] ? kernel->preset.block : NULL;
}

// As in the toolkit's cuda_occupancy.h: a warp gets its registers in units, and a block is charged for as many warps in
// each partition of a multiprocessor as in the fullest.
static gh_status check_registers(uint32_t registers, uint32_t threads) {
    enum { WARP = 32, UNIT = 256, PARTITIONS = 4, REGISTERS_PER_BLOCK = 64 << 10 };
    if (!registers) return NULL;
    uint64_t warps = REGISTERS_PER_BLOCK / PARTITIONS / gh_round_up((uint64_t)registers * WARP, UNIT) * PARTITIONS;
    if (threads <= warps * WARP) return NULL;
    return gh_fail(GH_INVALID_LAUNCH,
                   "a block of %u threads with %u registers each does not fit a multiprocessor's %d registers; at most "
                   "%" PRIu64 " threads do. __launch_bounds__(%u) makes the compiler use fewer",
                   threads, registers, REGISTERS_PER_BLOCK, warps * WARP, threads);
}

static gh_status resolve_block(const gh_kernel *kernel, const gh_launch_shape *shape, uint32_t out[3]) {
    const gh_device_info *device = &kernel->module->device->info;
    const uint32_t *required = required_block(kernel);
    if (!shape->has_block && !required)
        return gh_fail(GH_INVALID_LAUNCH, "`block` is missing, and the kernel names no size");
    int64_t block[3];
    for (int axis = 0; axis < 3; axis++) block[axis] = shape->has_block ? shape->block[axis] : required[axis];
    GH_RETURN_IF_FAILED(narrow("block", block, device->max_block, out));
    if (required && memcmp(out, required, 3 * sizeof *out) != 0) {
        return gh_fail(GH_INVALID_LAUNCH, "the block is (%u,%u,%u), but the kernel requires (%u,%u,%u)", out[0], out[1],
                       out[2], required[0], required[1], required[2]);
    }
    uint32_t threads = out[0] * out[1] * out[2], limit = GH_MIN(device->max_threads, kernel->info.max_threads);
    if (threads <= limit) return check_registers(kernel->registers, threads);
    return gh_fail(GH_INVALID_LAUNCH, "a block of %u threads is over the %s limit of %u", threads,
                   limit < device->max_threads ? "kernel's" : "device's", limit);
}

// The emulator runs code for a newer architecture than its own, and then has that architecture's features.
static uint32_t arch_for(const gh_kernel *kernel) {
    const gh_device_info *device = &kernel->module->device->info;
    const ptx_module *tree = gh_program_code(kernel->module->program, kernel->declared->image)->tree;
    return GH_MAX((uint32_t)(10 * device->major + device->minor), tree ? tree->arch : 0);
}

static const uint32_t *required_cluster(const gh_kernel *kernel) {
    const ptx_function *function = kernel->declared->function;
    if (function && function->required_cluster[0]) return function->required_cluster;
    return kernel->preset.cluster[0] ? kernel->preset.cluster : NULL;
}

// Eight blocks are portable. The data-centre GPUs allow twice that, which the backend opts in to.
static gh_status check_cluster_size(const gh_kernel *kernel, const uint32_t cluster[3]) {
    const ptx_function *function = kernel->declared->function;
    uint32_t arch = arch_for(kernel), limit = arch < 110 ? MAX_CLUSTER : MAX_CLUSTER / 2;
    uint32_t blocks = cluster[0] * cluster[1] * cluster[2];
    if (blocks > 1 && arch < FIRST_ARCH_WITH_CLUSTERS)
        return gh_fail(GH_UNSUPPORTED, "clusters need sm_%d or later, and the device is sm_%u",
                       FIRST_ARCH_WITH_CLUSTERS, arch);
    bool is_own = function && function->max_cluster_rank && function->max_cluster_rank < limit;
    if (is_own) limit = function->max_cluster_rank;
    if (blocks <= limit) return NULL;
    return gh_fail(GH_INVALID_LAUNCH, "a cluster of %u blocks is over the %s limit of %u", blocks,
                   is_own ? "kernel's" : "device's", limit);
}

// Leaves zeros if nothing names a size.
static gh_status resolve_cluster(const gh_kernel *kernel, const gh_launch_shape *shape, uint32_t out[3]) {
    const ptx_function *function = kernel->declared->function;
    const uint32_t *required = required_cluster(kernel);
    if (!shape->has_cluster && !required) {
        if (!function || !function->explicit_cluster) return NULL;
        return gh_fail(GH_INVALID_LAUNCH,
                       "the kernel is marked .explicitcluster, but nothing gives the size of a cluster");
    }
    int64_t cluster[3];
    for (int axis = 0; axis < 3; axis++) cluster[axis] = shape->has_cluster ? shape->cluster[axis] : required[axis];
    GH_RETURN_IF_FAILED(narrow("cluster", cluster, (uint32_t[]){MAX_CLUSTER, MAX_CLUSTER, MAX_CLUSTER}, out));
    if (required && memcmp(out, required, 3 * sizeof *out) != 0) {
        return gh_fail(GH_INVALID_LAUNCH, "the cluster is (%u,%u,%u), but the kernel requires (%u,%u,%u)", out[0],
                       out[1], out[2], required[0], required[1], required[2]);
    }
    return check_cluster_size(kernel, out);
}

static gh_status resolve_grid(const gh_kernel *kernel, const gh_launch_shape *shape, gh_launch *out) {
    const uint32_t *limits = kernel->module->device->info.max_grid;
    const ptx_function *function = kernel->declared->function;
    GH_RETURN_IF_FAILED(narrow("grid", shape->grid, limits, out->grid));
    GH_RETURN_IF_FAILED(resolve_cluster(kernel, shape, out->cluster));
    // With that directive the backend takes a grid of clusters.
    if (!out->cluster[0] || (function && function->blocks_are_clusters)) return NULL;
    int64_t blocks[3];
    for (int axis = 0; axis < 3; axis++) {
        blocks[axis] = shape->grid[axis] * (kernel->preset.cluster[0] ? out->cluster[axis] : 1);
        if (blocks[axis] % out->cluster[axis] == 0) continue;
        return gh_fail(GH_INVALID_LAUNCH,
                       "the grid's size in %c is %" PRId64 ", which is no multiple of the cluster's %u", "xyz"[axis],
                       blocks[axis], out -> cluster[axis]);
    }
    return narrow("grid", blocks, limits, out->grid);
}

static gh_status resolve_shared(const gh_kernel *kernel, const gh_launch_shape *shape, uint32_t *out) {
    int64_t bytes = shape->has_shared ? shape->shared_bytes : kernel->preset.shared_bytes;
    uint32_t limit = kernel->module->device->info.max_shared_bytes, fixed = kernel->info.static_shared_bytes;
    if (bytes < 0 || bytes > (int64_t)limit - fixed) {
        return gh_fail(GH_INVALID_LAUNCH,
                       "%" PRId64 " bytes of dynamic shared memory, with %u of static, do not fit the device's %u",
                       bytes, fixed, limit);
    }
    *out = (uint32_t)bytes;
    return NULL;
}

gh_status gh_resolve_shape(const gh_kernel *kernel, const gh_launch_shape *shape, gh_launch *out) {
    out->cooperative = shape->cooperative || kernel->preset.cooperative;
    out->programmatic = shape->programmatic || kernel->preset.programmatic;
    gh_status status = resolve_grid(kernel, shape, out);
    if (!status) status = resolve_block(kernel, shape, out->block);
    if (!status) status = resolve_shared(kernel, shape, &out->shared_bytes);
    return gh_report_prefix(status, "cannot launch %s: ", kernel->name);
}
