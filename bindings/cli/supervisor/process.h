// The supervisor's signals, which it takes from a descriptor and never in a handler.
#pragma once

// Waits until `descriptor` can be read and returns 0, or until a caught signal arrives and returns its number.
int gh_wait_for_input(int descriptor);
