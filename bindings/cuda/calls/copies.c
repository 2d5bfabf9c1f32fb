// Copying and setting linear memory, in one, two and three dimensions.
#include "bindings/cuda/calls/graphs/capture.h"
#include "bindings/cuda/calls/job.h"
#include "bindings/cuda/calls/memory.h"
#include "bindings/cuda/calls/streams.h"
#include "bindings/cuda/calls/textures/arrays.h"

gh_status gh_call_direction(gh_call *call, enum cudaMemcpyKind kind, gh_box_place *to, gh_box_place *from) {
    if ((unsigned)kind > cudaMemcpyDefault) {
        return gh_call_misuse(call, cudaErrorInvalidMemcpyDirection, "%d is no cudaMemcpyKind", (int)kind);
    }
    if (kind == cudaMemcpyDefault) return NULL;
    to->said = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice ? GH_ON_DEVICE : GH_ON_HOST;
    from->said = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice ? GH_ON_DEVICE : GH_ON_HOST;
    return NULL;
}

static gh_status check_pitch(gh_call *call, cudaError_t code, const char *role, gh_box_place place, gh_box box) {
    if (!box.width || !box.height || !box.depth || (box.height == 1 && box.depth == 1 && !place.row_pitch)) return NULL;
    if (box.width > place.row_pitch) {
        return gh_call_misuse(call, code, "a row of %zu bytes is wider than the pitch of the %s, %zu",
                              (size_t)box.width, role, (size_t)place.row_pitch);
    }
    if (box.depth > 1 && box.height > place.layer_pitch / place.row_pitch) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "%zu rows are more than a layer of the %s has, %zu",
                              (size_t)box.height, role, (size_t)(place.layer_pitch / place.row_pitch));
    }
    if (place.row_pitch <= INT32_MAX || box.height == 1) return NULL;
    return gh_call_misuse(call, code, "the pitch of the %s, %zu, is over the limit", role, (size_t)place.row_pitch);
}

static gh_status run_copy(GH_UNUSED gh_call *call, gh_stream *stream, const gh_job *job) {
    return gh_pointer_copy(stream, job->copy.to, job->copy.from, job->copy.box, true);
}

static struct cudaPitchedPtr pitched(gh_box_place place, gh_box box) {
    return (struct cudaPitchedPtr){gh_pointer_to(place.address), GH_MAX(place.row_pitch, box.width), box.width,
                                   box.height};
}

gh_status gh_describe_copy(gh_call *call, gh_box_place to, gh_box_place from, gh_box box, gh_job *out) {
    GH_RETURN_IF_FAILED(check_pitch(call, cudaErrorInvalidPitchValue, "destination", to, box));
    GH_RETURN_IF_FAILED(check_pitch(call, cudaErrorInvalidPitchValue, "source", from, box));
    struct cudaMemcpy3DParms given = {
        .srcPtr = pitched(from, box), .dstPtr = pitched(to, box), .extent = {box.width, box.height, box.depth}};
    given.kind = to.said ? (from.said == GH_ON_DEVICE) * 2 + (to.said == GH_ON_DEVICE) : cudaMemcpyDefault;
    *out = (gh_job){cudaGraphNodeTypeMemcpy, run_copy, call->device, call->where, .copy = {to, from, box, given}};
    return NULL;
}

gh_status gh_call_copy_job(gh_call *call, const gh_job *copy, cudaStream_t handle, bool is_async) {
    if (is_async) return gh_call_submit(call, handle, copy);
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_live_stream(call, handle, &stream));
    gh_status status = gh_pointer_copy(stream, copy->copy.to, copy->copy.from, copy->copy.box, false);
    gh_stream_release(stream);
    return status;
}

gh_status gh_call_copy(gh_call *call, gh_box_place to, gh_box_place from, gh_box box, cudaStream_t handle,
                       bool is_async) {
    gh_job job;
    GH_RETURN_IF_FAILED(gh_describe_copy(call, to, from, box, &job));
    return gh_call_copy_job(call, &job, handle, is_async);
}

static gh_box_place rows_at(const void *pointer, size_t pitch) {
    return (gh_box_place){.address = (uintptr_t)pointer, .row_pitch = pitch};
}

static gh_box_place box_at(struct cudaPitchedPtr pointer, struct cudaPos position) {
    uint64_t layer = pointer.pitch * pointer.ysize;
    uint64_t offset = position.z * layer + position.y * pointer.pitch + position.x;
    return (gh_box_place){.address = (uintptr_t)pointer.ptr + offset, .row_pitch = pointer.pitch, .layer_pitch = layer};
}

static gh_box box_of(struct cudaExtent extent) { return (gh_box){extent.width, extent.height, extent.depth}; }

static gh_status copy(gh_call *call, gh_box_place to, gh_box_place from, gh_box box, enum cudaMemcpyKind kind,
                      cudaStream_t stream, bool is_async) {
    GH_RETURN_IF_FAILED(gh_call_direction(call, kind, &to, &from));
    return gh_call_copy(call, to, from, box, stream, is_async);
}

GH_CUDA_CALL(cudaMemcpy, (void *to, const void *from, size_t count, enum cudaMemcpyKind kind),
             (to, from, count, kind)) {
    return copy(call, rows_at(to, 0), rows_at(from, 0), (gh_box){count, 1, 1}, kind, NULL, false);
}

GH_CUDA_CALL(cudaMemcpyAsync, (void *to, const void *from, size_t count, enum cudaMemcpyKind kind, cudaStream_t stream),
             (to, from, count, kind, stream)) {
    return copy(call, rows_at(to, 0), rows_at(from, 0), (gh_box){count, 1, 1}, kind, stream, true);
}

GH_CUDA_CALL(cudaMemcpy2D,
             (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
              enum cudaMemcpyKind kind),
             (to, to_pitch, from, from_pitch, width, height, kind)) {
    return copy(call, rows_at(to, to_pitch), rows_at(from, from_pitch), (gh_box){width, height, 1}, kind, NULL, false);
}

GH_CUDA_CALL(cudaMemcpy2DAsync,
             (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
              enum cudaMemcpyKind kind, cudaStream_t stream),
             (to, to_pitch, from, from_pitch, width, height, kind, stream)) {
    return copy(call, rows_at(to, to_pitch), rows_at(from, from_pitch), (gh_box){width, height, 1}, kind, stream, true);
}

static gh_status check_box(gh_call *call, const char *role, struct cudaPitchedPtr pointer, struct cudaPos position,
                           struct cudaExtent extent) {
    bool leaves_row = position.x && position.x + extent.width > pointer.pitch;
    bool leaves_layer = (position.z || extent.depth > 1) && position.y + extent.height > pointer.ysize;
    if (!leaves_row && !leaves_layer) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "at its position, the extent leaves the %s's %s", role,
                          leaves_row ? "rows" : "layers");
}

// `extent` is in bytes, and `position` in an array's texels.
static gh_status locate_box(gh_call *call, const char *role, cudaArray_t handle, struct cudaPitchedPtr pointer,
                            struct cudaPos position, struct cudaExtent extent, gh_box_place *out) {
    *out = box_at(pointer, position);
    if (!handle) return check_box(call, role, pointer, position, extent);
    if (pointer.ptr) return gh_call_misuse(call, cudaErrorInvalidValue, "the %s is both an array and a pointer", role);
    gh_cuda_array array;
    GH_RETURN_IF_FAILED(gh_call_array(call, handle, &array));
    position.x = GH_MIN(position.x, UINT32_MAX) * gh_texel_bytes(&array.texels);
    return gh_call_array_place(call, &array, position, box_of(extent), out);
}

gh_status gh_describe_copy_3d(gh_call *call, const struct cudaMemcpy3DParms *p, gh_job *out) {
    GH_REQUIRE_POINTER(p);
    struct cudaExtent extent = p->extent;
    if (p->srcArray || p->dstArray) {
        gh_cuda_array array;
        GH_RETURN_IF_FAILED(gh_call_array(call, p->srcArray ? p->srcArray : p->dstArray, &array));
        extent.width = GH_MIN(extent.width, UINT32_MAX) * gh_texel_bytes(&array.texels);
    }
    gh_box_place to, from;
    GH_RETURN_IF_FAILED(locate_box(call, "destination", p->dstArray, p->dstPtr, p->dstPos, extent, &to));
    GH_RETURN_IF_FAILED(locate_box(call, "source", p->srcArray, p->srcPtr, p->srcPos, extent, &from));
    GH_RETURN_IF_FAILED(gh_call_direction(call, p->kind, &to, &from));
    GH_RETURN_IF_FAILED(gh_describe_copy(call, to, from, box_of(extent), out));
    out->copy.given = *p;
    return NULL;
}

static gh_status copy_3d(gh_call *call, const struct cudaMemcpy3DParms *p, cudaStream_t stream, bool is_async) {
    gh_job job;
    GH_RETURN_IF_FAILED(gh_describe_copy_3d(call, p, &job));
    return gh_call_copy_job(call, &job, stream, is_async);
}

GH_CUDA_CALL(cudaMemcpy3D, (const struct cudaMemcpy3DParms *p), (p)) { return copy_3d(call, p, NULL, false); }

GH_CUDA_CALL(cudaMemcpy3DAsync, (const struct cudaMemcpy3DParms *p, cudaStream_t stream), (p, stream)) {
    return copy_3d(call, p, stream, true);
}

static gh_status check_peer(gh_call *call, const char *role, const void *pointer, int ordinal, gh_device **out) {
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, out));
    gh_pointer_info info = gh_pointer_describe(call->runtime, (uintptr_t)pointer);
    if (info.kind != GH_MEMORY_DEVICE || info.device == *out) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "the %s is on device %d, not %d", role,
                          gh_device_ordinal(info.device), ordinal);
}

// Without "Async", the copy is ordered with all work on three devices. The host's waits give it that order.
static gh_status copy_to_peer(gh_call *call, const struct cudaMemcpy3DPeerParms *p, cudaStream_t stream,
                              bool is_async) {
    GH_REQUIRE_POINTER(p);
    gh_device *devices[] = {NULL, NULL, call->device};
    GH_RETURN_IF_FAILED(check_peer(call, "destination", p->dstPtr.ptr, p->dstDevice, &devices[0]));
    GH_RETURN_IF_FAILED(check_peer(call, "source", p->srcPtr.ptr, p->srcDevice, &devices[1]));
    for (size_t i = 0; !is_async && i < GH_COUNT(devices); i++)
        GH_RETURN_IF_FAILED(gh_pointer_await_device(devices[i]));
    struct cudaMemcpy3DParms plain = {p->srcArray, p->srcPos, p->srcPtr, p->dstArray,
                                      p->dstPos,   p->dstPtr, p->extent, cudaMemcpyDeviceToDevice};
    GH_RETURN_IF_FAILED(copy_3d(call, &plain, stream, is_async));
    return is_async ? NULL : gh_pointer_await_device(call->device);
}

static struct cudaMemcpy3DPeerParms peer_row(void *to, int to_device, const void *from, int from_device, size_t count) {
    return (struct cudaMemcpy3DPeerParms){.srcPtr.ptr = (void *)from,
                                          .srcDevice = from_device,
                                          .dstPtr.ptr = to,
                                          .dstDevice = to_device,
                                          .extent = {count, 1, 1}};
}

GH_CUDA_CALL(cudaMemcpyPeer, (void *to, int to_device, const void *from, int from_device, size_t count),
             (to, to_device, from, from_device, count)) {
    struct cudaMemcpy3DPeerParms p = peer_row(to, to_device, from, from_device, count);
    return copy_to_peer(call, &p, NULL, false);
}

GH_CUDA_CALL(cudaMemcpyPeerAsync,
             (void *to, int to_device, const void *from, int from_device, size_t count, cudaStream_t stream),
             (to, to_device, from, from_device, count, stream)) {
    struct cudaMemcpy3DPeerParms p = peer_row(to, to_device, from, from_device, count);
    return copy_to_peer(call, &p, stream, true);
}

GH_CUDA_CALL(cudaMemcpy3DPeer, (const struct cudaMemcpy3DPeerParms *p), (p)) {
    return copy_to_peer(call, p, NULL, false);
}

GH_CUDA_CALL(cudaMemcpy3DPeerAsync, (const struct cudaMemcpy3DPeerParms *p, cudaStream_t stream), (p, stream)) {
    return copy_to_peer(call, p, stream, true);
}

static gh_status queue_fill(gh_stream *stream, const gh_job *job, bool is_async) {
    uint32_t value = job->fill.value, size = job->fill.element_bytes;
    uint32_t pattern = size == 1 ? (uint8_t)value * 0x1010101U : size == 2 ? (uint16_t)value * 0x10001U : value;
    return gh_pointer_fill(stream, job->fill.to, pattern, job->fill.box, is_async);
}

static gh_status run_fill(GH_UNUSED gh_call *call, gh_stream *stream, const gh_job *job) {
    return queue_fill(stream, job, true);
}

static gh_status describe_fill(gh_call *call, gh_box_place to, unsigned value, unsigned size, gh_box box, gh_job *out) {
    *out = (gh_job){cudaGraphNodeTypeMemset, run_fill, call->device, call->where, .fill = {to, box, value, size}};
    return check_pitch(call, cudaErrorInvalidValue, "destination", to, box);
}

gh_status gh_describe_memset(gh_call *call, const struct cudaMemsetParams *p, gh_job *out) {
    GH_REQUIRE_POINTER(p);
    unsigned size = p->elementSize;
    size_t pitch = p->height > 1 ? p->pitch : 0;
    if ((size != 1 && size != 2 && size != 4) || ((uintptr_t)p->dst | pitch) % size || p->width > SIZE_MAX / size) {
        return gh_call_misuse(call, cudaErrorInvalidValue,
                              "`elementSize` must be 1, 2 or 4, and divide the address and the pitch");
    }
    return describe_fill(call, rows_at(p->dst, pitch), p->value, size, (gh_box){p->width * size, p->height, 1}, out);
}

static gh_status fill(gh_call *call, gh_box_place to, int value, gh_box box, cudaStream_t handle, bool is_async) {
    gh_job job;
    GH_RETURN_IF_FAILED(describe_fill(call, to, (uint8_t)value, 1, box, &job));
    if (is_async) return gh_call_submit(call, handle, &job);
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_stream(call, handle, &stream));
    gh_status status = gh_is_capturing(stream) ? gh_capture_job(call, stream, &job) : queue_fill(stream, &job, false);
    gh_stream_release(stream);
    return status;
}

GH_CUDA_CALL(cudaMemset, (void *to, int value, size_t count), (to, value, count)) {
    return fill(call, rows_at(to, 0), value, (gh_box){count, 1, 1}, NULL, false);
}

GH_CUDA_CALL(cudaMemsetAsync, (void *to, int value, size_t count, cudaStream_t stream), (to, value, count, stream)) {
    return fill(call, rows_at(to, 0), value, (gh_box){count, 1, 1}, stream, true);
}

GH_CUDA_CALL(cudaMemset2D, (void *to, size_t pitch, int value, size_t width, size_t height),
             (to, pitch, value, width, height)) {
    return fill(call, rows_at(to, pitch), value, (gh_box){width, height, 1}, NULL, false);
}

GH_CUDA_CALL(cudaMemset2DAsync, (void *to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream),
             (to, pitch, value, width, height, stream)) {
    return fill(call, rows_at(to, pitch), value, (gh_box){width, height, 1}, stream, true);
}

GH_CUDA_CALL(cudaMemset3D, (struct cudaPitchedPtr to, int value, struct cudaExtent extent), (to, value, extent)) {
    return fill(call, box_at(to, (struct cudaPos){0}), value, box_of(extent), NULL, false);
}

GH_CUDA_CALL(cudaMemset3DAsync, (struct cudaPitchedPtr to, int value, struct cudaExtent extent, cudaStream_t stream),
             (to, value, extent, stream)) {
    return fill(call, box_at(to, (struct cudaPos){0}), value, box_of(extent), stream, true);
}
