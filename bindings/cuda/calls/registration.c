// The calls that nvcc's code makes as a program or library is loaded and unloaded.
//
// Each translation unit, or each device link of -rdc code, registers a fatbin and then its kernels and variables, by
// the addresses that stand for them on the host. Nothing is read until a call first needs one of them on a device.
//
// Invariants:
// - Records are never freed, since a program may keep a handle, and make calls, after its code is unregistered.
// - `names` guards the table and is held only briefly. `loading` guards what is loaded; it is taken before the core's.
#include "bindings/cuda/calls/registration.h"

#include "bindings/cuda/engine/session.h"

#include <dlfcn.h>
#include <fatbinary_section.h>
#include <pthread.h>
#include <unistd.h>

#include "bindings/cuda/calls/memory.h"
#include "runtime/base/map.h"
#include "runtime/base/paths.h"
#include "runtime/compile/fatbin.h"

typedef struct unit unit;

typedef struct entity {
    unit *unit;
    const char *symbol;
    bool is_kernel;
    void **managed;                     // where the host keeps a managed variable's address
    struct entity *next;                // a later one at the same address, as of a template that two units use
    GH_VEC(gh_loaded_kernel *) kernels; // by device
} entity;

struct unit {
    const __fatBinC_Wrapper_t *wrapper;
    const char *name; // NULL for that of the object that holds the wrapper
    _Atomic bool is_gone;
    _Atomic pid_t loader; // the process that has loaded it, or 0
    bool has_managed;
    GH_VEC(entity *) entities;
    GH_VEC(gh_module *) modules; // by device
};

static pthread_mutex_t names = PTHREAD_MUTEX_INITIALIZER, loading = PTHREAD_MUTEX_INITIALIZER;
static gh_map by_address;      // a host address, or a kernel's handle, to its first entity
static GH_VEC(unit *) touched; // the units that have ever been loaded

static void **register_fatbin(void *wrapper) {
    unit *self = GH_NEW(unit);
    self->wrapper = wrapper;
    return (void **)self;
}
GH_CUDA_PLAIN(0, __cudaRegisterFatBinary, register_fatbin);

static void end_registration(GH_UNUSED void **handle) {}
GH_CUDA_PLAIN(0, __cudaRegisterFatBinaryEnd, end_registration);

static void add_address(const void *address, entity *self) {
    entity *last = gh_map_get(&by_address, (const void *)&address, sizeof address);
    if (!last) gh_map_set(&by_address, (const void *)&address, sizeof address, self);
    while (last && last->next) last = last->next;
    if (last) last->next = self;
}

static void add_entity(void **handle, const void *address, entity fields) {
    entity *self = gh_copy_bytes(&fields, sizeof fields);
    self->unit = (unit *)handle;
    self->symbol = gh_copy_string(fields.symbol);
    self->unit->has_managed |= self->managed != NULL;
    GH_PUSH(&self->unit->entities, self);
    pthread_mutex_lock(&names);
    add_address(address, self);
    if (self->is_kernel) add_address(self, self);
    pthread_mutex_unlock(&names);
}

// The caller passes more arguments to these three, which say nothing that the code itself does not.
static void register_function(void **handle, const char *address, GH_UNUSED char *unused, const char *symbol) {
    add_entity(handle, address, (entity){.symbol = symbol, .is_kernel = true});
    gh_host_note_kernel(address);
}
GH_CUDA_PLAIN(0, __cudaRegisterFunction, register_function);

static void register_variable(void **handle, const char *address, GH_UNUSED char *unused, const char *symbol) {
    add_entity(handle, address, (entity){.symbol = symbol});
}
GH_CUDA_PLAIN(0, __cudaRegisterVar, register_variable);

static void register_managed(void **handle, void **pointer, GH_UNUSED char *unused, const char *symbol) {
    add_entity(handle, (const void *)pointer, (entity){.symbol = symbol, .managed = pointer});
}
GH_CUDA_PLAIN(0, __cudaRegisterManagedVar, register_managed);

void gh_register_own_kernels(const char *name, const void *fatbin, const char *const *symbols, size_t count) {
    __fatBinC_Wrapper_t wrapper = {.magic = FATBINC_MAGIC, .version = FATBINC_VERSION, .data = fatbin};
    void **handle = register_fatbin(gh_copy_bytes(&wrapper, sizeof wrapper));
    ((unit *)handle)->name = name;
    for (size_t i = 0; i < count; i++)
        add_entity(handle, (const void *)&symbols[i], (entity){.symbol = symbols[i], .is_kernel = true});
}

// The first that is still registered, or else the last; NULL if there has been none.
static entity *entity_at(const void *address) {
    pthread_mutex_lock(&names);
    entity *found = gh_map_get(&by_address, (const void *)&address, sizeof address);
    while (found && found->unit->is_gone && found->next) found = found->next;
    pthread_mutex_unlock(&names);
    return found;
}

static void unload(unit *self, size_t device) {
    if (device >= self->modules.count) return;
    GH_EACH (each, &self->entities) {
        if (device >= (*each)->kernels.count) continue;
        free((*each)->kernels.items[device]);
        (*each)->kernels.items[device] = NULL;
    }
    gh_module_release(self->modules.items[device]);
    self->modules.items[device] = NULL;
}

static void unload_everywhere(unit *self) {
    for (size_t device = 0; device < self->modules.count; device++) unload(self, device);
}

static const char *owner_of(const __fatBinC_Wrapper_t *wrapper) {
    Dl_info object;
    return dladdr(wrapper, &object) ? gh_path_for_display(object.dli_fname) : "the program";
}

// The caller frees its `units`.
static gh_registered_code code_of(const __fatBinC_Wrapper_t *wrapper) {
    GH_VEC(gh_bytes) units = {0};
    void *const *linked = wrapper->version == FATBINC_LINK_VERSION ? (void *const *)wrapper->filename_or_fatbins : NULL;
    for (; linked && *linked; linked++) GH_PUSH(&units, gh_fatbin_at(*linked));
    return (gh_registered_code){.name = owner_of(wrapper),
                                .fatbin = gh_fatbin_at(wrapper->data),
                                .units = units.items,
                                .unit_count = units.count};
}

static void unregister_fatbin(void **handle) {
    unit *self = (unit *)handle;
    self->is_gone = true;
    gh_host_lines_forget();
    if (!self->loader && self->wrapper->magic == FATBINC_MAGIC && gh_session_is_covered()) {
        gh_registered_code code = code_of(self->wrapper);
        gh_session_cover_unused(&code);
        free((void *)code.units);
    }
    // A forked child must leave its parent's runtime alone. A destructor may yet read a managed variable.
    if (self->loader != getpid() || self->has_managed) return;
    pthread_mutex_lock(&loading);
    unload_everywhere(self);
    pthread_mutex_unlock(&loading);
}
GH_CUDA_PLAIN(0, __cudaUnregisterFatBinary, unregister_fatbin);

static gh_status load_code(gh_call *call, const unit *self, gh_module **out) {
    const __fatBinC_Wrapper_t *wrapper = self->wrapper;
    if (wrapper->magic != FATBINC_MAGIC)
        return gh_call_unsupported(call, "%s has registered its code in an unknown form", owner_of(wrapper));
    gh_registered_code code = code_of(wrapper);
    if (self->name) code.name = self->name;
    code.is_library = self->name;
    gh_status status = gh_module_from_registered(call->device, &code, out);
    free((void *)code.units);
    if (status && status->kind == GH_UNSUPPORTED) call->code = cudaErrorNoKernelImageForDevice;
    return status;
}

static gh_status publish_managed(const unit *self, gh_module *module) {
    GH_EACH (each, &self->entities) {
        if (!(*each)->managed) continue;
        gh_view view;
        GH_RETURN_IF_FAILED(gh_module_variable(module, (*each)->symbol, GH_U8, &view));
        gh_adopt_managed_variable(view);
        uint64_t address = gh_buffer_address(view);
        memcpy((void *)(*each)->managed, &address, sizeof address);
        gh_view_release(&view);
    }
    return NULL;
}

static bool is_loaded(const unit *self) {
    GH_EACH (module, &self->modules) {
        if (*module) return true;
    }
    return false;
}

static gh_status require_module(gh_call *call, unit *self, gh_module **out) {
    size_t device = (size_t)gh_device_ordinal(call->device);
    while (self->modules.count <= device) GH_PUSH(&self->modules, NULL);
    gh_module **slot = &self->modules.items[device];
    *out = *slot;
    if (*out) return NULL;
    if (self->has_managed && is_loaded(self))
        return gh_call_unsupported(call, "code with __managed__ variables can be used on only one device");
    GH_RETURN_IF_FAILED(load_code(call, self, out));
    if (!self->loader) GH_PUSH(&touched, self);
    self->loader = getpid();
    *slot = *out;
    return publish_managed(self, *out);
}

static gh_status load_kernel(gh_call *call, entity *self, gh_loaded_kernel **out) {
    enum { PLAIN_SHARED_BYTES = 48 << 10 };
    size_t device = (size_t)gh_device_ordinal(call->device);
    while (self->kernels.count <= device) GH_PUSH(&self->kernels, NULL);
    gh_loaded_kernel **slot = &self->kernels.items[device];
    *out = *slot;
    if (*out) return NULL;
    gh_module *module;
    gh_kernel *kernel;
    gh_kernel_attributes attributes;
    GH_RETURN_IF_FAILED(require_module(call, self->unit, &module));
    GH_RETURN_IF_FAILED(
        gh_call_fail_as(call, cudaErrorInvalidDeviceFunction, gh_module_kernel(module, self->symbol, &kernel)));
    GH_RETURN_IF_FAILED(gh_kernel_read_attributes(kernel, &attributes));
    *out = *slot = GH_NEW(gh_loaded_kernel);
    **out = (gh_loaded_kernel){.symbol = self->symbol,
                               .kernel = kernel,
                               .attributes = attributes,
                               .dynamic_shared_limit = GH_MAX(PLAIN_SHARED_BYTES - attributes.static_shared_bytes, 0),
                               .carveout = cudaSharedmemCarveoutDefault};
    return NULL;
}

static gh_status too_late(gh_call *call, const entity *self) {
    return gh_call_misuse(call, cudaErrorCudartUnloading,
                          "%s has been unloaded, since its library was closed or the program is exiting", self->symbol);
}

static gh_status find_handle(gh_call *call, const void *function, entity **out) {
    *out = entity_at(function);
    if (*out && (*out)->is_kernel) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidDeviceFunction, "%p is not a __global__ function", function);
}

gh_status gh_call_kernel(gh_call *call, const void *function, gh_loaded_kernel **out) {
    entity *self;
    GH_RETURN_IF_FAILED(find_handle(call, function, &self));
    pthread_mutex_lock(&loading);
    gh_status status = self->unit->is_gone ? too_late(call, self) : load_kernel(call, self, out);
    pthread_mutex_unlock(&loading);
    return status;
}

gh_status gh_call_symbol(gh_call *call, const void *symbol, gh_view *out) {
    entity *self = entity_at(symbol);
    if (!self || self->is_kernel) {
        return gh_call_misuse(call, cudaErrorInvalidSymbol,
                              "%p is not a __device__ or __constant__ variable; pass the variable itself, not its "
                              "name, nor an address within it",
                              symbol);
    }
    pthread_mutex_lock(&loading);
    gh_module *module = NULL;
    gh_status status = self->unit->is_gone ? too_late(call, self) : require_module(call, self->unit, &module);
    if (!status)
        status = gh_call_fail_as(call, cudaErrorInvalidSymbol, gh_module_variable(module, self->symbol, GH_U8, out));
    pthread_mutex_unlock(&loading);
    return status;
}

// The host asks for the addresses of managed variables only once, so those are loaded again at once.
gh_status gh_reset_modules(gh_call *call) {
    pthread_mutex_lock(&loading);
    size_t device = (size_t)gh_device_ordinal(call->device);
    gh_status status = NULL;
    GH_EACH (each, &touched) {
        unit *self = *each;
        bool reloads =
            self->has_managed && !self->is_gone && device < self->modules.count && self->modules.items[device];
        unload(self, device);
        if (reloads && !status) status = require_module(call, self, &(gh_module *){NULL});
    }
    pthread_mutex_unlock(&loading);
    return status;
}

void gh_unload_modules(void) {
    pthread_mutex_lock(&loading);
    GH_EACH (each, &touched) unload_everywhere(*each);
    pthread_mutex_unlock(&loading);
}

// The host calls this before it first touches a managed variable.
static char init_module(void **handle) {
    unit *self = (unit *)handle;
    gh_call call = {.name = "__managed__", .ignores_fault = true};
    gh_status status = gh_call_enter(&call);
    pthread_mutex_lock(&loading);
    if (!status && !is_loaded(self)) status = require_module(&call, self, &(gh_module *){NULL});
    pthread_mutex_unlock(&loading);
    return (char)(gh_call_leave(&call, status) == cudaSuccess);
}
GH_CUDA_PLAIN(0, __cudaInitModule, init_module);

// What cannot be found is left for the launch to report.
static cudaError_t get_handle(cudaKernel_t *handle, const void *function) {
    entity *self = entity_at(function);
    *handle = self ? (cudaKernel_t)self : (cudaKernel_t)function;
    return self ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}
GH_CUDA_PLAIN(0, __cudaGetKernel, get_handle);

GH_CUDA_CALL(cudaGetKernel, (cudaKernel_t * kernelPtr, const void *function), (kernelPtr, function)) {
    GH_REQUIRE_POINTER(kernelPtr);
    entity *self;
    GH_RETURN_IF_FAILED(find_handle(call, function, &self));
    *kernelPtr = (cudaKernel_t)self;
    return NULL;
}

GH_CUDA_CALL(cudaGetFuncBySymbol, (cudaFunction_t * functionPtr, const void *function), (functionPtr, function)) {
    GH_REQUIRE_POINTER(functionPtr);
    entity *self;
    GH_RETURN_IF_FAILED(find_handle(call, function, &self));
    *functionPtr = (cudaFunction_t)self;
    return NULL;
}
