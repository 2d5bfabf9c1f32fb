#include "runtime/compile/stand_ins.h"

#include <stddef.h>

// Embedded from the folder stand_ins.
extern const char gh_stand_in_prelude[], gh_stand_in_stdint[], gh_stand_in_float[];

// NVRTC has assert built in, and looks at NDEBUG only before the unit starts.
#define ASSERT "#ifdef NDEBUG\n#undef assert\n#define assert(condition) ((void)0)\n#endif\n"
#define FROM_CCCL(name) \
    { name, "#include <cuda/std/" name ">\nnamespace std { using namespace ::cuda::std; }\n" }

// An empty one stands for what NVRTC or the prelude has already.
const gh_stand_in gh_stand_ins[] = {
    {GH_PRELUDE, gh_stand_in_prelude},
    {"assert.h", ASSERT},
    {"cassert", ASSERT},
    {"float.h", gh_stand_in_float},
    {"cfloat", "#include <float.h>\n"},
    {"stdint.h", gh_stand_in_stdint},
    {"cstdint", "#include <stdint.h>\n"},
    {"inttypes.h", "#include <stdint.h>\n"},
    {"cinttypes", "#include <stdint.h>\n"},
    {"cuda.h", "#define CUDA_VERSION CUDART_VERSION\n"},
    {"limits.h", ""},
    {"climits", ""},
    {"math.h", ""},
    {"cmath", ""},
    {"stdbool.h", ""},
    {"stddef.h", ""},
    {"cstddef", ""},
    {"stdio.h", ""},
    {"cstdio", ""},
    {"stdlib.h", ""},
    {"cstdlib", ""},
    {"string.h", ""},
    {"cstring", ""},
    FROM_CCCL("limits"),
    FROM_CCCL("type_traits"),
    FROM_CCCL("utility"),
    {NULL, NULL},
};
