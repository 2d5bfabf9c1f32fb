// Misused barriers and masks, and blocks that can make no progress. A function that checks returns false if it ended
// the launch.
#pragma once

#include "runtime/emu/checks/checks.h"

// For lanes that have come to an aligned barrier of the whole block.
bool emu_sync_check_barrier(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_barrier *barrier);
bool emu_sync_check_count(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                          const emu_barrier *barrier, uint32_t threads);
bool emu_sync_check_masks(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, const uint32_t *masks);
// In strict mode, for a barrier that completes without threads that have exited. It does not end the launch.
void emu_sync_note_absent(emu_block *block, const emu_barrier *barrier);
bool emu_sync_check_whole_warp(emu_warp *warp, const emu_strand *strand);
// Adds a line to the message for each group of the block's threads, with what it is doing.
void emu_sync_list_threads(const emu_block *block, gh_report *report);
// Ends the launch, since no thread of the block can run.
void emu_sync_report_stuck(emu_block *block);
// Ends the launch, since the cluster will repeat itself for ever.
void emu_sync_report_endless(emu_cluster *cluster);
