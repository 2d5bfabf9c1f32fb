// A typical card of a compute capability, for a device that has no driver to ask.
#pragma once

#include "runtime/backend.h"

// The value of a cudaDeviceAttr. False if there is no such attribute.
bool gh_card_attribute(const gh_device_info *info, int ordinal, int attribute, int *out);
// The value that a cudaLimit starts with. False if such a card has no such limit.
bool gh_card_limit(const gh_device_info *info, int limit, size_t *out);
