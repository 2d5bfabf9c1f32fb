// NVTX's memory annotations. NVTX loads the tool that NVTX_INJECTION64_PATH names, and lets it fill a table of
// functions.
//
// The structs are those of nvToolsExtMem.h, version 0x0102, which the compiler's wheels do not include.
#include "bindings/cuda/calls/handles.h"
#include "runtime/base/map.h"
#include "runtime/core/checks.h"
#include "runtime/core/suballocations.h"

enum { MEMORY_MODULE = 1, SUBALLOCATOR = 1, VIRTUAL_ADDRESS = 1, ASCII = 1 };

typedef struct range {
    size_t size;
    const void *pointer;
} range;

typedef struct heap_description {
    uint16_t version, struct_size;
    uint32_t reserved, usage, type;
    size_t range_size;
    const range *range;
} heap_description;

// The end of each batch.
typedef struct list {
    size_t count, stride;
    const char *items;
} list;

typedef struct register_batch {
    uint16_t version, struct_size;
    uint32_t type;
    void *heap;
    list ranges;
    const void **handles; // may be NULL
} register_batch;

// Of ranges, of references or of names.
typedef struct plain_batch {
    uint16_t version, struct_size;
    uint32_t type;
    list list;
} plain_batch;

// A region's handle is its pointer, so both kinds of reference are the same.
typedef struct region_name {
    uint32_t reference_type, name_type;
    const void *region;
    const char *name;
} region_name;

static const gh_handle_class heap_class = {"an NVTX heap", free};

// An annotation is a call like any other, but leaves the thread's last error alone.
static void annotate(const char *name, gh_status (*body)(gh_call *, const void *), const void *argument) {
    gh_call call = {.name = name, .ignores_fault = true};
    cudaError_t before = gh_last_error(false);
    gh_status status = gh_call_enter(&call);
    // A host function may free into its pool.
    if (status && call.runtime) gh_report_free(status);
    if (call.runtime) status = argument ? body(&call, argument) : NULL;
    gh_call_leave(&call, status);
    gh_set_last_error(before);
}

static _Thread_local void *registered_heap;
static gh_map heaps_by_address; // the latest at each

// NVTX says that a heap's address serves as its handle.
static const void *handle_of(const void *given) {
    const void *handle = gh_map_get(&heaps_by_address, (const void *)&given, sizeof given);
    return handle ? handle : given;
}

static gh_status register_heap(gh_call *call, const void *argument) {
    const heap_description *heap = argument;
    if (heap->usage != SUBALLOCATOR || heap->type != VIRTUAL_ADDRESS || !heap->range) return NULL;
    GH_RETURN_IF_FAILED(gh_pool_begin(call->runtime, (uintptr_t)heap->range->pointer, heap->range->size));
    GH_HANDLES_LOCKED;
    registered_heap = gh_handle_create(&heap_class, NULL, call->where, gh_copy_bytes(heap->range, sizeof(range)));
    gh_map_set(&heaps_by_address, (const void *)&heap->range->pointer, sizeof(void *), registered_heap);
    return NULL;
}

static gh_status reset_heap(gh_call *call, const void *handle) {
    GH_HANDLES_LOCKED;
    range *heap;
    GH_RETURN_IF_FAILED(gh_handle_find(call, &heap_class, handle_of(handle), (void **)&heap));
    return gh_pool_begin(call->runtime, (uintptr_t)heap->pointer, heap->size);
}

static gh_status unregister_heap(gh_call *call, const void *handle) {
    GH_HANDLES_LOCKED;
    range *heap;
    handle = handle_of(handle);
    GH_RETURN_IF_FAILED(gh_handle_find(call, &heap_class, handle, (void **)&heap));
    gh_pool_end(call->runtime, (uintptr_t)heap->pointer, heap->size);
    gh_handle_destroy(handle, call->where);
    return NULL;
}

#define EACH_ITEM(type, item, list) \
    for (size_t i = 0; i < (list).count && (list).items; i++) \
        for (const type *item = (const void *)((list).items + i * (list).stride); item; item = NULL)

static gh_status register_regions(gh_call *call, const void *argument) {
    const register_batch *batch = argument;
    if (batch->type != VIRTUAL_ADDRESS) return NULL;
    EACH_ITEM(range, region, batch->ranges) {
        if (batch->handles) batch->handles[i] = region->pointer;
        GH_RETURN_IF_FAILED(gh_suballocate(call->runtime, (uintptr_t)region->pointer, region->size, call->place->name));
    }
    return NULL;
}

static gh_status resize_regions(gh_call *call, const void *argument) {
    EACH_ITEM(range, region, ((const plain_batch *)argument)->list)
    GH_RETURN_IF_FAILED(gh_suballocation_resize(call->runtime, (uintptr_t)region->pointer, region->size));
    return NULL;
}

static gh_status unregister_regions(gh_call *call, const void *argument) {
    EACH_ITEM(uintptr_t, region, ((const plain_batch *)argument)->list)
    GH_RETURN_IF_FAILED(gh_suballocation_free(call->runtime, *region));
    return NULL;
}

static gh_status name_regions(gh_call *call, const void *argument) {
    EACH_ITEM(region_name, entry, ((const plain_batch *)argument)->list) {
        if (entry->name_type == ASCII && entry->name)
            GH_RETURN_IF_FAILED(gh_suballocation_rename(call->runtime, (uintptr_t)entry->region, entry->name));
    }
    return NULL;
}

static gh_status ignore_permissions(gh_call *call, GH_UNUSED const void *argument) {
    gh_device_warn(call->device, "NVTX's permissions are not checked");
    return NULL;
}

static void *on_register_heap(GH_UNUSED void *domain, const void *description) {
    registered_heap = NULL;
    annotate("nvtxMemHeapRegister", register_heap, description);
    return registered_heap;
}

#define ANNOTATION(name, body) \
    static void on_##body(GH_UNUSED void *domain, const void *argument) { annotate(name, body, argument); }

ANNOTATION("nvtxMemHeapUnregister", unregister_heap)
ANNOTATION("nvtxMemHeapReset", reset_heap)
ANNOTATION("nvtxMemRegionsRegister", register_regions)
ANNOTATION("nvtxMemRegionsResize", resize_regions)
ANNOTATION("nvtxMemRegionsUnregister", unregister_regions)
ANNOTATION("nvtxMemRegionsName", name_regions)
ANNOTATION("nvtxMemPermissionsAssign", ignore_permissions)

typedef struct module {
    uint16_t nvtx_version, struct_size, id, version;
    size_t segment_count;
    struct {
        size_t id, slot_count;
        intptr_t *slots;
    } * segments;
} module;

static int initialise(const module *extension) {
    enum { VERSION_FAMILY = 0x01 };
    const intptr_t functions[] = {(intptr_t)on_register_heap,  (intptr_t)on_unregister_heap,
                                  (intptr_t)on_reset_heap,     (intptr_t)on_register_regions,
                                  (intptr_t)on_resize_regions, (intptr_t)on_unregister_regions,
                                  (intptr_t)on_name_regions,   (intptr_t)on_ignore_permissions};
    if (extension->id != MEMORY_MODULE || extension->version >> 8 != VERSION_FAMILY || !extension->segment_count)
        return 0;
    memcpy(extension->segments->slots, functions,
           GH_MIN(GH_COUNT(functions), extension->segments->slot_count) * sizeof *functions);
    return 1;
}
GH_CUDA_PLAIN(0, InitializeInjectionNvtxExtension, initialise);
