// The socket between a supervisor and a worker. A frame is a type and a payload, each led by its size, as
// string.pack("=s1s4") writes them.
#pragma once

#include "runtime/base/text.h"

// False if the other side has gone. Safe in a signal handler; threads must take turns.
bool gh_channel_send(int channel, const char *type, const void *payload, size_t size);

// Waits for a frame, and says whether one has begun to arrive; false if the other side has gone.
bool gh_channel_wait(int channel);

// Waits for a frame and adds its payload to `out`; false if the other side has gone.
bool gh_channel_receive(int channel, gh_text *out);
