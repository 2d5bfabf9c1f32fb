// The emulator's memory, as the stand-in uses it. Its backend table cannot map at a chosen address, so this one file
// looks inside.
#include "runtime/emu/machine/machine.h"
#include "runtime/emu/memory/copy.h"
#include "spec/standin/cudart/internal.h"

// Garbage stops after a while, so that a huge buffer stays sparse.
enum { CHUNK_BYTES = 1 << 16, MOST_GARBAGE = 3 << 20 };

static emu_memory *device_memory(void) { return &emu_machine_of(standin.emulator)->memory; }

// The emulator puts paged memory far above any host address.
bool emulated_allocate(int device, uint64_t bytes, gh_memory *out) {
    gh_memory_request request = {.identity = gh_identity_create("device memory", GH_U8, bytes, NULL),
                                 .paging = GH_PAGES_IN_FRONT};
    gh_status status = standin.emulator->calls->allocate(standin.emulator, device, &request, out);
    bool has_room = !status;
    gh_identity_release(request.identity);
    gh_report_free(status);
    return has_room;
}

bool emulated_reserve(uint64_t bytes, gh_memory *out) {
    uint64_t *in_use = &device_memory()->device_bytes[0], by_others = *in_use;
    *in_use = 0;
    bool has_room = emulated_allocate(0, bytes, out);
    if (has_room) emulated_expose(*out, 0, out->address, 0);
    *in_use = by_others;
    return has_room;
}

uint64_t emulated_window(uint64_t address) { return emu_window_of(address); }

void emulated_release(gh_memory memory) { emu_release(device_memory(), memory.handle); }

void emulated_expose(gh_memory memory, int device, uint64_t address, uint64_t bytes) {
    emu_allocation *allocation = memory.handle;
    uint64_t exposed = (uint64_t)(allocation->limit - allocation->lowest);
    must(emu_poison(device_memory(), memory.address + (uint64_t)allocation->lowest, exposed));
    device_memory()->device_bytes[allocation->device] -= exposed;
    device_memory()->device_bytes[device] += bytes;
    allocation->device = device;
    allocation->lowest = (int64_t)(address - memory.address);
    allocation->limit = allocation->lowest + (int64_t)bytes;
}

uint64_t emulated_room(int device) {
    return EMU_DEVICE_BYTES - GH_MIN(device_memory()->device_bytes[device], EMU_DEVICE_BYTES);
}

static void repeat_chunk(uint64_t address, uint8_t *chunk, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes; done += CHUNK_BYTES) {
        gh_endpoint to = {.address = address + done}, from = {.host = chunk};
        must(emu_copy(device_memory(), to, from, GH_MIN(CHUNK_BYTES, bytes - done)));
    }
}

void emulated_set(uint64_t address, uint8_t value, uint64_t bytes) {
    static uint8_t chunk[CHUNK_BYTES];
    if (value == EMU_POISON) {
        must(emu_poison(device_memory(), address, bytes));
    } else {
        repeat_chunk(address, memset(chunk, value, sizeof chunk), bytes);
    }
}

// Neither zero nor the poison, which are what a caller might count on.
static uint8_t garbage(void) { return (uint8_t)(1 + draw(EMU_POISON - 1)); }

void emulated_spoil(uint64_t address, uint64_t bytes) { emulated_set(address, garbage(), GH_MIN(bytes, MOST_GARBAGE)); }

void spoil_host_memory(void *memory, size_t bytes) { memset(memory, garbage(), GH_MIN(bytes, MOST_GARBAGE)); }
