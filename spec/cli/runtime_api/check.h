// A failed check prints its line, and ends the program with status 3.
#pragma once

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(3)))
#define OK(call) CHECK((call) == cudaSuccess)
// The call returns the error, which is then the last one until that is taken.
#define FAILS(call, error) \
    CHECK((call) == (error) && cudaPeekAtLastError() == (error) && cudaGetLastError() == (error) && !cudaGetLastError())
#define LAUNCH_FAILS(error) CHECK(cudaGetLastError() == (error))
