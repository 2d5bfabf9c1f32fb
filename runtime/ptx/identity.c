#include "runtime/ptx/identity.h"

#include "runtime/ptx/demangle.h"

// Compilers declare most arrays as bytes, so most variables are described in bytes.
static gh_type element_type(ptx_type type) {
    switch (type) {
    case PTX_F32: return GH_F32;
    case PTX_F64: return GH_F64;
    case PTX_S32: return GH_I32;
    case PTX_B16:
    case PTX_U16: return GH_U16;
    case PTX_B32:
    case PTX_U32: return GH_U32;
    case PTX_B64:
    case PTX_U64: return GH_U64;
    default: return GH_U8;
    }
}

gh_identity *ptx_variable_identity(const ptx_variable *variable) {
    char *demangled = gh_demangle_name(variable->name);
    const char *name = demangled;
    // A variable inside a function goes by the name that it has there.
    if (!strncmp(variable->name, "_ZZ", 3) && strrchr(name, ':')) name = strrchr(name, ':') + 1;
    if (!strncmp(name, "__local_depot", strlen("__local_depot"))) name = "stack frame";
    gh_identity *identity = gh_identity_create(name, element_type(variable->type), variable->size, NULL);
    free(demangled);
    return identity;
}
