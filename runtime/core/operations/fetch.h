// A program's copy from a device to the host. The host's reads are not seen, so this is the last chance to tell of
// undefined values. They are NaNs here, which pass a test such as `if (fabs(got - wanted) > 1e-5) fail()`.
#pragma once

#include "runtime/core/operations/operations.h"

// As gh_create_copy. Undefined values among those that it brings are a doubt: a program may well ignore them.
GH_MUST_USE gh_status gh_create_fetch(gh_stream *stream, gh_view to, gh_view from, gh_op **out);
