// Running a cluster's blocks: they and their warps take turns, in an order that the seed decides.
#pragma once

#include "runtime/emu/run/run.h"

emu_cluster *emu_cluster_create(emu_worker *worker);
void emu_cluster_destroy(emu_cluster *cluster);
void emu_cluster_start(emu_cluster *cluster, uint64_t position);
// The block that goes at that turn of a round, counted from 0.
emu_block *emu_cluster_turn(const emu_cluster *cluster, uint32_t turn);
// Runs until the block ends, or pauses to let others run.
void emu_block_run(emu_block *block);
// Changes if anything but memory does.
uint64_t emu_cluster_hash(const emu_cluster *cluster);
