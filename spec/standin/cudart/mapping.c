// The driver's calls for virtual memory.
#include <unistd.h>

#include "spec/standin/cudart/internal.h"

enum { GRANULE = 2 << 20, RECOMMENDED_GRANULE = 2 * GRANULE, SPOILED_AT_EACH_END = 16 << 10 };

typedef struct physical {
    object object;
    int device;
    uint64_t bytes;
} physical;

// The emulator has one range in each window, so a reservation holds one mapping at a time.
typedef struct reservation {
    object object;
    gh_memory window;
    uint64_t address, bytes;
    region *mapping;
} reservation;

static gh_map reservations; // by window

static cudaError_t enter_mapping(const char *call, cudaError_t failure) {
    RETURN_IF_ERROR(enter_with_context(call, failure));
    return standin.settings.machine == STANDIN_NO_MAPPING ? cudaErrorNotSupported : cudaSuccess;
}

static int device_at(CUmemLocation location) {
    REQUIRE(location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id >= 0 && location.id < DEVICES,
            "the location is not a device's ordinal");
    return location.id;
}

static int device_of(const CUmemAllocationProp *properties) {
    static const CUmemAllocationProp zeros;
    REQUIRE(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED, "the type must be pinned");
    REQUIRE(!properties->requestedHandleTypes && !properties->win32HandleMetaData &&
                memcmp(&properties->allocFlags, &zeros.allocFlags, sizeof zeros.allocFlags) == 0,
            "the other properties must be zero");
    return device_at(properties->location);
}

static CUresult get_granularity(size_t *granularity, const CUmemAllocationProp *properties,
                                CUmemAllocationGranularity_flags option) {
    RETURN_IF_REFUSED(enter_mapping("cuMemGetAllocationGranularity", cudaErrorUnknown));
    device_of(properties);
    *granularity = option == CU_MEM_ALLOC_GRANULARITY_MINIMUM ? GRANULE : RECOMMENDED_GRANULE;
    return CUDA_SUCCESS;
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                       unsigned long long flags) {
    RETURN_IF_REFUSED(enter_mapping("cuMemCreate", cudaErrorMemoryAllocation));
    REQUIRE(size && size % GRANULE == 0 && !flags, "the size must be a multiple of the granularity, and the flags 0");
    int device = device_of(properties);
    if (size > emulated_room(device)) return CUDA_ERROR_OUT_OF_MEMORY;
    physical *self = object_create(PHYSICAL, sizeof *self, NULL);
    self->device = device;
    self->bytes = size;
    *handle = (uintptr_t)self->object.handle;
    return CUDA_SUCCESS;
}

static CUresult release(CUmemGenericAllocationHandle handle) {
    const void *key = (void *)(uintptr_t)handle;
    RETURN_IF_REFUSED(excuse_if_failed(object_if_alive(key), enter_mapping("cuMemRelease", cudaErrorUnknown)));
    object_destroy(object_of(PHYSICAL, key));
    return CUDA_SUCCESS;
}

static reservation *reservation_near(uint64_t address) {
    uint64_t window = emulated_window(address);
    return gh_map_get(&reservations, &window, sizeof window);
}

static void destroy_reservation(void *item) {
    reservation *self = item;
    uint64_t window = emulated_window(self->address);
    gh_map_remove(&reservations, &window, sizeof window);
    emulated_release(self->window);
}

static CUresult reserve(CUdeviceptr *address, size_t size, size_t alignment, GH_UNUSED CUdeviceptr hint,
                        unsigned long long flags) {
    RETURN_IF_REFUSED(enter_mapping("cuMemAddressReserve", cudaErrorMemoryAllocation));
    REQUIRE(size && size % (size_t)getpagesize() == 0 && !(alignment & (alignment - 1)) && !flags,
            "the size must be whole pages, the alignment a power of two, and the flags 0");
    // No better aligned than was asked for.
    uint64_t skew = alignment ? alignment : GRANULE;
    gh_memory window;
    if (size > SIZE_MAX - skew || !emulated_reserve(skew + size, &window)) return CUDA_ERROR_OUT_OF_MEMORY;
    reservation *self = object_create(RESERVATION, sizeof *self, destroy_reservation);
    self->window = window;
    self->address = *address = window.address + skew;
    self->bytes = size;
    uint64_t key = emulated_window(self->address);
    gh_map_set(&reservations, &key, sizeof key, self);
    return CUDA_SUCCESS;
}

static CUresult free_addresses(CUdeviceptr address, size_t size) {
    reservation *self = reservation_near(address);
    RETURN_IF_REFUSED(excuse_if_failed((object *)self, enter_mapping("cuMemAddressFree", cudaErrorUnknown)));
    REQUIRE(self && self->address == address && self->bytes == size, "this is not exactly one reservation");
    if (self->mapping && self->mapping->object.is_excused) return CUDA_ERROR_INVALID_VALUE;
    REQUIRE(!self->mapping, "part of the range is still mapped");
    object_destroy(&self->object);
    return CUDA_SUCCESS;
}

static CUresult map(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                    unsigned long long flags) {
    RETURN_IF_REFUSED(enter_mapping("cuMemMap", cudaErrorMemoryAllocation));
    const physical *memory = object_of(PHYSICAL, (void *)(uintptr_t)handle);
    reservation *self = reservation_near(address);
    REQUIRE(self && address >= self->address && address + size <= self->address + self->bytes,
            "the range is not reserved");
    REQUIRE(address % GRANULE == 0 && size == memory->bytes && !offset && !flags,
            "a mapping must be aligned to the granularity and cover its allocation, with offset and flags 0");
    REQUIRE(!self->mapping, "the reservation already has a mapping");
    self->mapping = region_create(MAPPING, address, size, memory->device, NULL);
    return CUDA_SUCCESS;
}

static reservation *mapped_exactly(CUdeviceptr address, size_t size) {
    reservation *self = reservation_near(address);
    REQUIRE(self && self->mapping && self->mapping->address == address && self->mapping->bytes == size,
            "this is not exactly one mapping");
    return self;
}

static CUresult set_access(CUdeviceptr address, size_t size, const CUmemAccessDesc *grants, size_t count) {
    RETURN_IF_REFUSED(enter_mapping("cuMemSetAccess", cudaErrorMemoryAllocation));
    reservation *self = mapped_exactly(address, size);
    REQUIRE(count == 1 && device_at(grants->location) == self->mapping->device &&
                grants->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE && !self->mapping->is_accessible,
            "the stand-in grants only reading and writing, once, to the memory's own device");
    self->mapping->is_accessible = true;
    emulated_expose(self->window, self->mapping->device, address, size);
    emulated_spoil(address, SPOILED_AT_EACH_END);
    emulated_spoil(address + size - SPOILED_AT_EACH_END, SPOILED_AT_EACH_END);
    perhaps_synchronize();
    return CUDA_SUCCESS;
}

// It may wait, but too late for a kernel that is still queued, which will fault.
static CUresult unmap(CUdeviceptr address, size_t size) {
    cudaError_t error = enter_mapping("cuMemUnmap", cudaErrorUnknown);
    reservation *self = mapped_exactly(address, size);
    excuse_if_failed(&self->object, error);
    RETURN_IF_REFUSED(excuse_if_failed(&self->mapping->object, error));
    if (standin.fault) return (CUresult)synchronize_device();
    region_destroy(self->mapping);
    self->mapping = NULL;
    emulated_expose(self->window, 0, address, 0);
    perhaps_synchronize();
    return CUDA_SUCCESS;
}

const entry_point mapping_entry_points[] = {
    ENTRY(cuMemGetAllocationGranularity, 10020, get_granularity),
    ENTRY(cuMemCreate, 10020, create),
    ENTRY(cuMemRelease, 10020, release),
    ENTRY(cuMemAddressReserve, 10020, reserve),
    ENTRY(cuMemAddressFree, 10020, free_addresses),
    ENTRY(cuMemMap, 10020, map),
    ENTRY(cuMemSetAccess, 10020, set_access),
    ENTRY(cuMemUnmap, 10020, unmap),
    {0},
};
