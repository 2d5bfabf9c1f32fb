// Where in the program a call was made.
#pragma once

// The place of the call that returns to `return_address`, which is on this thread's stack. Interned; NULL if unknown.
const char *gh_host_lines(const void *return_address);
