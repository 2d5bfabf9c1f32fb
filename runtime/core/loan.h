// Loans: a client's tensors in host memory serve as the buffers of one launch on the emulator, with no copy.
//
// Tensors that overlap share one storage, so that the checks see their aliasing, and each is a slice of that with its
// own name and bounds. Between loans the core keeps no record of what is defined. Instead the client fills new memory
// with gh_loan_poison, and a word that still holds that pattern is undefined, whoever may have written the others.
// What a kernel has left undefined gets that pattern as the loan ends.
//
// Invariants:
// - The client leaves the memory alone during a loan.
// - Tables of pointers hold device addresses during a loan, and host addresses before and after.
#pragma once

#include "runtime/core/launch.h"

typedef struct gh_loan gh_loan;

// What the client's autotuner does with a tensor on a GPU, where nothing undoes a trial.
typedef enum gh_tuner_action {
    GH_TUNER_RESETS,           // it puts it back between candidates, or it may
    GH_TUNER_IGNORES,          // each candidate gets what the one before it left
    GH_TUNER_ZEROES_UNWRITTEN, // nothing else had written it, and a call that does not tune leaves it so
} gh_tuner_action;

// The extent of a tensor: from its lowest element to its highest.
typedef struct gh_host_tensor {
    void *data;
    uint64_t count;
    gh_type type;
    const char *name;
    bool is_argument; // any other is lent only if a pointer leads to it
    bool is_read_only;
    gh_tuner_action tuner; // in a trial
} gh_host_tensor;

typedef struct gh_loan_request {
    const gh_host_tensor *tensors; // they must outlast the loan
    size_t tensor_count;
    // The kernel turns integers into pointers, or pointers into integers. Tensors of bytes or of 64-bit integers then
    // count as tables, in which any aligned word that points into a tensor is a pointer. So are `words`, which are
    // changed in place and not changed back.
    bool has_pointers;
    uint64_t *words;
    size_t word_count;
} gh_loan_request;

// Makes host memory undefined for later loans. It starts at a multiple of 4.
void gh_loan_poison(void *data, size_t bytes);
// Whether it has at least two bytes, and all are still as gh_loan_poison left them.
bool gh_loan_is_poison(const void *data, size_t bytes);

// Fails with GH_UNSUPPORTED unless the device is the emulator with its bounds check.
GH_MUST_USE gh_status gh_loan_begin(gh_device *device, const gh_loan_request *request, gh_loan **out);
// The buffer of tensor number `index`, which is an argument. It holds no reference.
gh_view gh_loan_buffer(const gh_loan *loan, size_t index);
// Launches on the default stream, and waits; once in a loan. The loan's end undoes a trial, whatever its outcome.
// A trial raises a doubt where that hides what a GPU would do.
GH_MUST_USE gh_status gh_loan_launch(gh_loan *loan, gh_kernel *kernel, const gh_launch_shape *shape,
                                     const gh_argument *arguments, size_t count, bool is_trial);
// No other reference to its buffers may be left.
void gh_loan_end(gh_loan *loan);
