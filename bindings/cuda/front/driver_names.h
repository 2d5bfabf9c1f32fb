// The few functions of the Driver API that a program may link to: those that make tensor maps, and what usually comes
// with them. The includer defines EXPORT.
EXPORT(cuGetErrorName)
EXPORT(cuGetErrorString)
EXPORT(cuInit)
EXPORT(cuTensorMapEncodeIm2col)
EXPORT(cuTensorMapEncodeTiled)
EXPORT(cuTensorMapReplaceAddress)
