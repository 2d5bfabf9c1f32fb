// A Lua script that replays the calls of a file.
#include <inttypes.h>

#include "bindings/cli/commands/inspect.h"
#include "runtime/base/paths.h"
#include "runtime/triton/types.h"

enum {
    // A buffer of unknown size gets this much for each block, within these bounds.
    GUESS_PER_BLOCK = 1 << 14,
    LEAST_GUESS = 1 << 20,
    GREATEST_GUESS = 1 << 26,
    WIDEST_ELEMENT_BYTES = 16,
};

// The result is one line of ASCII, so it is as safe in a comment as in code.
static void add_lua_string(gh_text *out, const char *bytes, size_t size) {
    gh_text_add(out, "\"");
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)bytes[i];
        gh_text_printf(out, byte < ' ' || byte > '~' || byte == '"' || byte == '\\' ? "\\x%02X" : "%c", byte);
    }
    gh_text_add(out, "\"");
}

static uint64_t guess_count(const gh_triton_config *config, const gh_triton_parameter *parameter, gh_type type) {
    uint64_t count = GUESS_PER_BLOCK;
    for (size_t i = 0; i < 3; i++) count = GH_MIN(count * config->grid[i], (uint64_t)GREATEST_GUESS);
    uint64_t zeroed =
        parameter->bytes_to_zero / gh_type_size(type) + (parameter->bytes_to_zero % gh_type_size(type) != 0);
    return zeroed ? zeroed : GH_MAX(count, (uint64_t)LEAST_GUESS); // jax-triton zeroes whole outputs
}

static void add_buffer(gh_text *out, size_t number, const gh_triton_buffer *buffer, const char *name) {
    const char *type = gh_type_names[buffer->type];
    if (buffer->alias)
        gh_text_printf(out, "  buffers[%zu] = buffers[%zu]", number, buffer->alias);
    else if (buffer->is_result)
        gh_text_printf(out, "  buffers[%zu] = dev:alloc(\"%s\", %" PRIu64 ", ", number, type, buffer->count);
    else
        gh_text_printf(out, "  buffers[%zu] = dev:put(gpu.random(\"%s\", %" PRIu64 "%s), ", number, type, buffer->count,
                       strcmp(buffer->type_name, "bool") == 0 ? ", { min = 0, max = 1 }" : "");
    if (!buffer->alias) add_lua_string(out, name, strlen(name));
    gh_text_add(out, buffer->alias ? "" : ")");
    gh_text_add(out, buffer->has_shape ? "\n" : " -- a guess: set the real type and size\n");
}

// `buffer` is what the dump or the IR says, which may be nothing.
static gh_triton_buffer completed(gh_triton_buffer buffer, const gh_triton_config *config,
                                  const gh_triton_parameter *parameter) {
    if (!buffer.has_type) {
        buffer.type = *buffer.type_name ? GH_U8 : GH_F32;
        buffer.count = GH_MIN(buffer.count, (uint64_t)INT64_MAX / WIDEST_ELEMENT_BYTES) * WIDEST_ELEMENT_BYTES;
    }
    if (!buffer.has_shape) buffer.count = guess_count(config, parameter, buffer.type);
    buffer.has_shape &= buffer.has_type;
    return buffer;
}

static void add_buffers(gh_text *out, const gh_triton_call *call) {
    const gh_triton_config *config = call->configs.items;
    gh_triton_declarations declarations = gh_triton_read_declarations(&config->kernel, config->parameters.count);
    for (size_t i = 0, arrays = 0; i < config->parameters.count; i++) {
        if (!gh_triton_takes_buffer(config->parameters.items[i].kind)) continue;
        gh_triton_buffer known = declarations.count ? declarations.items[i].element : (gh_triton_buffer){0};
        known.has_shape = false;
        if (call->buffers.count) known = call->buffers.items[arrays];
        arrays++;
        char *name = declarations.count ? gh_copy_string(declarations.items[i].name) : gh_format("buffer %zu", arrays);
        gh_triton_buffer buffer = completed(known, config, &config->parameters.items[i]);
        add_buffer(out, arrays, &buffer, name);
        free(name);
    }
    GH_VEC_FREE(&declarations);
}

void gh_inspect_write_scenario(const char *path, const gh_triton_dump *dump, size_t chosen, gh_text *out) {
    gh_text_add(out, "-- Replays Triton calls under every guard. The inputs are random: give real values to any that\n"
                     "-- holds indices or lengths, and check the results with gpu.assert_close.\n"
                     "local gpu = require \"gpuharness\"\n"
                     "local dev = gpu.device()\n"
                     "local calls = gpu.triton.read ");
    char *absolute = gh_absolute_path(path);
    add_lua_string(out, absolute, strlen(absolute));
    free(absolute);
    gh_text_add(out, "\n");
    for (size_t i = 0; i < dump->calls.count; i++) {
        if (!gh_inspect_selects(chosen, i)) continue;
        const gh_text *name = &dump->calls.items[i].configs.items[0].kernel.name;
        gh_text_add(out, "\ndo -- kernel ");
        add_lua_string(out, name->data, name->length);
        gh_text_add(out, "\n  local buffers = {}\n");
        add_buffers(out, &dump->calls.items[i]);
        gh_text_printf(out, "  dev.default_stream:replay(calls[%zu], table.unpack(buffers))\n  gpu.check()\nend\n",
                       i + 1);
    }
}
