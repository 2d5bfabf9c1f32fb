// Which buffers a table of pointers leads to.
#pragma once

#include "runtime/core/storage/storage.h"

// Updates what `to` points to, for a copy from `from`; for an overwrite if that is NULL.
void gh_pointees_replace(gh_view to, const gh_view *from);
void gh_pointees_add(gh_view table, gh_view target);
void gh_pointees_clear(gh_storage *storage);
