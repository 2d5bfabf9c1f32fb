// The thread's last error, and the names of errors.
#include "bindings/cuda/engine/call.h"

static cudaError_t get_last_error(void) { return gh_last_error(true); }
GH_CUDA_PLAIN(0, cudaGetLastError, get_last_error);

static cudaError_t peek_at_last_error(void) { return gh_last_error(false); }
GH_CUDA_PLAIN(0, cudaPeekAtLastError, peek_at_last_error);

// NVIDIA's own, from the runtime inside the engine. They need no driver.
GH_CUDA_PLAIN(0, cudaGetErrorName, cudaGetErrorName);
GH_CUDA_PLAIN(0, cudaGetErrorString, cudaGetErrorString);
