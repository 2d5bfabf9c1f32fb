// An allocator's memory and statistics.
#pragma once

#include "runtime/core/memory/memory.h"

// Takes the buffer out of its allocator's statistics, once.
void gh_allocator_discount(gh_storage *storage);
// Gives the storage its memory and its zones' pattern. If there is no room, it reclaims what it can and tries again.
GH_MUST_USE gh_status gh_allocator_acquire(gh_allocator *allocator, gh_storage *storage);
// Adds the buffer to the allocator's statistics.
void gh_allocator_count(gh_allocator *allocator, gh_storage *storage);
