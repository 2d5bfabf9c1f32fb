// Tensor maps: checking one, and making it an argument.
#include "runtime/core/tensor_map.h"

#include <inttypes.h>

#include "runtime/core/doubts.h"
#include "runtime/core/launch/launch.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/transfer.h"

enum { FIRST_ARCH = 90, ADDRESS_ALIGN = 16, MEMBER_ALIGN = 128 }; // CUDA 13 declares CUtensorMap with the last

#define REFUSED "cannot make a tensor map: "

static int arch_of(const gh_device *device) { return 10 * device->info.major + device->info.minor; }

static gh_status require_tensor_copies(gh_device *device) {
    GH_RETURN_IF_FAILED(gh_require_device(device->runtime));
    if (arch_of(device) >= FIRST_ARCH) return NULL;
    return gh_fail(GH_UNSUPPORTED,
                   "tensor maps need sm_90 or later, and the device is sm_%d; the emulator takes --arch sm_90a",
                   arch_of(device));
}

gh_status gh_tensor_map_encode(gh_device *device, const gh_tensor_map *map, void *out) {
    GH_LOCKED(device->runtime);
    GH_RETURN_IF_FAILED(require_tensor_copies(device));
    GH_RETURN_IF_FAILED(gh_report_prefix(gh_tensor_map_check(map, arch_of(device)), REFUSED));
    return GH_BACKEND(device->runtime, encode_tensor_map, device->ordinal, map, out);
}

gh_status gh_tensor_map_move(gh_device *device, void *encoded, uint64_t address) {
    GH_LOCKED(device->runtime);
    GH_RETURN_IF_FAILED(require_tensor_copies(device));
    if (address % ADDRESS_ALIGN)
        return gh_fail(GH_INVALID_ARGUMENT, "a tensor's address must be a multiple of %d", ADDRESS_ALIGN);
    return GH_BACKEND(device->runtime, move_tensor_map, device->ordinal, encoded, address);
}

// The driver does not know the buffer's size, and a kernel may well stay within the part that exists.
static gh_report *doubt_extent(gh_view buffer, const gh_tensor_map *map) {
    uint64_t extent = gh_tensor_map_extent(map), bytes = gh_view_bytes(buffer);
    if (extent <= bytes) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "the tensor map describes %" PRIu64 " bytes, but \"%s\" has only %" PRIu64,
                   extent, gh_view_name(buffer), bytes);
}

gh_status gh_tensor_map_argument(gh_device *device, gh_view buffer, gh_tensor_map map, gh_struct *out) {
    if (gh_view_device(buffer) != device)
        return gh_fail(GH_INVALID_ARGUMENT, REFUSED "\"%s\" is not on device %d", gh_view_name(buffer),
                       device->ordinal);
    GH_RETURN_IF_FAILED(gh_view_require_live(buffer));
    uint8_t encoded[GH_TENSOR_MAP_BYTES];
    map.address = gh_buffer_address(buffer);
    GH_RETURN_IF_FAILED(gh_tensor_map_encode(device, &map, encoded));
    GH_RETURN_IF_FAILED(gh_doubt(device->runtime, doubt_extent(buffer, &map)));
    *out = (gh_struct){.align = MEMBER_ALIGN};
    gh_text_add_bytes(&out->bytes, (const char *)encoded, sizeof encoded);
    GH_PUSH(&out->buffers, (gh_struct_member){0, gh_view_retain(buffer)});
    return NULL;
}

gh_status gh_tensor_map_put(const gh_struct *argument, gh_view *out) {
    gh_view tensor = argument->buffers.items[0].buffer, array;
    GH_RETURN_IF_FAILED(gh_array_create(gh_view_runtime(tensor), GH_U8, GH_TENSOR_MAP_BYTES, NULL, &array));
    memcpy(gh_array_access(array, 0, GH_TENSOR_MAP_BYTES, GH_WRITE), argument->bytes.data, GH_TENSOR_MAP_BYTES);
    gh_view_points_to(array, 0, tensor);
    gh_status status = gh_buffer_put(gh_default_allocator(gh_view_device(tensor)), array, "tensor map", out);
    gh_view_release(&array);
    return status;
}

gh_tensor_element gh_tensor_element_for(gh_type type) {
    switch (type) {
    case GH_I16:
    case GH_U16: return GH_TENSOR_U16;
    case GH_I32: return GH_TENSOR_I32;
    case GH_U32: return GH_TENSOR_U32;
    case GH_I64: return GH_TENSOR_I64;
    case GH_U64:
    case GH_PTR: return GH_TENSOR_U64;
    case GH_F16: return GH_TENSOR_F16;
    case GH_BF16: return GH_TENSOR_BF16;
    case GH_F32: return GH_TENSOR_F32;
    case GH_F64: return GH_TENSOR_F64;
    default: return GH_TENSOR_U8;
    }
}
