// Counts the seconds of a wait that cannot report its own progress, such as a compiler's run.
#pragma once

// Calls `show` with 0 at once, and from another thread as each second passes. Waits may overlap: they count as one.
void gh_ticker_start(void (*show)(int seconds));
// After the last overlapping wait has stopped, `show` gets -1 and is not called again.
void gh_ticker_stop(void);
