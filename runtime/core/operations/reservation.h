// The part of reservations that freeing a pointer needs. pointers.h has the rest.
#pragma once

#include "runtime/core/operations/operations.h"

// Makes an occupied reservation vacant, in the order of `stream`, or of the host if that is NULL.
GH_MUST_USE gh_status gh_reservation_free(gh_storage *storage, gh_stream *stream);
