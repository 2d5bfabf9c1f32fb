// What each fuzz target defines. It returns 0, and aborts if the code under test misbehaves.
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
