// Integer additions that a host thread gathers for itself, so that counters which every block adds to do not bounce
// between processors. It takes only words that two blocks have added to already: any other access to those is a race
// that will be reported, so no correct kernel can see the delay. After such an access the additions are checked again.
#pragma once

#include "runtime/emu/access/access.h"

// Returns whether it has taken over a 32-bit addition whose result is not used.
bool emu_sum_cache_add(emu_access *access);
// Brings memory up to date, and frees the worker's cache.
void emu_sum_cache_finish(emu_worker *worker);
