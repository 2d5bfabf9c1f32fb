// The Driver API's calls that make tensor maps, which programs get through cudaGetDriverEntryPoint or link to.
#pragma once

#include "bindings/cuda/engine/seam.h"

// NULL unless `name` is one of them.
gh_cudart_function gh_tensor_map_entry_point(const char *name);
