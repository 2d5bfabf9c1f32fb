// What a program may ask and set about a kernel.
#include "bindings/cuda/calls/occupancy.h"

GH_CUDA_CALL(cudaFuncGetAttributes, (struct cudaFuncAttributes * attr, const void *function), (attr, function)) {
    GH_REQUIRE_POINTER(attr);
    gh_loaded_kernel *self;
    int max_threads, cluster[3];
    GH_RETURN_IF_FAILED(gh_call_kernel(call, function, &self));
    GH_RETURN_IF_FAILED(gh_largest_block(call, self, &max_threads));
    gh_required_cluster(self, cluster);
    const gh_kernel_attributes *known = &self->attributes;
    *attr = (struct cudaFuncAttributes){
        .sharedSizeBytes = (size_t)known->static_shared_bytes,
        .constSizeBytes = (size_t)known->constant_bytes,
        .localSizeBytes = (size_t)known->local_bytes,
        .maxThreadsPerBlock = max_threads,
        .numRegs = known->registers,
        .ptxVersion = known->ptx_arch,
        .binaryVersion = known->binary_arch,
        .maxDynamicSharedSizeBytes = self->dynamic_shared_limit,
        .preferredShmemCarveout = self->carveout,
        .clusterDimMustBeSet = known->needs_cluster_size,
        .requiredClusterWidth = cluster[0],
        .requiredClusterHeight = cluster[1],
        .requiredClusterDepth = cluster[2],
        .clusterSchedulingPolicyPreference = self->cluster_policy,
        .nonPortableClusterSizeAllowed = self->allows_large_clusters,
    };
    return NULL;
}

static gh_status set_within(gh_call *call, const char *what, _Atomic int *setting, int value, int least, int most) {
    if (value < least || value > most)
        return gh_call_misuse(call, cudaErrorInvalidValue, "%s is %d, but must be from %d to %d", what, value, least,
                              most);
    *setting = value;
    return NULL;
}

static gh_status set_attribute(gh_call *call, const void *function, enum cudaFuncAttribute attribute, int value) {
    gh_loaded_kernel *self;
    GH_RETURN_IF_FAILED(gh_call_kernel(call, function, &self));
    int room = (int)gh_device_describe(call->device)->max_shared_bytes - self->attributes.static_shared_bytes;
    switch (attribute) {
    case cudaFuncAttributeMaxDynamicSharedMemorySize:
        return set_within(call, "the dynamic shared memory", &self->dynamic_shared_limit, value, 0, room);
    case cudaFuncAttributePreferredSharedMemoryCarveout:
        return set_within(call, "the carveout", &self->carveout, value, cudaSharedmemCarveoutDefault,
                          cudaSharedmemCarveoutMaxShared);
    case cudaFuncAttributeRequiredClusterWidth:
    case cudaFuncAttributeRequiredClusterHeight:
    case cudaFuncAttributeRequiredClusterDepth:
        if (self->attributes.required_cluster[0])
            return gh_call_misuse(call, cudaErrorNotPermitted, "%s was compiled with a cluster's size",
                                  gh_kernel_name(self->kernel));
        return set_within(call, "the cluster's size", &self->cluster[attribute - cudaFuncAttributeRequiredClusterWidth],
                          value, 0, INT32_MAX);
    case cudaFuncAttributeNonPortableClusterSizeAllowed: self->allows_large_clusters = value; return NULL;
    case cudaFuncAttributeClusterSchedulingPolicyPreference:
        return set_within(call, "the policy", &self->cluster_policy, value, 0,
                          cudaClusterSchedulingPolicyLoadBalancing);
    default: return gh_call_misuse(call, cudaErrorInvalidValue, "attribute %d cannot be set", (int)attribute);
    }
}

GH_CUDA_CALL(cudaFuncSetAttribute, (const void *function, enum cudaFuncAttribute attribute, int value),
             (function, attribute, value)) {
    return set_attribute(call, function, attribute, value);
}

GH_CUDA_CALL(cudaKernelSetAttributeForDevice,
             (cudaKernel_t kernel, enum cudaFuncAttribute attribute, int value, int ordinal),
             (kernel, attribute, value, ordinal)) {
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &call->device));
    return set_attribute(call, kernel, attribute, value);
}

static gh_status take_hint(gh_call *call, const void *function, unsigned value, unsigned most) {
    GH_RETURN_IF_FAILED(gh_call_kernel(call, function, &(gh_loaded_kernel *){NULL}));
    return value <= most ? NULL : gh_call_misuse(call, cudaErrorInvalidValue, "%u is not a configuration", value);
}

GH_CUDA_CALL(cudaFuncSetCacheConfig, (const void *function, enum cudaFuncCache config), (function, config)) {
    return take_hint(call, function, config, cudaFuncCachePreferEqual);
}

GH_CUDA_CALL_IN(0, cudaFuncSetSharedMemConfig, (const void *function, enum cudaSharedMemConfig config),
                (function, config)) {
    return take_hint(call, function, config, cudaSharedMemBankSizeEightByte);
}

GH_CUDA_CALL(cudaFuncGetName, (const char **name, const void *function), (name, function)) {
    GH_REQUIRE_POINTER(name);
    gh_loaded_kernel *self;
    GH_RETURN_IF_FAILED(gh_call_kernel(call, function, &self));
    *name = self->symbol;
    return NULL;
}

GH_CUDA_CALL(cudaFuncGetParamInfo, (const void *function, size_t index, size_t *paramOffset, size_t *paramSize),
             (function, index, paramOffset, paramSize)) {
    GH_REQUIRE_POINTER(paramOffset);
    gh_loaded_kernel *self;
    size_t count;
    GH_RETURN_IF_FAILED(gh_call_kernel(call, function, &self));
    const gh_parameter *parameters = gh_kernel_parameters(self->kernel, &count);
    // Asking until it fails is the only way to count them.
    if (index >= count) return gh_call_answer(call, cudaErrorInvalidValue);
    *paramOffset = parameters[index].slot.offset;
    if (paramSize) *paramSize = parameters[index].slot.size;
    return NULL;
}
