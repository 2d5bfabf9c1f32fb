// Creating streams, asking about them and waiting for them. The core orders them against the legacy stream.
#include "bindings/cuda/calls/streams.h"

#include <pthread.h>
#include <stdatomic.h>

#include "bindings/cuda/calls/graphs/capture.h"
#include "runtime/base/map.h"

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

// Priorities and the other attributes are hints, which are only remembered.
typedef struct stream_record {
    gh_stream *stream;
    unsigned flags;
    unsigned long long id;
    bool is_lent; // it is a scenario's
    struct attributes {
        cudaStreamAttrValue window, sync_policy, priority, domain, domain_map;
    } attributes;
} stream_record;

static gh_map handles_by_stream;
static unsigned long long records_made;
static atomic_ullong streams_created;

static void destroy_record(void *object) {
    stream_record *record = object;
    gh_map_remove(&handles_by_stream, (const void *)&record->stream, sizeof(gh_stream *));
    gh_capture_forget(record->stream);
    gh_stream_release(record->stream);
    free(record);
}

static const gh_handle_class stream_class = {"a stream", destroy_record};

// Takes the reference.
static cudaStream_t add_record(gh_stream *stream, unsigned flags, int priority, const char *where) {
    stream_record *record = GH_NEW(stream_record);
    *record = (stream_record){.stream = stream, .flags = flags, .id = ++records_made};
    record->attributes.priority.priority = GH_MAX(GREATEST_PRIORITY, GH_MIN(priority, LEAST_PRIORITY));
    record->attributes.sync_policy.syncPolicy = cudaSyncPolicyAuto;
    cudaStream_t handle = gh_handle_create(&stream_class, gh_stream_device(stream), where, record);
    gh_map_set(&handles_by_stream, (const void *)&stream, sizeof(gh_stream *), handle);
    return handle;
}

static cudaStream_t handle_of(gh_stream *stream, unsigned flags) {
    cudaStream_t handle = gh_map_get(&handles_by_stream, (const void *)&stream, sizeof(gh_stream *));
    if (handle) return handle;
    handle = add_record(gh_stream_retain(stream), flags, 0, NULL);
    ((stream_record *)gh_handle_peek(&stream_class, handle))->is_lent = true;
    return handle;
}

cudaStream_t gh_stream_handle(gh_stream *stream) {
    GH_HANDLES_LOCKED;
    return stream == gh_default_stream(gh_stream_device(stream)) ? cudaStreamLegacy
                                                                 : handle_of(stream, cudaStreamNonBlocking);
}

// Takes the name.
static gh_status create(gh_call *call, char *name, unsigned flags, int priority, cudaStream_t *out) {
    gh_stream *stream;
    gh_status status = gh_stream_create(call->device, name, &stream);
    free(name);
    GH_RETURN_IF_FAILED(status);
    if (!(flags & cudaStreamNonBlocking)) gh_stream_make_blocking(stream);
    GH_HANDLES_LOCKED;
    *out = add_record(stream, flags, priority, call->where);
    return NULL;
}

// A thread's own streams, by the device's ordinal. They go when the thread ends.
typedef struct thread_streams {
    int count;
    cudaStream_t handles[];
} thread_streams;

static pthread_key_t thread_key;

static void end_thread(void *value) {
    thread_streams *own = value;
    GH_HANDLES_LOCKED;
    for (int i = 0; i < own->count; i++) {
        if (gh_handle_peek(&stream_class, own->handles[i])) gh_handle_destroy(own->handles[i], NULL);
    }
    free(own);
}

static void create_thread_key(void) { pthread_key_create(&thread_key, end_thread); }

static bool is_live(cudaStream_t handle) {
    GH_HANDLES_LOCKED;
    return gh_handle_peek(&stream_class, handle);
}

static gh_status per_thread_handle(gh_call *call, cudaStream_t *out) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_int made;
    pthread_once(&once, create_thread_key);
    thread_streams *own = pthread_getspecific(thread_key);
    if (!own) {
        int count = gh_runtime_backend(call->runtime)->device_count;
        own = gh_alloc(1, sizeof *own + (size_t)count * sizeof(cudaStream_t));
        own->count = count;
        pthread_setspecific(thread_key, own);
    }
    cudaStream_t *handle = &own->handles[gh_device_ordinal(call->device)];
    if (!is_live(*handle))
        GH_RETURN_IF_FAILED(create(call, gh_format("per-thread#%d", ++made), cudaStreamDefault, 0, handle));
    *out = *handle;
    return NULL;
}

static bool is_per_thread(const gh_call *call, cudaStream_t handle) {
    return handle == cudaStreamPerThread || (!handle && call->is_per_thread);
}

static bool is_built_in(cudaStream_t handle) {
    return !handle || handle == cudaStreamLegacy || handle == cudaStreamPerThread;
}

// Replaces a built-in handle by one that is in the table.
static gh_status resolve(gh_call *call, cudaStream_t *handle) {
    if (is_per_thread(call, *handle)) return per_thread_handle(call, handle);
    GH_HANDLES_LOCKED;
    if (is_built_in(*handle)) *handle = handle_of(gh_default_stream(call->device), cudaStreamDefault);
    return NULL;
}

// Declares `record`, and holds the lock until the end of the block.
#define WITH_RECORD(handle) \
    GH_RETURN_IF_FAILED(resolve(call, &(handle))); \
    GH_HANDLES_LOCKED; \
    stream_record *record; \
    GH_RETURN_IF_FAILED(gh_handle_find(call, &stream_class, handle, (void **)&record))

gh_status gh_call_named_stream(gh_call *call, cudaStream_t handle, gh_stream **out) {
    if (is_built_in(handle) && !is_per_thread(call, handle)) {
        *out = gh_stream_retain(gh_default_stream(call->device));
        return NULL;
    }
    WITH_RECORD(handle);
    *out = gh_stream_retain(record->stream);
    return NULL;
}

gh_status gh_call_stream(gh_call *call, cudaStream_t handle, gh_stream **out) {
    GH_RETURN_IF_FAILED(gh_call_named_stream(call, handle, out));
    gh_status status = gh_capture_admit_use(call, *out);
    if (status) gh_stream_release(*out);
    return status;
}

gh_status gh_call_live_stream(gh_call *call, cudaStream_t handle, gh_stream **out) {
    GH_RETURN_IF_FAILED(gh_call_stream(call, handle, out));
    gh_status status = gh_capture_refuse(call, *out, cudaErrorStreamCaptureUnsupported,
                                         "the stream is being captured, and a graph cannot hold this call");
    if (status) gh_stream_release(*out);
    return status;
}

gh_status gh_destroy_device_streams(gh_call *call) {
    gh_handles_destroy_all(call->device, call->where);
    return NULL;
}

void gh_forget_streams(void) { gh_handles_destroy_all(NULL, NULL); }

static gh_status create_for_program(gh_call *call, cudaStream_t *stream, unsigned flags, int priority) {
    GH_REQUIRE_POINTER(stream);
    if (flags & ~(unsigned)cudaStreamNonBlocking)
        return gh_call_misuse(call, cudaErrorInvalidValue, "%#x is no flag of a stream", flags);
    char *name =
        gh_format("stream#%llu%s%s", ++streams_created, call->where ? " from " : "", call->where ? call->where : "");
    return create(call, name, flags, priority, stream);
}

GH_CUDA_CALL(cudaStreamCreate, (cudaStream_t * stream), (stream)) {
    return create_for_program(call, stream, cudaStreamDefault, 0);
}

GH_CUDA_CALL(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags), (stream, flags)) {
    return create_for_program(call, stream, flags, 0);
}

GH_CUDA_CALL(cudaStreamCreateWithPriority, (cudaStream_t * stream, unsigned flags, int priority),
             (stream, flags, priority)) {
    return create_for_program(call, stream, flags, priority);
}

GH_CUDA_CALL(cudaStreamDestroy, (cudaStream_t handle), (handle)) {
    if (is_built_in(handle))
        return gh_call_misuse(call, cudaErrorInvalidResourceHandle, "a default stream cannot be destroyed");
    WITH_RECORD(handle);
    if (record->is_lent) {
        return gh_call_misuse(call, cudaErrorInvalidResourceHandle,
                              "stream \"%s\" is the caller's, who may still use it", gh_stream_name(record->stream));
    }
    gh_handle_destroy(handle, call->where);
    return NULL;
}

GH_CUDA_CALL(cudaStreamSynchronize, (cudaStream_t handle), (handle)) {
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_live_stream(call, handle, &stream));
    gh_status status = gh_capture_admit_unsafe(call);
    if (!status) status = gh_stream_sync(stream);
    gh_stream_release(stream);
    return status;
}

GH_CUDA_CALL(cudaStreamQuery, (cudaStream_t handle), (handle)) {
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_live_stream(call, handle, &stream));
    bool is_done = false;
    gh_status status = gh_capture_admit_unsafe(call);
    if (!status) status = gh_stream_query_reluctantly(stream, &is_done);
    gh_stream_release(stream);
    return status || is_done ? status : gh_call_answer(call, cudaErrorNotReady);
}

static gh_status sync_device(gh_call *call) {
    GH_RETURN_IF_FAILED(gh_capture_admit_device_sync(call));
    return gh_device_sync(call->device);
}

GH_CUDA_CALL_VOID(cudaDeviceSynchronize) { return sync_device(call); }

GH_CUDA_CALL_VOID_IN(12, cudaThreadSynchronize) { return sync_device(call); }

GH_CUDA_CALL(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest), (least, greatest)) {
    if (least) *least = LEAST_PRIORITY;
    if (greatest) *greatest = GREATEST_PRIORITY;
    return NULL;
}

GH_CUDA_CALL(cudaStreamGetPriority, (cudaStream_t handle, int *priority), (handle, priority)) {
    GH_REQUIRE_POINTER(priority);
    WITH_RECORD(handle);
    *priority = record->attributes.priority.priority;
    return NULL;
}

GH_CUDA_CALL(cudaStreamGetFlags, (cudaStream_t handle, unsigned *flags), (handle, flags)) {
    GH_REQUIRE_POINTER(flags);
    WITH_RECORD(handle);
    *flags = record->flags;
    return NULL;
}

GH_CUDA_CALL(cudaStreamGetId, (cudaStream_t handle, unsigned long long *id), (handle, id)) {
    GH_REQUIRE_POINTER(id);
    WITH_RECORD(handle);
    *id = record->id;
    return NULL;
}

GH_CUDA_CALL_IN(0, cudaStreamGetDevice, (cudaStream_t handle, int *device), (handle, device)) {
    GH_REQUIRE_POINTER(device);
    WITH_RECORD(handle);
    *device = gh_device_ordinal(gh_stream_device(record->stream));
    return NULL;
}

static gh_status find_attribute(gh_call *call, stream_record *record, cudaStreamAttrID id, cudaStreamAttrValue **out) {
    struct attributes *all = &record->attributes;
    switch (id) {
    case cudaStreamAttributeAccessPolicyWindow: *out = &all->window; return NULL;
    case cudaStreamAttributeSynchronizationPolicy: *out = &all->sync_policy; return NULL;
    case cudaStreamAttributePriority: *out = &all->priority; return NULL;
    case cudaStreamAttributeMemSyncDomain: *out = &all->domain; return NULL;
    case cudaStreamAttributeMemSyncDomainMap: *out = &all->domain_map; return NULL;
    default: *out = NULL; return gh_call_misuse(call, cudaErrorInvalidValue, "%d is no attribute of a stream", id);
    }
}

GH_CUDA_CALL(cudaStreamGetAttribute, (cudaStream_t handle, cudaStreamAttrID id, cudaStreamAttrValue *value),
             (handle, id, value)) {
    GH_REQUIRE_POINTER(value);
    WITH_RECORD(handle);
    cudaStreamAttrValue *stored;
    gh_status status = find_attribute(call, record, id, &stored);
    if (stored) *value = *stored;
    return status;
}

GH_CUDA_CALL(cudaStreamSetAttribute, (cudaStream_t handle, cudaStreamAttrID id, const cudaStreamAttrValue *value),
             (handle, id, value)) {
    GH_REQUIRE_POINTER(value);
    WITH_RECORD(handle);
    cudaStreamAttrValue *stored;
    gh_status status = find_attribute(call, record, id, &stored);
    if (stored) *stored = *value;
    return status;
}

GH_CUDA_CALL(cudaStreamCopyAttributes, (cudaStream_t to, cudaStream_t from), (to, from)) {
    GH_RETURN_IF_FAILED(resolve(call, &from));
    WITH_RECORD(to);
    stream_record *source;
    GH_RETURN_IF_FAILED(gh_handle_find(call, &stream_class, from, (void **)&source));
    record->attributes = source->attributes;
    return NULL;
}

// It only drops a hint about the cache.
GH_CUDA_CALL_VOID(cudaCtxResetPersistingL2Cache) { return NULL; }
