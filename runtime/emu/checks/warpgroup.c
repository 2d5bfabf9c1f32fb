#include "runtime/emu/checks/warpgroup.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/stop.h"

enum { WARPGROUPS = EMU_MAX_WARPS / EMU_WARPGROUP_WARPS };

typedef struct product {
    const emu_instruction *instruction;
    uint64_t a, b;
    emu_witness by;
} product;

typedef struct warpgroup {
    GH_VEC(product) products; // since the four were last level
    size_t executed[EMU_WARPGROUP_WARPS];
    bool has_lost_threads;
    emu_witness exit;
} warpgroup;

static bool stop(emu_warp *warp, emu_witness here, emu_witness there, const char *instead) {
    const emu_launch *launch = warp->worker->launch;
    gh_report *report = gh_fail(GH_BARRIER_DIVERGENCE, "the four warps of a warpgroup must all execute this wgmma");
    report->other = emu_place_report(launch, there, gh_fail(GH_BARRIER_DIVERGENCE, "but one %s instead", instead));
    return emu_stop(warp->block, emu_place_report(launch, here, report));
}

static void end_threads(void *state, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    warpgroup *group = (warpgroup *)state + warp->index / EMU_WARPGROUP_WARPS;
    size_t executed = group->executed[warp->index % EMU_WARPGROUP_WARPS];
    group->has_lost_threads = true;
    group->exit = emu_witness_in(warp, warp->frame, instruction, emu_first_lane(lanes));
    if (executed < group->products.count) stop(warp, group->products.items[executed].by, group->exit, "exits here");
}

static void release(void *state) {
    for (warpgroup *group = state; group < (warpgroup *)state + WARPGROUPS; group++) free(group->products.items);
}

static const emu_extension extension = {
    .size = WARPGROUPS * sizeof(warpgroup), .end_threads = end_threads, .release = release};

static gh_report *word_descriptors(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report =
        gh_fail(GH_INVALID_OPERATION, "the warps of a warpgroup must give a wgmma the same descriptors");
    report->other = emu_place_report(launch, finding->other, gh_fail(GH_INVALID_OPERATION, "this warp's differ"));
    return report;
}

static bool check_all_present(emu_warp *warp, const warpgroup *group, emu_witness here) {
    uint32_t first = warp->index - warp->index % EMU_WARPGROUP_WARPS;
    if (group->has_lost_threads) return stop(warp, here, group->exit, "exits here");
    if ((warp->block->live_warps >> first & 0xF) == 0xF) return true;
    gh_report *report =
        gh_fail(GH_BARRIER_DIVERGENCE, "a wgmma needs all of the warps %u to %u, but %s", first, first + 3,
                first + 4 > warp->worker->launch->warp_count ? "the block has fewer" : "one has exited");
    return emu_stop(warp->block, emu_place_report(warp->worker->launch, here, report));
}

bool emu_warpgroup_check(emu_warp *warp, const emu_instruction *instruction, uint64_t a, uint64_t b) {
    if (!(warp->checks & GH_CHECK_SYNC)) return true;
    warpgroup *group = (warpgroup *)emu_state_of(warp->block, &extension) + warp->index / EMU_WARPGROUP_WARPS;
    product own = {instruction, a, b, emu_witness_in(warp, warp->frame, instruction, 0)};
    size_t number = group->executed[warp->index % EMU_WARPGROUP_WARPS]++;
    if (number == group->products.count) {
        GH_PUSH(&group->products, own);
        return check_all_present(warp, group, own.by);
    }
    const product *first = &group->products.items[number];
    bool leads = first->by.site != own.by.site ? own.by.site < first->by.site : own.by.thread < first->by.thread;
    emu_witness here = leads ? own.by : first->by, there = leads ? first->by : own.by;
    if (first->instruction != instruction) return stop(warp, here, there, "executes this one");
    if (first->a != a || first->b != b) {
        emu_finding finding = {
            .kind = GH_INVALID_OPERATION, .by = here, .count = 1, .word = word_descriptors, .other = there};
        emu_findings_add(&warp->worker->findings, &finding);
    }
    for (size_t i = 0; i < EMU_WARPGROUP_WARPS; i++)
        if (group->executed[i] != group->products.count) return true;
    group->products.count = 0;
    memset(group->executed, 0, sizeof group->executed);
    return true;
}
