// Where an address leads. With the check off, an access is still kept to what a GPU would have mapped.
#pragma once

#include "runtime/emu/access/access.h"

typedef enum emu_verdict { EMU_INSIDE, EMU_DROPPED, EMU_FAULTED } emu_verdict;

// Fills in the span from its `lane` and `count`, and cuts it short where it would leave its page or its bounds. If it
// is not inside, that has been reported, and it is one lane. `bytes` is left unset in global memory.
emu_verdict emu_locate(const emu_access *access, emu_span *span);
