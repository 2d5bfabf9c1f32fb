// What else may lie on a page that a tripwire shares.
#pragma once

#include "runtime/core/protection/tripwire.h"

// False if the page holds a stack, where no signal could be delivered, or a stream's buffer, which the C library hands
// to the kernel unseen.
bool gh_may_protect_shared_page(gh_extent page);
// Safe in a signal handler.
bool gh_has_several_threads(void);
// Remembers the calling thread's stack, for other threads to ask about.
void gh_note_stack(void);
