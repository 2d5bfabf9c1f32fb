// Libraries, and their kernels and variables. A library belongs to no device, and has variables on each.
#include <stdio.h>

#include "runtime/compile/assembler.h"
#include "spec/standin/cudart/internal.h"

struct library {
    object object;
    ptx_module *module;
    gh_code code;
    gh_image *images[DEVICES];
    GH_VEC(struct kernel *) kernels;
    GH_VEC(region *) variables;
    // Under lazy loading, a bad library fails as late as when a kernel is loaded. Only then is the caller's log
    // written.
    cudaError_t error;
    gh_text log;
    const enum cudaJitOption *options;
    void **values;
    unsigned option_count;
    const char *report; // of the compiler, or NULL
};

static gh_image *image_on(struct library *self, int device) {
    gh_backend *emulator = standin.emulator;
    if (!self->images[device]) must(emulator->calls->load(emulator, device, &self->code, &self->images[device]));
    return self->images[device];
}

gh_function_info kernel_on(const struct kernel *self, int device) {
    gh_backend *emulator = standin.emulator;
    gh_function_info info;
    must(emulator->calls->find_function(emulator, image_on(self->library, device), self->source->name, &info));
    return info;
}

static void destroy_library(void *item) {
    struct library *self = item;
    for (int device = 0; device < DEVICES; device++) {
        if (self->images[device]) must(standin.emulator->calls->unload(standin.emulator, self->images[device]));
    }
    ptx_free(self->module);
    gh_text_free(&self->log);
    GH_VEC_FREE(&self->kernels);
    GH_VEC_FREE(&self->variables);
}

static void unload(struct library *self) {
    GH_EACH (each, &self->kernels) object_destroy(&(*each)->object);
    GH_EACH (each, &self->variables) region_destroy(*each);
    object_destroy(&self->object);
}

// The order of a library's kernels is not documented, so it is the reverse of the source's.
static void list_kernels(struct library *self) {
    for (size_t i = self->module->function_count; i-- > 0;) {
        const ptx_function *function = self->module->functions[i];
        if (!function->is_kernel || !function->is_defined) continue;
        struct kernel *added = object_create(KERNEL, sizeof *added, NULL);
        added->object.is_excused = true;
        added->library = self;
        added->source = function;
        GH_PUSH(&self->kernels, added);
    }
}

static cudaError_t compile(struct library *self, const void *code) {
    cudaError_t error = read_code(code, &self->module, &self->log);
    if (!self->module) return error;
    self->code = (gh_code){.name = "library", .ptx = self->module->text, .tree = self->module};
    list_kernels(self);
    return error;
}

static void **value_of(const struct library *self, enum cudaJitOption option) {
    for (unsigned i = 0; i < self->option_count; i++) {
        if (self->options[i] == option) return &self->values[i];
    }
    return NULL;
}

// The size is read and then overwritten with the number of bytes used.
static cudaError_t report_error(const struct library *self) {
    void **buffer = value_of(self, cudaJitErrorLogBuffer), **size = value_of(self, cudaJitErrorLogBufferSizeBytes);
    REQUIRE(!buffer == !size, "a log needs both a buffer and a size");
    if (buffer && *size && self->error) {
        snprintf(*buffer, (uintptr_t)*size, "%s", self->log.data ? self->log.data : "");
        *size = (void *)strlen(*buffer);
    }
    return self->error;
}

// Those of a cubin are not known.
int registers_of(const struct kernel *self) {
    enum { TYPICAL = 24 };
    const gh_verdict verdict = {GH_ACCEPTED, (char *)self->library->report};
    uint32_t registers = verdict.text ? gh_registers_of(&verdict, self->source->name) : 0;
    return registers ? (int)registers : TYPICAL;
}

int ptx_arch_of(const struct kernel *self) { return (int)self->library->module->arch; }

cudaError_t load_kernel(const struct kernel *self) { return report_error(self->library); }

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code, enum cudaJitOption *jitOptions,
                                void **jitOptionsValues, unsigned numJitOptions,
                                GH_UNUSED enum cudaLibraryOption *libraryOptions, GH_UNUSED void **libraryOptionValues,
                                unsigned numLibraryOptions) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorMemoryAllocation));
    if (standin.settings.machine == STANDIN_NO_LIBRARIES) return cudaErrorCallRequiresNewerDriver;
    REQUIRE(code && !numLibraryOptions, "the stand-in needs code, and takes no library options");
    struct library *self = object_create(LIBRARY, sizeof *self, destroy_library);
    self->options = jitOptions;
    self->values = jitOptionsValues;
    self->option_count = numJitOptions;
    self->error = compile(self, code);
    if (!self->error) self->report = compiler_report(self->module);
    cudaError_t error = standin.loads_eagerly ? report_error(self) : cudaSuccess;
    if (error) unload(self);
    if (!error) *library = self->object.handle;
    perhaps_synchronize();
    return error;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
    RETURN_IF_ERROR(excuse_if_failed(object_if_alive(library), enter(__func__, cudaErrorUnknown)));
    struct library *self = object_of(LIBRARY, library);
    if (standin.fault) return synchronize_device();
    unload(self);
    perhaps_synchronize();
    return cudaSuccess;
}

static cudaError_t enter_library(const char *call, cudaLibrary_t handle, struct library **out) {
    RETURN_IF_ERROR(enter(call, cudaErrorUnknown));
    *out = object_of(LIBRARY, handle);
    return (*out)->kernels.count && draw(2) ? cudaSuccess : report_error(*out);
}

cudaError_t cudaLibraryGetKernelCount(unsigned *count, cudaLibrary_t lib) {
    struct library *self;
    RETURN_IF_ERROR(enter_library(__func__, lib, &self));
    *count = (unsigned)self->kernels.count;
    return cudaSuccess;
}

cudaError_t cudaLibraryEnumerateKernels(cudaKernel_t *kernels, unsigned numKernels, cudaLibrary_t lib) {
    struct library *self;
    RETURN_IF_ERROR(enter_library(__func__, lib, &self));
    if (!kernels || !numKernels) return cudaErrorInvalidValue;
    for (size_t i = 0; i < GH_MIN(numKernels, self->kernels.count); i++) {
        kernels[i] = self->kernels.items[i]->object.handle;
    }
    return cudaSuccess;
}

static void register_variable(struct library *self, uint64_t address, uint64_t bytes) {
    if (!bytes || region_at(address)) return;
    region *added = region_create(VARIABLE, address, bytes, current_device, NULL);
    added->object.is_excused = true;
    GH_PUSH(&self->variables, added);
}

// Each of the two calls knows only its own kind of variable.
static cudaError_t find_variable(struct library *self, const char *name, bool is_managed, void **address,
                                 size_t *bytes) {
    REQUIRE(address || bytes, "both results are NULL");
    const ptx_variable *variable = ptx_find_variable(self->module, name);
    if (!variable || variable->is_managed != is_managed) return cudaErrorSymbolNotFound;
    gh_backend *emulator = standin.emulator;
    gh_identity *identity = gh_identity_create(name, GH_U8, 0, NULL);
    uint64_t start;
    gh_status status = emulator->calls->find_variable(emulator, image_on(self, current_device), name, identity, &start);
    gh_identity_release(identity);
    if (status) return gh_report_free(status), cudaErrorSymbolNotFound;
    register_variable(self, start, variable->size);
    if (address) *address = (void *)(uintptr_t)start;
    if (bytes) *bytes = variable->size;
    return cudaSuccess;
}

cudaError_t cudaLibraryGetGlobal(void **dptr, size_t *bytes, cudaLibrary_t library, const char *name) {
    struct library *self;
    RETURN_IF_ERROR(enter_library(__func__, library, &self));
    return find_variable(self, name, false, dptr, bytes);
}

cudaError_t cudaLibraryGetManaged(void **dptr, size_t *bytes, cudaLibrary_t library, const char *name) {
    struct library *self;
    RETURN_IF_ERROR(enter_library(__func__, library, &self));
    return find_variable(self, name, true, dptr, bytes);
}
