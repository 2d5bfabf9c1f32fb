// How reports name a variable.
#pragma once

#include "runtime/base/identity.h"
#include "runtime/ptx/ptx.h"

// A new identity, with the name that the source has for it.
gh_identity *ptx_variable_identity(const ptx_variable *variable);
