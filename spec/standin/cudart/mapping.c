// The driver's calls for virtual memory, and the entry point that hands them out. Where the driver and the runtime
// both have an error, it has the same number.
#include <cudaTypedefs.h>
#include <unistd.h>

#include "spec/standin/cudart/internal.h"

enum { GRANULE = 2 << 20, RECOMMENDED_GRANULE = 2 * GRANULE, DEVICE_HANDLE_BASE = 100, SPOILED_AT_EACH_END = 16 << 10 };

#define RETURN_IF_REFUSED(call) \
    do { \
        CUresult result_ = (CUresult)(call); \
        if (result_) return result_; \
    } while (0)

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

// Unlike the runtime's calls, these start nothing.
static cudaError_t enter_with_context(const char *call, cudaError_t failure) {
    RETURN_IF_ERROR(enter_driver(call, failure));
    REQUIRE(standin.has_context[current_device], "no context is current");
    return standin.settings.machine == STANDIN_NO_MAPPING ? cudaErrorNotSupported : noticed_fault();
}

static CUresult device_get(CUdevice *device, int ordinal) {
    RETURN_IF_REFUSED(enter_driver("cuDeviceGet", cudaErrorUnknown));
    require_device(ordinal);
    *device = DEVICE_HANDLE_BASE + ordinal;
    return CUDA_SUCCESS;
}

static CUresult device_get_attribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    RETURN_IF_REFUSED(enter_driver("cuDeviceGetAttribute", cudaErrorUnknown));
    REQUIRE(device >= DEVICE_HANDLE_BASE && device < DEVICE_HANDLE_BASE + DEVICES, "%d is not from cuDeviceGet",
            device);
    REQUIRE(attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, "the stand-in lacks attribute %d",
            attribute);
    *value = standin.settings.machine != STANDIN_NO_MAPPING;
    return CUDA_SUCCESS;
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
    RETURN_IF_REFUSED(enter_with_context("cuMemGetAllocationGranularity", cudaErrorUnknown));
    device_of(properties);
    *granularity = option == CU_MEM_ALLOC_GRANULARITY_MINIMUM ? GRANULE : RECOMMENDED_GRANULE;
    return CUDA_SUCCESS;
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                       unsigned long long flags) {
    RETURN_IF_REFUSED(enter_with_context("cuMemCreate", cudaErrorMemoryAllocation));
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
    RETURN_IF_REFUSED(excuse_if_failed(object_if_alive(key), enter_with_context("cuMemRelease", cudaErrorUnknown)));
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

static CUresult reserve(CUdeviceptr *address, size_t size, size_t alignment, __attribute__((unused)) CUdeviceptr hint,
                        unsigned long long flags) {
    RETURN_IF_REFUSED(enter_with_context("cuMemAddressReserve", cudaErrorMemoryAllocation));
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
    RETURN_IF_REFUSED(excuse_if_failed((object *)self, enter_with_context("cuMemAddressFree", cudaErrorUnknown)));
    REQUIRE(self && self->address == address && self->bytes == size, "this is not exactly one reservation");
    if (self->mapping && self->mapping->object.is_excused) return CUDA_ERROR_INVALID_VALUE;
    REQUIRE(!self->mapping, "part of the range is still mapped");
    object_destroy(&self->object);
    return CUDA_SUCCESS;
}

static CUresult map(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                    unsigned long long flags) {
    RETURN_IF_REFUSED(enter_with_context("cuMemMap", cudaErrorMemoryAllocation));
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
    RETURN_IF_REFUSED(enter_with_context("cuMemSetAccess", cudaErrorMemoryAllocation));
    reservation *self = mapped_exactly(address, size);
    REQUIRE(count == 1 && device_at(grants->location) == self->mapping->device &&
                grants->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE && !self->mapping->is_accessible,
            "the stand-in grants only reading and writing, once, to the memory's own device");
    self->mapping->is_accessible = true;
    emulated_expose(self->window, self->mapping->device, address, size);
    emulated_spoil(address, SPOILED_AT_EACH_END);
    emulated_spoil(address + size - SPOILED_AT_EACH_END, SPOILED_AT_EACH_END);
    return CUDA_SUCCESS;
}

// It does not wait: a kernel that is still queued will fault.
static CUresult unmap(CUdeviceptr address, size_t size) {
    cudaError_t error = enter_with_context("cuMemUnmap", cudaErrorUnknown);
    reservation *self = mapped_exactly(address, size);
    excuse_if_failed(&self->object, error);
    RETURN_IF_REFUSED(excuse_if_failed(&self->mapping->object, error));
    if (standin.fault) return (CUresult)synchronize_device();
    region_destroy(self->mapping);
    self->mapping = NULL;
    emulated_expose(self->window, 0, address, 0);
    return CUDA_SUCCESS;
}

typedef struct entry_point {
    const char *name;
    unsigned since;
    void (*function)(void);
} entry_point;

// The conditional makes the compiler compare each function with the toolkit's type for it.
#define ENTRY(name, since, function) \
    { #name, since, (void (*)(void))(1 ? function : (PFN_##name##_v##since)0) }

static const entry_point entry_points[] = {
    ENTRY(cuDeviceGet, 2000, device_get),
    ENTRY(cuDeviceGetAttribute, 2000, device_get_attribute),
    ENTRY(cuMemGetAllocationGranularity, 10020, get_granularity),
    ENTRY(cuMemCreate, 10020, create),
    ENTRY(cuMemRelease, 10020, release),
    ENTRY(cuMemAddressReserve, 10020, reserve),
    ENTRY(cuMemAddressFree, 10020, free_addresses),
    ENTRY(cuMemMap, 10020, map),
    ENTRY(cuMemSetAccess, 10020, set_access),
    ENTRY(cuMemUnmap, 10020, unmap),
};

static enum cudaDriverEntryPointQueryResult look_up(const char *symbol, unsigned version, void **out) {
    *out = NULL;
    for (size_t i = 0; i < GH_COUNT(entry_points) && standin.settings.machine != STANDIN_NO_ENTRY_POINTS; i++) {
        if (strcmp(symbol, entry_points[i].name) != 0) continue;
        if (version < entry_points[i].since) return cudaDriverEntryPointVersionNotSufficent;
        memcpy(out, &entry_points[i].function, sizeof *out);
        return cudaDriverEntryPointSuccess;
    }
    return cudaDriverEntryPointSymbolNotFound;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr, unsigned cudaVersion,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
    RETURN_IF_ERROR(enter_driver(__func__, cudaErrorNotSupported));
    REQUIRE(flags <= cudaEnablePerThreadDefaultStream, "unknown flags %llu", flags);
    // The oldest driver that runs this runtime is the first of its major version.
    if (cudaVersion > DRIVER_VERSION / 1000 * 1000) return cudaErrorInvalidValue;
    enum cudaDriverEntryPointQueryResult result = look_up(symbol, cudaVersion, funcPtr);
    if (driverStatus) *driverStatus = result;
    return cudaSuccess;
}
