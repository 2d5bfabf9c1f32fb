// What the stand-in's C tests share.
#pragma once

#include "runtime/base/files.h"
#include "spec/standin/cudart/standin.h"
#include "spec/unit/unit.h"

enum { SEEDS = 8 };

// The small kernels that scripts/gpu-check also runs on a GPU.
static inline const char *probes_ptx(void) {
    static gh_text text;
    if (!text.data) assert_ok(gh_file_read("spec/driver/probes.ptx", SIZE_MAX, &text));
    return text.data;
}
