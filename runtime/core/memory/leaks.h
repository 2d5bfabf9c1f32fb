// Watching for buffers that are never freed.
#pragma once

#include "runtime/core/memory/memory.h"

void gh_leak_watches_add(gh_storage *storage);
