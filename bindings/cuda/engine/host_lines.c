#include "bindings/cuda/engine/host_lines.h"

#include <dlfcn.h>

#include "runtime/base/text.h"

const char *gh_host_lines(const void *return_address) {
    Dl_info object;
    if (!dladdr(return_address, &object)) return NULL;
    char *place = gh_format("%s+%#tx", object.dli_fname, (const char *)return_address - (char *)object.dli_fbase);
    const char *interned = gh_intern(place);
    free(place);
    return interned;
}
