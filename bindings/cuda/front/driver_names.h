// The few functions of the Driver API that a program may link to. The includer defines EXPORT.

// Those that make tensor maps, and what usually comes with them.
EXPORT(cuDeviceGet)
EXPORT(cuDeviceGetAttribute)
EXPORT(cuGetErrorName)
EXPORT(cuGetErrorString)
EXPORT(cuInit)
EXPORT(cuTensorMapEncodeIm2col)
EXPORT(cuTensorMapEncodeTiled)
EXPORT(cuTensorMapReplaceAddress)

// Virtual memory management. No device claims it, so a program that asks first does without; a call is refused.
EXPORT(cuMemAddressFree)
EXPORT(cuMemAddressReserve)
EXPORT(cuMemCreate)
EXPORT(cuMemGetAllocationGranularity)
EXPORT(cuMemMap)
EXPORT(cuMemRelease)
EXPORT(cuMemSetAccess)
EXPORT(cuMemUnmap)

// NVTX looks for this in the library that NVTX_INJECTION64_PATH names.
EXPORT(InitializeInjectionNvtxExtension)
