// The accesses of an asynchronous operation, by range instead of by lane. isa/effects/completion.h starts and ends one.
//
// The bytes move at once. For the checks the operation lasts until a thread knows that it has completed.
//
// Each function returns false if it ended the launch. What is out of bounds is reported, is not stored, and loads as
// defined zeros. None checks alignment: the instruction knows its own rules. `space` is PTX_GLOBAL or PTX_SHARED, and
// a shared address may be any block's of the cluster. Marks go one to a byte.
#pragma once

#include "runtime/emu/access/access.h"

enum { EMU_CHUNK_BYTES = 16 };

// Sets `marks` too, and the operation's `has_read_undefined` if any is not EMU_DEFINED.
bool emu_bulk_read(emu_operation *operation, ptx_space space, uint64_t address, uint32_t length, uint8_t *bytes,
                   emu_mark *marks);
// `marks` is NULL if all are defined.
bool emu_bulk_write(emu_operation *operation, ptx_space space, uint64_t address, uint32_t length, const uint8_t *bytes,
                    const emu_mark *marks);

// Combines `length` bytes of operands into memory. An aligned element is never cut in two.
typedef void emu_combiner(const void *context, uint8_t *memory, const uint8_t *operands, uint32_t length);

// A reduction, which is atomic. An element of `element_bytes` stays or becomes undefined if either side has such a
// byte.
bool emu_bulk_update(emu_operation *operation, ptx_space space, uint64_t address, uint32_t length, const uint8_t *bytes,
                     const emu_mark *marks, uint32_t element_bytes, emu_combiner *combine, const void *context);

// The quick way through swizzled shared memory: `count` aligned chunks, which lie one after another in `bytes`.
// A gather sets `marks` only if it sets `has_read_undefined`, or that was set before.
bool emu_bulk_gather(emu_operation *operation, const uint32_t *addresses, uint32_t count, uint8_t *bytes,
                     emu_mark *marks);
bool emu_bulk_scatter(emu_operation *operation, const uint32_t *addresses, uint32_t count, const uint8_t *bytes,
                      const emu_mark *marks);
