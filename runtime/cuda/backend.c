// The CUDA backend: opening, closing, and the table of its calls.
#include <stdio.h>

#include "runtime/cuda/attributes.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/errors.h"
#include "runtime/cuda/image.h"
#include "runtime/cuda/launch.h"
#include "runtime/cuda/marker.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/pages.h"
#include "runtime/cuda/queue.h"
#include "runtime/cuda/tensor_map.h"

static gh_status give_everything_back(cuda_backend *cuda) {
    if (cuda_is_abandoning(cuda)) {
        cuda_abandon_pools(cuda);
        cuda_abandon_retired(cuda);
    }
    gh_status status = cuda_trim(cuda);
    for (int device = 0; device < cuda->base.device_count; device++) {
        status = gh_first_failure(status, cuda_destroy_spare_events(cuda, device));
    }
    return gh_first_failure(status, cuda_close_paging(cuda));
}

static void cuda_close(gh_backend *backend) {
    cuda_backend *cuda = cuda_of(backend);
    gh_status status = cuda_released(cuda, give_everything_back(cuda));
    if (status) (void)fprintf(stderr, "warning: while closing CUDA: %s\n", status->message);
    gh_report_free(status);
    gh_report_free(cuda->fault);
    GH_VEC_FREE(&cuda->queues);
    free(cuda->devices);
    free(cuda);
}

static const gh_backend_calls calls = {
    .close = cuda_close,
    .describe = cuda_describe,
    .device_attribute = cuda_device_attribute,
    .function_attribute = cuda_function_attribute,
    .set_limit = cuda_set_limit,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .can_reach = cuda_can_reach,
    .set_reach = cuda_set_reach,
    .allocate_host = cuda_allocate_host,
    .release_host = cuda_release_host,
    .load = cuda_load,
    .unload = cuda_unload,
    .kernel_name = cuda_kernel_name,
    .find_function = cuda_find_function,
    .find_variable = cuda_find_variable,
    .encode_tensor_map = cuda_encode_tensor_map,
    .move_tensor_map = cuda_move_tensor_map,
    .create_queue = cuda_create_queue,
    .destroy_queue = cuda_destroy_queue,
    .poison = cuda_poison,
    .copy = cuda_copy,
    .launch = cuda_launch,
    .record = cuda_record,
    .wait = cuda_wait,
    .poll = cuda_poll,
    .elapsed = cuda_elapsed,
    .release_marker = cuda_release_marker,
    .give_up = cuda_give_up,
};

gh_status gh_cuda_open(gh_backend **out) {
    int count = 0;
    GH_RETURN_IF_FAILED(cuda_start_driver(&count));
    cuda_backend *cuda = GH_NEW(cuda_backend);
    cuda->base = (gh_backend){.calls = &calls, .name = "cuda", .device_count = count, .takes_binaries = true};
    cuda->devices = gh_alloc((size_t)count, sizeof(cuda_device));
    *out = &cuda->base;
    return NULL;
}
