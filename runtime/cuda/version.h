// The .version of PTX. A compiler writes the newest that it knows, whatever the code needs, and an older driver refuses
// the code for that line alone.
#pragma once

// A new copy of `ptx` that states the newest version which the driver knows; NULL unless it states a newer one.
// `driver_version` is as cudaDriverGetVersion gives it: 13000 for CUDA 13.0.
char *cuda_lower_ptx_version(const char *ptx, int driver_version);
