// Memory: where the bytes of arrays and buffers come from, and the redzones that guard a buffer.
//
// A buffer's memory is a front zone, the data, and a rear zone. Its life has four steps, of which all but the second
// run on the harness's own stream:
//
//   1. The data is poisoned and the zones are filled with a pattern. Other streams wait for that, but gain no order.
//   2. After each launch, a kernel checks and repairs the zones of the buffers that the launch could reach.
//   3. Once it is freed or unreachable, and no client's work uses it, it joins the device's pending frees.
//   4. Its zones are checked a last time, and then the backend gets the memory back.
//
// An array is plain host memory, which moves to pinned memory when a device first copies it. A program also has host
// memory that kernels reach (mapped.h), and holds all its memory by address (owned.h).
//
// Invariants:
// - A buffer is in `device->buffers` exactly while `holds_memory` is set: from step 1 until step 3.
// - A pending free holds a reference, so memory never goes while submitted work may touch it.
// - An allocator's statistics count a buffer once, from its allocation until it is freed or unreachable.
// - No check of zones makes the host wait. The results arrive with the stream's next batch.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Where checks of zones leave their results; see zones.c.
typedef struct gh_result_page gh_result_page;
