#include "runtime/ptx/lines.h"

const ptx_location *ptx_user_location(const ptx_location *location) {
    while (location && (!ptx_has_line(location) || location->file->is_library)) location = location->inlined_at;
    return location;
}
