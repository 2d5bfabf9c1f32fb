// What a kernel and its callees do with its parameters and the module's variables, found by following values through
// registers, local memory and calls. A bit says that some path may do so, not that every launch does.
#pragma once

#include "runtime/ptx/ptx.h"

enum {
    PTX_READS = 1,
    PTX_WRITES = 2,
    PTX_UPDATES = 4, // atomically
    PTX_ACCESSES = PTX_READS | PTX_WRITES | PTX_UPDATES,
    // The value goes where it cannot be followed, such as into global memory or an external function. If it is a
    // pointer, the other bits may be incomplete.
    PTX_ESCAPES = 8,
};

// The use of one 64-bit value.
typedef struct ptx_use {
    // It is certainly the base of an address. A size or stride never is; nor is either of two values whose sum is an
    // address, if nothing tells them apart: both then carry the access bits, together with PTX_ESCAPES.
    bool is_address;
    uint8_t direct;   // what happens to the memory that it points to
    uint8_t indirect; // what happens through pointers loaded from that memory, at any depth
    bool is_compared; // with what may be another pointer, or subtracted from it
} ptx_use;

typedef struct ptx_usage ptx_usage;

// Takes time in proportion to the code that `kernel` reaches. The result does not refer to the module.
ptx_usage *ptx_usage_of(const ptx_module *module, const ptx_function *kernel);
void ptx_usage_free(ptx_usage *usage);

// The use of the 8 bytes at `offset` of parameter number `parameter`; all zeros for what is not an aligned 8 bytes.
ptx_use ptx_parameter_use(const ptx_usage *usage, size_t parameter, uint64_t offset);
// The use of the address of a variable in global or constant memory.
ptx_use ptx_variable_use(const ptx_usage *usage, const ptx_variable *variable);
