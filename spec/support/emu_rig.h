// The emulator driven through runtime/backend.h alone, for its tests and its benchmark. Any failure ends the program.
#pragma once

#include <stdio.h>

#include "runtime/compile/program.h"
#include "runtime/emu/machine/machine.h"

typedef struct rig {
    bool keeps_doubts; // among the findings
    gh_backend *backend;
    gh_queue *queue;
    gh_program *program;
    gh_image *image;
    uint64_t seed;
    GH_VEC(gh_report *) findings;
    GH_VEC(gh_touch) touches; // they own their bits
} rig;

typedef struct rig_shape {
    uint32_t grid[2], block[2], shared_bytes; // a size of 0 is 1
} rig_shape;

static inline void rig_require(gh_status status) {
    if (!status) return;
    (void)fprintf(stderr, "%s: %s\n", gh_kind_name(status->kind), status->message);
    exit(1);
}

static inline rig rig_open(unsigned checks, int threads) {
    rig r = {0};
    rig_require(gh_emu_open(&(gh_emu_options){.checks = checks, .threads = threads, .arch = 80}, &r.backend));
    rig_require(r.backend->calls->create_queue(r.backend, 0, &r.queue));
    return r;
}

static inline void rig_unload(rig *r) {
    if (!r->image) return;
    rig_require(r->backend->calls->unload(r->backend, r->image));
    if (r->program) gh_program_release(r->program);
    r->image = NULL;
}

// `source` is a path, or PTX.
static inline void rig_load(rig *r, const char *source) {
    gh_compile_options options = {.arch = 80};
    rig_unload(r);
    rig_require(strchr(source, '\n') ? gh_program_from_text("test.ptx", source, strlen(source), &options, &r->program)
                                     : gh_program_open(source, &options, &r->program));
    rig_require(r->backend->calls->load(r->backend, 0, gh_program_code(r->program, 0), &r->image));
}

static inline void rig_forget(rig *r) {
    GH_EACH (finding, &r->findings) gh_report_free(*finding);
    GH_EACH (touch, &r->touches) free((void *)touch->bits);
    GH_VEC_FREE(&r->findings);
    GH_VEC_FREE(&r->touches);
}

static inline void rig_close(rig *r) {
    rig_forget(r);
    rig_unload(r);
    rig_require(r->backend->calls->destroy_queue(r->backend, r->queue));
    r->backend->calls->close(r->backend);
    gh_program_forget_all();
}

static inline void rig_write(rig *r, uint64_t address, const void *bytes, size_t size) {
    rig_require(r->backend->calls->copy(r->backend, r->queue, (gh_endpoint){.address = address},
                                        (gh_endpoint){.host = (void *)bytes}, size));
}

// `marks` may be NULL.
static inline void rig_read(rig *r, void *bytes, gh_marks *marks, uint64_t address, size_t size) {
    rig_require(r->backend->calls->copy(r->backend, r->queue, (gh_endpoint){.host = bytes, .marks = marks},
                                        (gh_endpoint){.address = address}, size));
}

// A buffer without zones. It is undefined if `bytes` is NULL.
static inline gh_memory rig_put(rig *r, const char *name, const void *bytes, uint64_t size) {
    gh_memory_request request = {.identity = gh_identity_create(name, GH_U8, size, NULL)};
    gh_memory memory;
    rig_require(r->backend->calls->allocate(r->backend, 0, &request, &memory));
    gh_identity_release(request.identity);
    rig_require(r->backend->calls->poison(r->backend, r->queue, memory.address, size));
    if (bytes) rig_write(r, memory.address, bytes, size);
    return memory;
}

static inline void rig_free(rig *r, gh_memory memory) {
    rig_require(r->backend->calls->release(r->backend, 0, memory));
}

static inline void rig_note_finding(void *context, gh_report *report) { GH_PUSH(&((rig *)context)->findings, report); }

static inline void rig_note_touch(void *context, const gh_touch *touch) {
    gh_touch copy = *touch;
    if (touch->bits) copy.bits = gh_copy_bytes(touch->bits, (touch->end - touch->begin + 7) / 8);
    GH_PUSH(&((rig *)context)->touches, copy);
}

// `values` has one for each parameter. The findings and touches replace those of the last launch.
static inline gh_status rig_launch(rig *r, const char *kernel, rig_shape shape, const uint64_t *values) {
    gh_function_info info;
    uint8_t arguments[256];
    rig_forget(r);
    rig_require(r->backend->calls->find_function(r->backend, r->image, kernel, &info));
    for (size_t i = 0; i < info.parameter_count; i++)
        memcpy(arguments + info.parameters[i].offset, &values[i], info.parameters[i].size);
    gh_launch_observer observer = {.context = r,
                                   .finding = rig_note_finding,
                                   .doubt = r->keeps_doubts ? rig_note_finding : NULL,
                                   .touched = rig_note_touch};
    gh_launch launch = {.function = info.function,
                        .grid = {GH_MAX(shape.grid[0], 1), GH_MAX(shape.grid[1], 1), 1},
                        .block = {GH_MAX(shape.block[0], 1), GH_MAX(shape.block[1], 1), 1},
                        .shared_bytes = shape.shared_bytes,
                        .arguments = arguments,
                        .seed = r->seed,
                        .observer = &observer};
    return r->backend->calls->launch(r->backend, r->queue, &launch);
}
