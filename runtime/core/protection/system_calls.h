// Wrappers for the calls by which a program hands memory to the kernel, or sets a handler for faults.
#pragma once

// Redirects those imports in the program and in every library that is loaded by now. Repeating it is cheap.
void gh_wrap_system_calls(void);
