#include "runtime/triton/dump.h"

#include "runtime/base/encoding.h"
#include "runtime/base/files.h"
#include "runtime/base/interrupt.h"
#include "runtime/base/paths.h"
#include "runtime/triton/tokens.h"
#include "runtime/triton/types.h"

typedef struct dump_scan {
    gh_triton_dump *out;
    size_t line, inflated_bytes;
    size_t pallas_calls, first_pallas_line;
} dump_scan;

static bool is_any_of(gh_token token, const char *const *names) {
    for (; *names; names++) {
        if (gh_token_is(token, *names)) return true;
    }
    return false;
}

// The name of the target, without quotes, if `token` introduces one; else an empty token.
static gh_token target_after(gh_token token, bool *out_is_mlir) {
    static const char *const operations[] = {"stablehlo.custom_call", "mhlo.custom_call", NULL};
    bool is_hlo = gh_token_is(token, "custom_call_target");
    bool is_attribute = is_hlo || gh_token_is(token, "call_target_name");
    if (!is_attribute && !is_any_of(token, operations)) return (gh_token){"", 0};
    gh_token sign = gh_token_after(token), name = gh_token_after(sign);
    if (!gh_token_is(sign, is_attribute ? "=" : "@")) return (gh_token){"", 0};
    *out_is_mlir = !is_hlo;
    return *name.start == '"' && name.length >= 2 ? (gh_token){name.start + 1, name.length - 2} : name;
}

// An instruction is one line, unless someone has wrapped it within brackets, after a comma, or before a part.
static const char *end_of_instruction(const char *line) {
    static const char *const continuations[] = {"{", ":", "->", ",", NULL};
    gh_token token = gh_token_at(line), last = token;
    for (; token.length; token = gh_token_at(gh_end_of_group(token))) {
        if (gh_token_is(token, "\n") && !gh_token_is(last, ",") && !is_any_of(gh_token_after(token), continuations))
            break;
        last = token;
    }
    return token.start;
}

static gh_status read_opaque_attribute(const char *text, gh_text *out, bool *out_found) {
    gh_token opaque = gh_find_attribute(text, text + strlen(text), "opaque");
    *out_found = *opaque.start == '"';
    return *out_found ? gh_unescape(opaque, GH_ESCAPED_AS_MLIR, out) : NULL;
}

static gh_status read_opaque(const char *instruction, bool is_mlir, gh_text *out) {
    bool found;
    GH_RETURN_IF_FAILED(read_opaque_attribute(instruction, out, &found));
    if (found) return NULL;
    gh_token config = gh_find_attribute(instruction, instruction + strlen(instruction), "backend_config");
    if (*config.start != '"') return gh_fail(GH_BAD_FORMAT, "the Triton call has no backend_config with an opaque");
    GH_RETURN_IF_FAILED(gh_unescape(config, is_mlir ? GH_ESCAPED_AS_MLIR : GH_ESCAPED_AS_C, out));
    if (!out->length || out->data[0] != '{') return NULL;
    char *dictionary = gh_text_take(out); // the FFI form, quoted as a whole
    gh_status status = read_opaque_attribute(dictionary, out, &found);
    free(dictionary);
    return status;
}

static gh_status add_call(dump_scan *scan, const gh_text *opaque) {
    gh_triton_call call;
    GH_RETURN_IF_FAILED(gh_triton_decode(opaque->data, opaque->length, &call));
    call.line = scan->line;
    GH_PUSH(&scan->out->calls, call);
    scan->inflated_bytes += call.inflated_bytes;
    if (gh_interrupted()) return gh_fail(GH_INTERRUPTED, "interrupted");
    if (scan->inflated_bytes <= GH_TRITON_MAX_FILE_BYTES) return NULL;
    return gh_fail(GH_BAD_FORMAT, "the calls so far inflate past the limit of %d MiB", GH_TRITON_MAX_FILE_BYTES >> 20);
}

static gh_status add_instruction(dump_scan *scan, const char *start, const char *end, bool is_mlir) {
    char *instruction = gh_copy_bytes(start, (size_t)(end - start));
    gh_text opaque = {0};
    gh_status status = read_opaque(instruction, is_mlir, &opaque);
    if (!status) status = add_call(scan, &opaque);
    if (!status) gh_triton_read_buffers(instruction, is_mlir, &scan->out->calls.items[scan->out->calls.count - 1]);
    gh_text_free(&opaque);
    free(instruction);
    return status;
}

// The scan goes on from a call's target and not from its end, so that a damaged call cannot swallow those after it.
static gh_status scan_text(dump_scan *scan, const char *text) {
    static const char *const triton[] = {"triton_kernel_call", "triton_kernel_call_ffi", NULL};
    static const char *const pallas[] = {"__gpu$xla.gpu.triton", "mosaic_gpu", "mosaic_gpu_v2", "tpu_custom_call",
                                         NULL};
    const char *line = text, *taken = text;
    bool is_mlir = false, after_comma = false;
    scan->line = 1;
    for (gh_token token = gh_token_at(text); token.length; token = gh_token_after(token)) {
        bool is_newline = gh_token_is(token, "\n");
        scan->line += is_newline;
        if (is_newline && !after_comma) line = token.start + 1;
        after_comma = gh_token_is(token, ",");
        gh_token target = target_after(token, &is_mlir);
        if (is_any_of(target, pallas) && scan->pallas_calls++ == 0) scan->first_pallas_line = scan->line;
        if (!is_any_of(target, triton)) continue;
        if (token.start < taken) return gh_fail(GH_BAD_FORMAT, "the Triton call before this one does not end");
        taken = end_of_instruction(line);
        GH_RETURN_IF_FAILED(add_instruction(scan, line, taken, is_mlir));
    }
    return NULL;
}

static char *remark_on_pallas(const char *name, const dump_scan *scan) {
    return gh_format("%s:%zu: this is a Pallas call (%zu in all), which holds MLIR and no PTX; only jax-triton's "
                     "triton_kernel_call can be read",
                     name, scan->first_pallas_line, scan->pallas_calls);
}

static gh_status parse_text(const char *name, const gh_text *content, gh_triton_dump *out) {
    dump_scan scan = {.out = out};
    gh_status status = scan_text(&scan, content->data);
    if (status) return gh_report_prefix(status, "%s:%zu: ", name, scan.line);
    if (strlen(content->data) < content->length && (out->calls.count || scan.pallas_calls)) {
        return gh_fail(GH_BAD_FORMAT, "%s:%zu: the dump is damaged: it has a NUL byte", name, scan.line);
    }
    if (scan.pallas_calls) out->passed_over = remark_on_pallas(name, &scan);
    if (out->calls.count) return NULL;
    if (out->passed_over) return gh_fail(GH_UNSUPPORTED, "%s", out->passed_over);
    return gh_fail(GH_BAD_FORMAT, "%s is neither a zlib stream nor HLO or StableHLO text with a triton_kernel_call",
                   name);
}

// Some text starts as a zlib stream does, but it has no NUL, and a dump speaks of custom calls.
static bool is_raw(const gh_text *content) {
    const uint8_t *bytes = (const uint8_t *)content->data;
    if (content->length < 2 || strncmp(content->data, "ML\xEFR", 4) == 0) return true;
    bool has_zlib_header = (bytes[0] & 0x8F) == 8 && (bytes[0] << 8 | bytes[1]) % 31 == 0;
    return has_zlib_header && (strlen(content->data) < content->length || !strstr(content->data, "custom_call"));
}

gh_status gh_triton_parse_dump(const char *name, const gh_text *content, gh_triton_dump *out) {
    *out = (gh_triton_dump){0};
    gh_status status = is_raw(content) ? gh_report_prefix(add_call(&(dump_scan){.out = out}, content), "%s: ", name)
                                       : parse_text(name, content, out);
    if (status) gh_triton_dump_free(out);
    return status;
}

gh_status gh_triton_read_dump(const char *path, gh_triton_dump *out) {
    *out = (gh_triton_dump){0};
    gh_text content = {0};
    GH_RETURN_IF_FAILED(gh_file_read(path, GH_TRITON_MAX_FILE_BYTES, &content));
    const char *name = gh_path_for_display(path);
    gh_status status = is_raw(&content) ? NULL : gh_text_decode(name, &content);
    if (!status) status = gh_triton_parse_dump(name, &content, out);
    gh_text_free(&content);
    return status;
}

void gh_triton_dump_free(gh_triton_dump *dump) {
    GH_EACH (call, &dump->calls) gh_triton_call_free(call);
    GH_VEC_FREE(&dump->calls);
    free(dump->passed_over);
    dump->passed_over = NULL;
}
