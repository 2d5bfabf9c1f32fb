#include "runtime/base/type.h"

const char *const gh_type_names[GH_TYPE_COUNT + 1] = {
    "i8",     "u8",     "i16",    "u16",    "i32",    "u32",    "i64", "u64", "f16", "bf16",
    "f8e4m3", "f8e5m2", "f8e8m0", "f6e2m3", "f6e3m2", "f4e2m1", "f32", "f64", "ptr", NULL,
};
