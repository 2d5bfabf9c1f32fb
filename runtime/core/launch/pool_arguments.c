// Makes slices of a program's pointers into its suballocations.
//
// On the emulator a slice has addresses of its own. So this is done only if the kernel does nothing with its pointers
// into pools but follow them: one that is stored, or compared with an end or with a loaded pointer, would show it.
#include "runtime/core/launch/kernel.h"
#include "runtime/core/storage/addresses.h"
#include "runtime/core/suballocations.h"

typedef struct pooled_word {
    size_t index;
    uint32_t offset;
    gh_view view; // to the end of its storage
    gh_part part;
} pooled_word;

typedef GH_VEC(pooled_word) pooled_words;

// False if some word rules slices out.
static bool find_words(const gh_kernel *kernel, const gh_argument *arguments, size_t count, pooled_words *out) {
    gh_runtime *runtime = kernel->module->device->runtime;
    bool may_slice = true;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t offset = 0; offset + sizeof(uint64_t) <= kernel->parameters[i].slot.size; offset += 8) {
            uint64_t address;
            memcpy(&address, (const char *)arguments[i].bytes.data + offset, sizeof address);
            ptx_use use = gh_kernel_pointer_use(kernel, i, offset);
            gh_view view = gh_address_lookup(runtime, address);
            if (!view.storage && address) view = gh_address_lookup(runtime, address - 1); // the end of a pool
            may_slice &= !use.indirect;
            gh_partition *partition = view.storage ? view.storage->partition : NULL;
            if (!partition || view.storage->is_freed) continue;
            const gh_part *part = gh_partition_find(partition, view.offset);
            may_slice &= part && !part->identity->freed_at && use.is_address && !use.is_compared &&
                         !(use.direct & PTX_ESCAPES) && gh_buffer_address(view) == address &&
                         (view.storage->device == kernel->module->device || gh_is_mapped(view.storage));
            if (may_slice) GH_PUSH(out, (pooled_word){i, offset, view, *part});
        }
    }
    return may_slice;
}

static gh_status slice_word(const gh_kernel *kernel, const pooled_word *word, gh_view *out) {
    const gh_parameter *parameter = &kernel->parameters[word->index];
    gh_identity *identity = word->part.identity;
    size_t size = gh_type_size(parameter->element);
    bool has_elements =
        parameter->form == GH_FORM_POINTER && (word->part.begin | identity->bytes | word->view.offset) % size == 0;
    gh_view part = {word->view.storage, word->part.begin, identity->bytes, GH_U8, NULL};
    if (has_elements) part = (gh_view){part.storage, part.offset, part.count / size, parameter->element, NULL};
    // The slice is named by where it was suballocated.
    const char *caller = gh_caller();
    gh_set_caller(identity->allocated_at);
    gh_status status = gh_buffer_slice(part, 0, (int64_t)part.count, identity->name, out);
    gh_set_caller(caller);
    GH_RETURN_IF_FAILED(status);
    out->count -= (word->view.offset - out->offset) / gh_type_size(out->type);
    out->offset = word->view.offset;
    return NULL;
}

static gh_status launch_with_slices(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                                    const gh_argument *raw, size_t count, const pooled_words *words) {
    gh_argument *arguments = gh_copy_bytes(raw, count * sizeof *raw);
    gh_struct *structs = gh_alloc(count, sizeof *structs);
    gh_status status = NULL;
    GH_EACH (word, words) {
        gh_view slice;
        const gh_parameter *parameter = &kernel->parameters[word->index];
        if (parameter->form != GH_FORM_POINTER && parameter->form != GH_FORM_BYTES && !parameter->may_be_pointer)
            continue;
        if ((status = slice_word(kernel, word, &slice))) break;
        gh_struct *holder = &structs[word->index];
        if (!holder->align) gh_text_add_bytes(&holder->bytes, raw[word->index].bytes.data, parameter->slot.size);
        holder->align = 1;
        memcpy(holder->bytes.data + word->offset, &(uint64_t){gh_buffer_address(slice)}, sizeof(uint64_t));
        // Mapped memory is no buffer, and goes by its address alone.
        if (gh_is_mapped(slice.storage)) {
            gh_view_release(&slice);
            if (arguments[word->index].kind == GH_ARGUMENT_RAW) arguments[word->index].bytes.data = holder->bytes.data;
            continue;
        }
        GH_PUSH(&holder->buffers, (gh_struct_member){word->offset, slice});
        arguments[word->index] = parameter->form == GH_FORM_BYTES
                                     ? (gh_argument){GH_ARGUMENT_STRUCT, .structure = holder}
                                     : (gh_argument){GH_ARGUMENT_VIEW, .view = slice};
    }
    if (!status) status = gh_stream_launch(stream, kernel, shape, arguments, count);
    for (size_t i = 0; i < count; i++) gh_struct_free(&structs[i]);
    free(structs);
    free(arguments);
    return status;
}

gh_status gh_launch_in_pools(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                             const gh_argument *arguments, size_t count) {
    gh_runtime *runtime = stream->device->runtime;
    GH_LOCKED(runtime);
    runtime->are_pools_suspended &= runtime->held_count > 0;
    pooled_words words = {0};
    bool has_slices = runtime->has_pools && find_words(kernel, arguments, count, &words) && words.count;
    gh_status status = has_slices ? launch_with_slices(stream, kernel, shape, arguments, count, &words)
                                  : gh_stream_launch(stream, kernel, shape, arguments, count);
    GH_VEC_FREE(&words);
    return status;
}
