// What the Python package calls, through ctypes. gpuharness/_native.py repeats these declarations.
//
// A client is an emulator and the kernels that it has loaded. One thread uses it at a time. No call returns a failure:
// failures, findings and warnings gather as news, which Python takes as JSON.
#pragma once

#include <jansson.h>

#include "runtime/base/map.h"
#include "runtime/core/checks.h"
#include "runtime/coverage.h"
#include "runtime/triton/descriptor.h"

typedef struct gh_python_options {
    const char *arch;    // "sm_90a"
    const char *capture; // a folder, or NULL
    const char *counts;  // a folder for runtime/coverage.h, or NULL
    bool is_strict;
} gh_python_options;

typedef struct gh_python_client {
    gh_runtime *runtime; // NULL if it could not be opened
    gh_map kernels;      // by the path of the .json in Triton's cache
    size_t kernel_count;
    json_t *reports, *messages;
    char *taken; // the latest news
} gh_python_client;

typedef struct gh_python_tensor {
    void *data;
    uint64_t count;
    const char *type, *name;
    bool is_read_only;
    int tuner; // a gh_tuner_action
} gh_python_tensor;

typedef enum gh_python_kind {
    GH_PYTHON_INTEGER,
    GH_PYTHON_REAL,
    GH_PYTHON_TENSOR,
    GH_PYTHON_DESCRIPTOR
} gh_python_kind;

typedef struct gh_python_argument {
    gh_python_kind kind;
    const char *type; // of a number
    int64_t integer;  // or the number of the tensor
    double real;
    // Of a descriptor.
    uint32_t rank;
    const uint64_t *shape, *strides;
    bool pads_with_nan, rounds_to_tf32;
} gh_python_argument;

typedef struct gh_python_request {
    const char *kernel;         // the path of its .json
    const char *where, *config; // for reports; `config` may be NULL
    int64_t grid[3];
    const gh_python_argument *arguments;
    size_t argument_count;
    const gh_python_tensor *tensors; // those that `arguments` name; then those that pointers may lead to
    size_t tensor_count;
    bool has_pointers, is_trial; // see runtime/core/loan.h
} gh_python_request;

// Never NULL. If its news has a report, it can only be closed.
gh_python_client *gh_python_open(const gh_python_options *options);
void gh_python_close(gh_python_client *client);
// Starts the schedules afresh, and lets each warning be shown again.
void gh_python_begin_test(gh_python_client *client, uint64_t seed);
// Loads the kernel if need be, runs it on the tensors where they lie, and waits.
void gh_python_launch(gh_python_client *client, const gh_python_request *request);
// Hands over `{reports, messages}`. It lasts until the next such call.
const char *gh_python_take_news(gh_python_client *client);
// The device's description, which lasts as long as news does.
const char *gh_python_describe(gh_python_client *client);
// Writes the counts in a folder as LCOV. Their summary becomes a message.
void gh_python_write_coverage(gh_python_client *client, const char *folder, const gh_idle_line *idle, size_t idle_count,
                              const char *path);
// The class of a kind of report: "error", "finding" or "fault". NULL if there is no such kind.
const char *gh_python_class_of(const char *kind);
// Raises or lowers the process's stop flag, from any thread.
void gh_python_interrupt(bool is_wanted);
void gh_python_poison(void *data, size_t bytes);
bool gh_python_is_poison(const void *data, size_t bytes);

// Within the library. The first takes the report, and ignores NULL.
void gh_client_add_report(gh_python_client *client, gh_report *report);
void gh_client_add_message(void *client, const char *message);
void gh_client_unload_kernels(gh_python_client *client);
