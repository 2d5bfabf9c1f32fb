// Copies to and from arrays, in rows or as a run of bytes. cudaMemcpy3D is with the other copies.
#include "bindings/cuda/calls/textures/arrays.h"

// An array, or else memory.
typedef struct side {
    cudaArray_const_t array;
    size_t x, y;
    const void *pointer;
    size_t pitch;
    bool is_array;
} side;

static side in_array(cudaArray_const_t array, size_t x, size_t y) { return (side){array, x, y, .is_array = true}; }

static side in_memory(const void *pointer, size_t pitch) { return (side){.pointer = pointer, .pitch = pitch}; }

// A run goes on from one row to the next.
static gh_status locate(gh_call *call, side self, gh_box box, bool is_run, gh_box_place *out) {
    *out = (gh_box_place){.address = (uintptr_t)self.pointer, .row_pitch = self.pitch};
    if (!self.is_array) return NULL;
    gh_cuda_array array;
    GH_RETURN_IF_FAILED(gh_call_array(call, self.array, &array));
    uint64_t row = gh_row_bytes(&array.texels);
    if (is_run && self.x < row && box.width <= UINT64_MAX / 2)
        box = (gh_box){1, (self.x + box.width + row - 1) / row, 1};
    GH_RETURN_IF_FAILED(gh_call_array_place(call, &array, (struct cudaPos){self.x, self.y, 0}, box, out));
    if (is_run) out->row_pitch = 0;
    return NULL;
}

static gh_status copy(gh_call *call, side to, side from, gh_box box, bool is_run, enum cudaMemcpyKind kind,
                      cudaStream_t stream, bool is_async) {
    gh_box_place target, source;
    GH_RETURN_IF_FAILED(locate(call, to, box, is_run, &target));
    GH_RETURN_IF_FAILED(locate(call, from, box, is_run, &source));
    GH_RETURN_IF_FAILED(gh_call_direction(call, kind, &target, &source));
    return gh_call_copy(call, target, source, box, stream, is_async);
}

// A call that takes `parameters` and a kind, and the same with "Async" and a stream. The rest are arguments of `copy`.
#define PLAIN(name, parameters, arguments, ...) \
    GH_CUDA_CALL_IN(0, name, (GH_LIST_ parameters, enum cudaMemcpyKind kind), (GH_LIST_ arguments, kind)) { \
        return copy(call, __VA_ARGS__, kind, NULL, false); \
    }
#define PAIR(name, parameters, arguments, ...) \
    PLAIN(name, parameters, arguments, __VA_ARGS__) \
    GH_CUDA_CALL_IN(0, name##Async, (GH_LIST_ parameters, enum cudaMemcpyKind kind, cudaStream_t stream), \
                    (GH_LIST_ arguments, kind, stream)) { \
        return copy(call, __VA_ARGS__, kind, stream, true); \
    }

PAIR(cudaMemcpy2DToArray,
     (cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width, size_t height),
     (to, x, y, from, pitch, width, height), in_array(to, x, y), in_memory(from, pitch), (gh_box){width, height, 1},
     false)
PAIR(cudaMemcpy2DFromArray,
     (void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height),
     (to, pitch, from, x, y, width, height), in_memory(to, pitch), in_array(from, x, y), (gh_box){width, height, 1},
     false)
PLAIN(cudaMemcpy2DArrayToArray,
      (cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t x, size_t y, size_t width,
       size_t height),
      (to, to_x, to_y, from, x, y, width, height), in_array(to, to_x, to_y), in_array(from, x, y),
      (gh_box){width, height, 1}, false)
PAIR(cudaMemcpyToArray, (cudaArray_t to, size_t x, size_t y, const void *from, size_t count), (to, x, y, from, count),
     in_array(to, x, y), in_memory(from, 0), (gh_box){count, 1, 1}, true)
PAIR(cudaMemcpyFromArray, (void *to, cudaArray_const_t from, size_t x, size_t y, size_t count), (to, from, x, y, count),
     in_memory(to, 0), in_array(from, x, y), (gh_box){count, 1, 1}, true)
PLAIN(cudaMemcpyArrayToArray,
      (cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t x, size_t y, size_t count),
      (to, to_x, to_y, from, x, y, count), in_array(to, to_x, to_y), in_array(from, x, y), (gh_box){count, 1, 1}, true)
