// The backend's calls, as they are once a tool is in use. Until then nothing here runs.
#include "runtime/emu/tools/tools.h"

#include "runtime/coverage.h"
#include "runtime/emu/tools/coverage/counting.h"
#include "runtime/emu/tools/debug/session.h"

typedef struct tooled_image {
    ptx_source_map *source;
    emu_module_counts counts; // all zeros without coverage
    emu_probed **counted;     // by the kernel's index; the image owns their programs
    emu_probed **debugged;    // the same, but these own theirs
} tooled_image;

typedef struct tools {
    gh_backend_calls calls;
    const gh_backend_calls *plain;
    char *coverage_folder;
    gh_debugger *debugger;
    gh_map images;
} tools;

static tools *tools_of(const gh_backend *backend) { return (tools *)backend->calls; }

static tooled_image *find_image(const tools *self, const gh_image *image) {
    return gh_map_get(&self->images, (const void *)&image, sizeof(const void *));
}

static tooled_image *require_image(tools *self, const gh_image *image) {
    tooled_image *tooled = find_image(self, image);
    if (tooled) return tooled;
    tooled = GH_NEW(tooled_image);
    tooled->source = ptx_source_map_create(image->module);
    tooled->counted = gh_alloc(image->module->function_count, sizeof *tooled->counted);
    tooled->debugged = gh_alloc(image->module->function_count, sizeof *tooled->debugged);
    gh_map_set(&self->images, (const void *)&image, sizeof(const void *), tooled);
    return tooled;
}

static void free_probed(emu_probed *probed) {
    if (probed) emu_counting_free(probed->counting);
    free(probed);
}

static gh_status unload(gh_backend *backend, gh_image *image) {
    tools *self = tools_of(backend);
    tooled_image *tooled = find_image(self, image);
    size_t functions = image->module->function_count;
    gh_map_remove(&self->images, (const void *)&image, sizeof(const void *));
    gh_status status = self->plain->unload(backend, image);
    if (!tooled) return status;
    for (size_t i = 0; i < functions; i++) {
        if (tooled->debugged[i]) emu_program_free(tooled->debugged[i]->program);
        free_probed(tooled->debugged[i]);
        free_probed(tooled->counted[i]);
    }
    emu_counts_close(&tooled->counts);
    ptx_source_map_free(tooled->source);
    free(tooled->counted);
    free(tooled->debugged);
    free(tooled);
    return status;
}

static gh_status load(gh_backend *backend, int device, const gh_code *code, gh_image **out) {
    tools *self = tools_of(backend);
    GH_RETURN_IF_FAILED(self->plain->load(backend, device, code, out));
    if (!self->coverage_folder || code->tree->is_library) return NULL;
    tooled_image *tooled = require_image(self, *out);
    gh_status status = emu_counts_open(self->coverage_folder, code->tree, tooled->source, &tooled->counts);
    return status ? gh_first_failure(status, unload(backend, *out)) : NULL;
}

static emu_probed *build(const tooled_image *tooled, gh_image *image, const ptx_function *kernel, emu_tool tool) {
    emu_probed *probed = GH_NEW(emu_probed);
    *probed = (emu_probed){.tool = tool, .source = tooled->source};
    if (tooled->counts.mapping) probed->counting = emu_counting_create(&tooled->counts);
    emu_build_probed(probed, image, kernel);
    return probed;
}

// With coverage, the program with counters is the only one.
static gh_status find_function(gh_backend *backend, gh_image *image, const char *symbol, gh_function_info *out) {
    const tools *self = tools_of(backend);
    const tooled_image *tooled = find_image(self, image);
    const ptx_function *kernel = tooled && tooled->counts.mapping ? ptx_find_function(image->module, symbol) : NULL;
    if (kernel && kernel->is_kernel && kernel->is_defined && !image->programs[kernel->index]) {
        tooled->counted[kernel->index] =
            build(tooled, image, kernel, (emu_tool){.instrument = emu_add_counters, .only_counts = true});
        image->programs[kernel->index] = tooled->counted[kernel->index]->program;
    }
    return self->plain->find_function(backend, image, symbol, out);
}

static void add_stops_and_counters(emu_routine *routine) {
    emu_add_stops(routine);
    if (emu_being_built()->counting) emu_add_counters(routine);
}

// NULL unless the debugger may stop this launch.
static emu_probed *find_debugged(tools *self, const gh_launch *request) {
    const gh_debug_plan *plan = self->debugger ? self->debugger->plan : NULL;
    if (!plan || !request->observer || !(plan->points.count || plan->stops_at_findings)) return NULL;
    gh_image *image = request->function->image;
    const tooled_image *tooled = require_image(self, image);
    if (!emu_needs_debugging(self->debugger, request, tooled->source)) return NULL;
    const ptx_function *kernel = request->function->routines.items[0]->function;
    emu_probed **slot = &tooled->debugged[kernel->index];
    if (!*slot)
        *slot = build(
            tooled, image, kernel,
            (emu_tool){.instrument = add_stops_and_counters, .ending = emu_stop_at_ending, .keeps_registers = true});
    return *slot;
}

static gh_status launch(gh_backend *backend, gh_queue *queue, const gh_launch *request) {
    tools *self = tools_of(backend);
    emu_probed *debugged = find_debugged(self, request);
    const emu_probed *probed = debugged ? debugged : (const emu_probed *)request->function->tool;
    // A launch that was run again, to explain a result, does not count.
    if (probed && probed->counting) emu_counting_flush(probed->counting, NULL);
    gh_status status = debugged
                           ? emu_debug_launch(self->debugger, debugged, backend, queue, request, self->plain->launch)
                           : self->plain->launch(backend, queue, request);
    if (probed && probed->counting) emu_counting_flush(probed->counting, probed->program);
    return status;
}

static void close_backend(gh_backend *backend) {
    tools *self = tools_of(backend);
    self->plain->close(backend);
    free(self->coverage_folder);
    free(self);
}

static tools *install(gh_backend *backend) {
    if (backend->calls->close == close_backend) return tools_of(backend);
    tools *self = GH_NEW(tools);
    *self = (tools){.calls = *backend->calls, .plain = backend->calls};
    self->calls.close = close_backend;
    self->calls.load = load;
    self->calls.unload = unload;
    self->calls.find_function = find_function;
    self->calls.launch = launch;
    backend->calls = &self->calls;
    return self;
}

void gh_coverage_start(gh_backend *emulator, const char *folder) {
    install(emulator)->coverage_folder = gh_copy_string(folder);
}

void emu_set_debugger(gh_backend *backend, gh_debugger *debugger) { install(backend)->debugger = debugger; }
