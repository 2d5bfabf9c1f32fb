// Decoding calls and dumps. The files in spec/data/triton were written by JAX; the other messages are spelt out by
// hand.
#include <zlib.h>

#include "runtime/base/files.h"
#include "runtime/triton/dump.h"
#include "runtime/triton/types.h"
#include "spec/support/unit.h"

#define BYTES(literal) (literal), sizeof(literal) - 1

static gh_text compressed(const void *message, size_t size) {
    uLongf length = compressBound(size);
    char *bytes = gh_alloc(length + 1, 1);
    assert_int_equal(compress2((Bytef *)bytes, &length, message, size, Z_BEST_SPEED), Z_OK);
    return (gh_text){bytes, length, length + 1};
}

static gh_status decode_message(const void *message, size_t size, gh_triton_call *out) {
    gh_text opaque = compressed(message, size);
    gh_status status = gh_triton_decode(opaque.data, opaque.length, out);
    gh_text_free(&opaque);
    return status;
}

// A plain call with only a kernel, whose fields are given.
static gh_triton_call call_with_kernel(const char *fields, size_t size) {
    char message[128] = {'\x0A', (char)(size + 2), '\x0A', (char)size};
    memcpy(message + 4, fields, size);
    gh_triton_call call;
    assert_ok(decode_message(message, size + 4, &call));
    return call;
}

// Each BLOB in `pattern` becomes the least call, with so many arrays, escaped as MLIR after `backslash`.
static gh_status parse_with_blob(const char *pattern, size_t arrays, const char *backslash, gh_triton_dump *out) {
    char message[64] = {'\x0A', (char)(2 + 4 * arrays), '\x0A', 0};
    for (size_t i = 0; i < arrays; i++) memcpy(message + 4 + 4 * i, BYTES("\x2A\x02\x0A\x00"));
    gh_text opaque = compressed(message, 4 + 4 * arrays), text = {0};
    for (const char *blob; (blob = strstr(pattern, "BLOB")); pattern = blob + 4) {
        gh_text_add_bytes(&text, pattern, (size_t)(blob - pattern));
        for (size_t i = 0; i < opaque.length; i++) gh_text_printf(&text, "%s%02X", backslash, (uint8_t)opaque.data[i]);
    }
    gh_text_add(&text, pattern);
    gh_status status = gh_triton_parse_dump("dump", &text, out);
    gh_text_free(&opaque);
    gh_text_free(&text);
    return status;
}

// Buffers read as `f32[3,100]`, after `>` for a result and before `=N` for an alias.
static void assert_buffers(const gh_triton_call *call, const char *expected) {
    gh_text text = {0};
    GH_EACH (buffer, &call->buffers) {
        gh_text_printf(&text, "%s%s%s[", text.length ? " " : "", buffer->is_result ? ">" : "", buffer->type_name);
        for (size_t i = 0; buffer->has_shape && i < buffer->shape.count; i++) {
            gh_text_printf(&text, "%s%lu", i ? "," : "", (unsigned long)buffer->shape.items[i]);
        }
        gh_text_add(&text, buffer->has_shape ? "]" : "?]");
        if (buffer->alias) gh_text_printf(&text, "=%zu", buffer->alias);
    }
    assert_string_equal(gh_triton_string(&text), expected);
    gh_text_free(&text);
}

TEST(encoding_gives_the_bytes_that_jaxlib_wrote) {
    const char *paths[] = {"spec/data/triton/scalars.bin", "spec/data/triton/tuned.bin"};
    for (size_t i = 0; i < GH_COUNT(paths); i++) {
        gh_text file = {0}, ours = {0};
        gh_triton_call call;
        assert_ok(gh_file_read(paths[i], SIZE_MAX, &file));
        assert_ok(gh_triton_decode(file.data, file.length, &call));
        gh_triton_encode(&call, &ours);
        static Bytef expected[1 << 16], actual[1 << 16];
        uLongf expected_size = sizeof expected, actual_size = sizeof actual;
        assert_int_equal(uncompress(expected, &expected_size, (Bytef *)file.data, file.length), Z_OK);
        assert_int_equal(uncompress(actual, &actual_size, (Bytef *)ours.data, ours.length), Z_OK);
        assert_int_equal(actual_size, expected_size);
        assert_memory_equal(actual, expected, expected_size);
        gh_triton_call_free(&call);
        gh_text_free(&file);
        gh_text_free(&ours);
    }
}

TEST(all_four_forms_of_dump_give_the_same_calls) {
    const char *paths[] = {"spec/data/triton/legacy.hlo", "spec/data/triton/ffi.hlo", "spec/data/triton/legacy.mlir",
                           "spec/data/triton/ffi.mlir"};
    for (size_t i = 0; i < GH_COUNT(paths); i++) {
        gh_triton_dump dump;
        assert_ok(gh_triton_read_dump(paths[i], &dump));
        assert_int_equal(dump.calls.count, 2);
        assert_int_equal(dump.calls.items[1].line, strstr(paths[i], "hlo") ? 7 : 4);
        assert_string_equal(dump.calls.items[1].name.data, "every scalar");
        assert_buffers(&dump.calls.items[0], "f32[3,100] f32[3,100] f32[3,100]");
        assert_buffers(&dump.calls.items[1], ">f64[7]");
        gh_triton_dump_free(&dump);
    }
}

static void assert_dump(const char *pattern, size_t arrays, const char *backslash, const char *expected_buffers) {
    gh_triton_dump dump;
    assert_ok(parse_with_blob(pattern, arrays, backslash, &dump));
    assert_int_equal(dump.calls.count, 1);
    assert_buffers(dump.calls.items, expected_buffers);
    gh_triton_dump_free(&dump);
}

TEST(dumps_may_be_edited_or_printed_otherwise) {
    assert_dump("\xEF\xBB\xBF// CHECK: stablehlo.custom_call @triton_kernel_call(\r\n"
                "func.func private @triton_kernel_call(%a: tensor<i1>) {\r\n"
                "%0:2 = \"stablehlo.custom_call\"(%a, %b) <{backend_config = \"BLOB\", call_target_name = "
                "\"triton_kernel_call\",\r\n"
                "  output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index "
                "= 0>]}>\r\n"
                "  : (tensor<i1>, tensor<?x2xui8>) -> (tensor<4xcomplex<f32>>, tensor<i1>) loc(\"a:b\")",
                4, "\\", "bool[] u8[?] >complex[4] >bool[]=1");
    assert_dump(
        "%c = (bf16[2]{0}, /*index=1*/s64[0,5]{1,0}) custom-call(f8e4m3fn[<=8]{0} %a, s64[0,5] %b), "
        "custom_call_target=\"triton_kernel_call_ffi\", metadata={op_name=\"opaque = triton_kernel_call\"}, "
        "output_to_operand_aliasing={{1}: (1, {})}, backend_config=\"{name = \\\"x\\\", opaque = \\\"BLOB\\\"}\"",
        3, "\\\\", "f8e4m3[?] i64[0,5] >bf16[2]");
    assert_dump("c = f32[2] custom-call(a), custom_call_target=\"triton_kernel_call\", backend_config=\"BLOB\"", 2,
                "\\x", "");
}

#define CALL "%0 = stablehlo.custom_call @triton_kernel_call() "
#define PALLAS "%1 = stablehlo.custom_call @__gpu$xla.gpu.triton() {}\n"

TEST(bad_dumps_name_the_line) {
    gh_triton_dump dump;
    assert_fails(parse_with_blob("module {}", 0, "\\", &dump), GH_BAD_FORMAT, "neither a zlib stream nor");
    assert_fails(parse_with_blob("\n" CALL "{backend_config = \"BLOB", 0, "\\", &dump), GH_BAD_FORMAT,
                 "dump:2: the call's string is cut short");
    assert_fails(parse_with_blob(CALL "{backend_config = \"x\\9G\"}", 0, "\\", &dump), GH_BAD_FORMAT, "bad escape");
    assert_fails(parse_with_blob(CALL "{backend_config = \"\"}", 0, "\\", &dump), GH_BAD_FORMAT, "is empty");
    assert_fails(parse_with_blob(CALL "{}\n" CALL "{backend_config = \"BLOB\"}", 0, "\\", &dump), GH_BAD_FORMAT,
                 "dump:1: the Triton call has no");
    assert_fails(parse_with_blob(CALL "{backend_config = \"BLOB\"\n" CALL, 0, "\\", &dump), GH_BAD_FORMAT,
                 "does not end");
    assert_fails(parse_with_blob("\n" PALLAS, 0, "\\", &dump), GH_UNSUPPORTED, "dump:2: this is a Pallas call");
    assert_ok(parse_with_blob(PALLAS CALL "{backend_config = \"BLOB\"}", 0, "\\", &dump));
    assert_non_null(strstr(dump.passed_over, "Pallas"));
    gh_triton_dump_free(&dump);
}

TEST(every_version_of_the_kernel_message_is_read) {
    gh_triton_call old = call_with_kernel(BYTES("\x38\x02\x40\x03\x48\x01"));
    assert_memory_equal(old.configs.items->kernel.cluster, ((uint32_t[]){2, 3, 1}), 12);
    gh_triton_call recent =
        call_with_kernel(BYTES("\x50\x04\x5A\x06\x0A\x01Z\x12\x01k\x60\x80\x01\x68\x10\xF8\x07\x01"));
    const gh_triton_kernel *kernel = &recent.configs.items->kernel;
    assert_memory_equal(kernel->cluster, ((uint32_t[]){4, 1, 1}), 12);
    assert_string_equal(kernel->cubin.data, "Z");
    assert_string_equal(kernel->name.data, "k");
    assert_true(kernel->scratch_bytes == 128 && kernel->scratch_align == 16);
    gh_triton_call branch = call_with_kernel(BYTES("\x58\x80\x02\x60\x08"));
    assert_true(branch.configs.items->kernel.scratch_bytes == 256 && branch.configs.items->kernel.scratch_align == 8);
    gh_triton_call_free(&old);
    gh_triton_call_free(&recent);
    gh_triton_call_free(&branch);
}

TEST(an_unknown_parameter_is_kept) {
    gh_triton_call call;
    assert_ok(decode_message(BYTES("\x0A\x0A\x0A\x00\x2A\x02\x7A\x00\x2A\x02\x18\x05"), &call));
    assert_int_equal(call.configs.items->parameters.items[0].kind, GH_TRITON_UNKNOWN);
    assert_int_equal(gh_number_load(GH_I32, call.configs.items->parameters.items[1].value).integer, 5);
    gh_triton_call_free(&call);
}

TEST(bad_messages_are_refused_with_the_cause) {
    gh_triton_call call;
    assert_fails(gh_triton_decode(BYTES("plain text"), &call), GH_BAD_FORMAT, "zlib stream, and this is not");
    assert_fails(gh_triton_decode(BYTES("ML\xEFR\x01"), &call), GH_UNSUPPORTED, "Pallas");
    assert_fails(decode_message(BYTES(""), &call), GH_BAD_FORMAT, "holds no call");
    assert_fails(decode_message(BYTES("\x22\x01n"), &call), GH_BAD_FORMAT, "holds no call");
    assert_fails(decode_message(BYTES("\x0A\x7F"), &call), GH_BAD_FORMAT, "no TritonAnyKernelCall");
    assert_fails(decode_message(BYTES("\x0A\x00"), &call), GH_BAD_FORMAT, "no kernel");
    assert_fails(decode_message(BYTES("\x12\x00"), &call), GH_BAD_FORMAT, "no candidates");
    assert_fails(decode_message(BYTES("\x12\x02\x12\x00"), &call), GH_BAD_FORMAT, "no kernel");
    assert_fails(decode_message(BYTES("\x0A\x0A\x0A\x08\x22\x06/tmp/x"), &call), GH_UNSUPPORTED, "ROCm");

    gh_text good = compressed(BYTES("\x0A\x02\x0A\x00"));
    for (size_t size = 1; size < good.length; size++) {
        assert_fails(gh_triton_decode(good.data, size, &call), GH_BAD_FORMAT, "cut short");
    }
    good.data[good.length - 1] ^= 1;
    assert_fails(gh_triton_decode(good.data, good.length, &call), GH_BAD_FORMAT, "incorrect data check");
    gh_text_free(&good);
}

TEST(bombs_are_refused) {
    enum { MIB = 1 << 20 };
    char *filler = gh_alloc(16, MIB);
    for (size_t i = 0; i < 16 * MIB; i += 2) filler[i] = '\x78'; // an unknown field, with the value 0
    gh_triton_call call;
    assert_fails(decode_message(filler, 16 * MIB, &call), GH_BAD_FORMAT, "so many fields");

    // After a full flush, a deflate block can be repeated.
    static Bytef block[MIB / 64];
    z_stream stream = {.next_in = (Bytef *)filler, .avail_in = MIB, .next_out = block, .avail_out = sizeof block};
    assert_int_equal(deflateInit(&stream, Z_BEST_SPEED), Z_OK);
    assert_int_equal(deflate(&stream, Z_FULL_FLUSH), Z_OK);
    gh_text bomb = {0};
    gh_text_add_bytes(&bomb, block, 2);
    for (int i = 0; i < 257; i++) gh_text_add_bytes(&bomb, block + 2, stream.total_out - 2);
    deflateEnd(&stream);
    assert_fails(gh_triton_decode(bomb.data, bomb.length, &call), GH_BAD_FORMAT, "limit of 256 MiB");
    gh_text_free(&bomb);
    free(filler);
}

TEST(the_ir_declares_names_types_and_promises) {
    gh_triton_kernel kernel = {0};
    assert_ok(gh_file_read("spec/lua/kernels/triton/transpose.ttir", SIZE_MAX, &kernel.ttir));
    assert_int_equal(gh_triton_read_declarations(&kernel, 3).count, 0);
    gh_triton_declarations found = gh_triton_read_declarations(&kernel, 4);
    assert_int_equal(found.count, 4);
    assert_true(found.items[1].is_pointer && found.items[1].element.type == GH_F16);
    assert_true(!found.items[3].is_pointer && found.items[3].element.type == GH_I32 &&
                found.items[3].multiple_of == 16);
    assert_string_equal(found.items[3].name, "columns");
    GH_VEC_FREE(&found);
    gh_triton_kernel_free(&kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encoding_gives_the_bytes_that_jaxlib_wrote),
        cmocka_unit_test(all_four_forms_of_dump_give_the_same_calls),
        cmocka_unit_test(dumps_may_be_edited_or_printed_otherwise),
        cmocka_unit_test(bad_dumps_name_the_line),
        cmocka_unit_test(every_version_of_the_kernel_message_is_read),
        cmocka_unit_test(an_unknown_parameter_is_kept),
        cmocka_unit_test(bad_messages_are_refused_with_the_cause),
        cmocka_unit_test(bombs_are_refused),
        cmocka_unit_test(the_ir_declares_names_types_and_promises),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
