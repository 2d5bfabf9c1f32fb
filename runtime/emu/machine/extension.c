#include "runtime/emu/machine/extension.h"

void *emu_state_of(emu_block *block, const emu_extension *extension) {
    GH_EACH (attached, &block->attachments) {
        if (attached->extension == extension) return attached->state;
    }
    void *state = emu_alloc_lanes(extension->size);
    GH_PUSH(&block->attachments, (emu_attachment){extension, state});
    return state;
}

// A hook may attach another extension, so these two go by index.
void emu_extensions_end_threads(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    for (size_t i = 0; i < warp->block->attachments.count; i++) {
        emu_attachment attached = warp->block->attachments.items[i];
        if (attached.extension->end_threads) attached.extension->end_threads(attached.state, warp, instruction, lanes);
    }
}

void emu_extensions_end_block(emu_block *block) {
    for (size_t i = 0; i < block->attachments.count; i++) {
        emu_attachment attached = block->attachments.items[i];
        if (attached.extension->end_block) attached.extension->end_block(attached.state, block);
    }
}

void emu_extensions_release(emu_block *block) {
    GH_EACH (attached, &block->attachments) {
        if (attached->extension->release) attached->extension->release(attached->state);
        free(attached->state);
    }
    GH_VEC_FREE(&block->attachments);
}
