// Misused barriers and masks, and blocks that can make no progress.
#include "runtime/emu/checks/sync.h"
#include "runtime/base/paths.h"
#include "runtime/base/rng.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/mbarrier_rules.h"
#include "runtime/emu/machine/stop.h"

enum { MAX_GROUPS_LISTED = 12, MAX_RANGES_LISTED = 4 };

// The threads of a block that wait at one instruction for one thing.
typedef struct group {
    emu_strand strand;
    emu_witness witness;
    uint32_t mask;
    emu_lanes threads[EMU_MAX_WARPS];
} group;

typedef GH_VEC(group) group_list;

static gh_report *word_divergence(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report =
        gh_fail(GH_BARRIER_DIVERGENCE, "the threads of a block must all reach the same barrier, but some wait here");
    bool is_one_line = finding->by.site == finding->other.site;
    report->other = gh_fail(GH_BARRIER_DIVERGENCE,
                            is_one_line ? "while others came to it by another way" : "while others wait here");
    emu_place_report(launch, finding->other, report->other);
    return report;
}

// The PTX manual leaves this undefined. But a barrier only counts warps, and real code relies on that, so the launch
// goes on unless one warp is split. A user who allows the finding then gets the kernel's results.
static bool report_divergence(emu_warp *warp, emu_lanes lanes, emu_witness here, emu_witness there) {
    const emu_launch *launch = warp->worker->launch;
    emu_finding finding = {.kind = GH_BARRIER_DIVERGENCE,
                           .by = here.site < there.site ? here : there,
                           .other = here.site < there.site ? there : here,
                           .count = 1,
                           .word = word_divergence};
    if (lanes != warp->live)
        return emu_stop(warp->block, emu_place_report(launch, finding.by, word_divergence(launch, &finding)));
    emu_findings_add(&warp->worker->findings, &finding);
    return true;
}

// A barrier in a function is another one at each call, as it would be if the function were inlined.
bool emu_sync_check_barrier(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_barrier *barrier) {
    uint64_t path = (uintptr_t)instruction;
    for (const emu_frame *frame = warp->frame; frame->call; frame = frame->caller)
        path = gh_scramble(path) + (uintptr_t)frame->call;
    if (path == barrier->aligned_path) return true;
    emu_witness here = emu_witness_in(warp, warp->frame, instruction, emu_first_lane(lanes));
    if (barrier->aligned_path) return report_divergence(warp, lanes, here, barrier->aligned);
    barrier->aligned_path = path;
    barrier->aligned = here;
    return true;
}

bool emu_sync_check_count(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                          const emu_barrier *barrier, uint32_t threads) {
    if (!barrier->threads || barrier->threads == threads) return true;
    return emu_stop_at(warp, instruction, emu_first_lane(lanes),
                       gh_fail(GH_BARRIER_DIVERGENCE, "these threads expect %u at a barrier, where others expect %u",
                               threads, barrier->threads));
}

bool emu_sync_check_masks(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, const uint32_t *masks) {
    const char *name = instruction->text->spelling->text;
    EMU_EACH_OF (lane, lanes) {
        if (masks[lane] >> lane & 1) continue;
        return emu_stop_at(
            warp, instruction, lane,
            gh_fail(GH_BAD_WARP_MASK, "lane %u executes %s, but is not in its mask 0x%08x", lane, name, masks[lane]));
    }
    for (emu_lanes left = lanes; left; left &= ~masks[emu_first_lane(left)]) {
        unsigned lane = emu_first_lane(left);
        EMU_EACH_OF (other, masks[lane] & lanes) {
            if (masks[other] == masks[lane]) continue;
            return emu_stop_at(warp, instruction, lane,
                               gh_fail(GH_BAD_WARP_MASK,
                                       "lane %u executes %s with the mask 0x%08x, but lane %u of that mask has 0x%08x",
                                       lane, name, masks[lane], other, masks[other]));
        }
    }
    return true;
}

bool emu_sync_check_whole_warp(emu_warp *warp, const emu_strand *strand) {
    gh_report *report =
        gh_fail(GH_BAD_WARP_MASK, "%s needs all 32 lanes of the warp, but only the lanes 0x%08x are left",
                strand->at->text->spelling->text, strand->lanes);
    return emu_stop(warp->block, emu_place_report(warp->worker->launch, emu_strand_witness(warp, strand), report));
}

static gh_report *word_absent(const emu_launch *launch, const emu_finding *finding) {
    uint32_t place[3];
    emu_split_index(finding->other.thread, launch->request->block, place);
    return gh_fail(GH_BARRIER_DIVERGENCE,
                   "%u of the block's %u threads exited without coming to this barrier, the first being (%u,%u,%u)",
                   finding->size, launch->thread_count, place[0], place[1], place[2]);
}

void emu_sync_note_absent(emu_block *block, const emu_barrier *barrier) {
    const emu_launch *launch = block->worker->launch;
    if (!(launch->checks & GH_CHECK_SYNC) || !barrier->held_warps) return;
    emu_finding finding = {.kind = GH_BARRIER_DIVERGENCE, .is_doubt = true, .count = 1, .word = word_absent};
    for (uint32_t i = launch->warp_count; i--;) {
        emu_lanes exited =
            emu_lane_range(0, GH_MIN(EMU_LANES, launch->thread_count - i * EMU_LANES)) & ~block->warps[i].live;
        finding.size += (uint32_t)__builtin_popcount(exited);
        if (exited) finding.other.thread = i * EMU_LANES + emu_first_lane(exited);
    }
    const emu_warp *waiting = &block->warps[emu_first_lane(barrier->held_warps)];
    finding.by = emu_strand_witness(waiting, waiting->strands);
    if (finding.size) emu_findings_add(&block->worker->findings, &finding);
}

static bool is_in_warp(const emu_strand *strand) {
    return strand->wait == EMU_AT_COLLECTIVE || strand->wait == EMU_AT_ALIGNED;
}

static void add_to_group(group_list *groups, const emu_warp *warp, const emu_strand *strand) {
    group added = {.strand = *strand, .witness = emu_strand_witness(warp, strand)};
    if (strand->wait == EMU_AT_COLLECTIVE) added.mask = emu_collective_masks(strand)[emu_first_lane(strand->lanes)];
    if (strand->wait == EMU_HELD) added.strand.wait = EMU_AT_BARRIER;
    GH_EACH (known, groups) {
        if (known->witness.site == added.witness.site && known->strand.wait == added.strand.wait &&
            known->strand.barrier == strand->barrier && known->mask == added.mask &&
            (!is_in_warp(strand) || known->strand.at == strand->at)) {
            known->threads[warp->index] |= strand->lanes;
            return;
        }
    }
    added.threads[warp->index] = strand->lanes;
    GH_PUSH(groups, added);
}

static group_list group_threads(const emu_block *block) {
    group_list groups = {0};
    EMU_EACH_OF (index, block->live_warps) {
        const emu_warp *warp = &block->warps[index];
        for (uint32_t i = 0; i < warp->strand_count; i++) add_to_group(&groups, warp, &warp->strands[i]);
    }
    return groups;
}

static bool has_thread(const group *g, uint32_t thread) {
    return thread < EMU_MAX_THREADS && g->threads[thread / EMU_LANES] >> thread % EMU_LANES & 1;
}

static bool is_one_thread(const group *g) {
    int count = 0;
    for (size_t i = 0; i < GH_COUNT(g->threads); i++) count += __builtin_popcount(g->threads[i]);
    return count == 1;
}

// Adds "threads 0-3, 32-35".
static void add_threads(gh_text *text, const group *g) {
    unsigned ranges = 0;
    gh_text_add(text, is_one_thread(g) ? "\nthread" : "\nthreads");
    for (uint32_t first = 0, last; first < EMU_MAX_THREADS; first = last + 1) {
        last = first;
        if (!has_thread(g, first)) continue;
        while (has_thread(g, last + 1)) last++;
        if (ranges++ == MAX_RANGES_LISTED) {
            gh_text_add(text, ", ...");
            return;
        }
        gh_text_printf(text, ranges == 1 ? " %u" : ", %u", first);
        if (last > first) gh_text_printf(text, "-%u", last);
    }
}

static void add_wait(gh_text *text, const emu_block *block, const group *g) {
    const emu_barrier *barrier = &block->barriers[g->strand.barrier];
    bool runs = g->strand.wait <= EMU_YIELDED;
    gh_text_printf(text, " %s%s", runs ? "run" : "wait", is_one_thread(g) ? "s" : "");
    if (runs) return;
    if (g->strand.wait == EMU_AT_COLLECTIVE) {
        gh_text_printf(text, " in %s for the lanes 0x%08x", g->strand.at->text->spelling->text, g->mask);
    } else if (g->strand.wait == EMU_AT_ALIGNED) {
        gh_text_printf(text, " in %s for the whole warp", g->strand.at->text->spelling->text);
    } else if (barrier->threads) {
        gh_text_printf(text, " at barrier %u for %u threads", g->strand.barrier, barrier->threads);
    } else {
        gh_text_printf(text, " at barrier %u for the whole block", g->strand.barrier);
    }
}

static void add_groups(gh_report *report, const emu_block *block, const group_list *groups) {
    gh_text text = {0};
    for (size_t i = 0; i < GH_MIN(groups->count, MAX_GROUPS_LISTED); i++) {
        const ptx_site *site = &block->worker->launch->program->sites.items[groups->items[i].witness.site];
        add_threads(&text, &groups->items[i]);
        add_wait(&text, block, &groups->items[i]);
        gh_text_printf(&text, ", at %s:%d", gh_path_for_display(site->file), site->line);
    }
    if (groups->count > MAX_GROUPS_LISTED)
        gh_text_printf(&text, "\nand %zu more groups", groups->count - MAX_GROUPS_LISTED);
    gh_report_append(report, "%s", text.data);
    gh_text_free(&text);
}

void emu_sync_report_stuck(emu_block *block) {
    const emu_launch *launch = block->worker->launch;
    group_list groups = group_threads(block);
    const group *blamed = groups.items;
    GH_EACH (g, &groups) {
        if (is_in_warp(&g->strand) && !is_in_warp(&blamed->strand)) blamed = g;
    }
    gh_report *report = is_in_warp(&blamed->strand)
                            ? gh_fail(GH_BAD_WARP_MASK, "lanes wait for others of their warp that will never come")
                            : gh_fail(GH_BARRIER_DIVERGENCE, "no thread of the block can go on");
    if (!(launch->checks & GH_CHECK_SYNC)) report->kind = GH_DEADLOCK;
    add_groups(report, block, &groups);
    emu_stop(block, emu_place_report(launch, blamed->witness, report));
    GH_VEC_FREE(&groups);
}

void emu_sync_list_threads(const emu_block *block, gh_report *report) {
    group_list groups = group_threads(block);
    add_groups(report, block, &groups);
    GH_VEC_FREE(&groups);
}

void emu_sync_report_endless(emu_cluster *cluster) {
    gh_report *report = NULL;
    emu_block *block = NULL;
    for (uint32_t rank = 0; rank < cluster->size && !report; rank++) {
        if (!cluster->blocks[rank]->live_warps) continue;
        report = emu_mbarrier_explain_stall(cluster->blocks[rank], GH_DEADLOCK);
        if (report || !block) block = cluster->blocks[rank];
    }
    GH_ASSERT(block);
    if (report) {
        gh_report_prefix(report, "the kernel will never end: ");
    } else {
        report = gh_fail(GH_DEADLOCK,
                         "the kernel will never end: its threads repeat the same steps, and none changes memory");
        emu_place_report(block->worker->launch, emu_block_witness(block), report);
    }
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        const emu_block *listed = cluster->blocks[rank];
        if (cluster->size > 1)
            gh_report_append(
                report, listed->live_warps ? "\nin the block of rank %u:" : "\nthe block of rank %u has exited", rank);
        if (listed->live_warps) emu_sync_list_threads(listed, report);
    }
    emu_stop(block, report);
}
