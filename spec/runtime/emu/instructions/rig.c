#include "spec/runtime/emu/instructions/rig.h"

#include "runtime/backend.h"
#include "runtime/emu/machine/machine.h"
#include "runtime/ptx/ptx.h"

enum { ROW_BYTES = RIG_OPERANDS * sizeof(uint64_t) };

unsigned rig_size(char type) { return type == 'p' ? 1 : strchr("shg", type) ? 2 : strchr("ldF", type) ? 8 : 4; }

static void write_operand(char name, char type, unsigned offset, gh_text *out) {
    if (type == 'p')
        gh_text_printf(out, ".reg .pred %c;\nld.global.u8 t, [row+%u];\nsetp.ne.u32 %c, t, 0;\n", name, offset, name);
    else
        gh_text_printf(out, ".reg .b%u %c;\nld.global.b%u %c, [row+%u];\n", 8 * rig_size(type), name,
                       8 * rig_size(type), name, offset);
}

// Adds a module with the kernel `run`, which takes the address of 40-byte rows, one for each thread.
static void write_kernel(const char *statement, const char *types, gh_text *out) {
    gh_text_printf(
        out,
        ".version 8.8\n.target sm_100\n.address_size 64\n.visible .entry run(.param .u64 rows) {\n"
        ".reg .pred p, q;\n.reg .b32 t, u;\n.reg .b64 row;\nld.param.u64 row, [rows];\n"
        "mov.u32 t, %%ctaid.x;\nmov.u32 u, %%tid.x;\nmad.lo.u32 t, t, 32, u;\nmad.wide.u32 row, t, %d, row;\n",
        ROW_BYTES);
    for (unsigned i = 0; types[i]; i++) write_operand("dabce"[i], types[i], 8 * i, out);
    gh_text_printf(out, "%s;\n", statement);
    if (types[0] == 'p')
        gh_text_add(out, "selp.u32 t, 1, 0, d;\nst.global.u8 [row], t;\n}\n");
    else
        gh_text_printf(out, "st.global.b%u [row], d;\n}\n", 8 * rig_size(types[0]));
}

static void refuse_finding(GH_UNUSED void *context, gh_report *report) { fail_msg("%s", report->message); }

static void refuse_warning(GH_UNUSED void *context, const char *message) { fail_msg("%s", message); }

static void ignore_progress(GH_UNUSED void *context, GH_UNUSED uint64_t done, GH_UNUSED uint64_t total) {}

static void launch(gh_backend *emu, gh_function *function, gh_endpoint host) {
    static const gh_launch_observer observer = {
        .finding = refuse_finding, .warning = refuse_warning, .progress = ignore_progress};
    uint64_t bytes = host.marks->size;
    gh_identity *identity = gh_identity_create("rows", GH_U64, bytes, NULL);
    gh_memory memory;
    gh_queue *queue;
    assert_ok(emu->calls->allocate(emu, 0, &(gh_memory_request){.identity = identity}, &memory));
    assert_ok(emu->calls->create_queue(emu, 0, &queue));
    gh_endpoint device = {.address = memory.address};
    gh_launch shape = {.function = function,
                       .grid = {(uint32_t)(bytes / ROW_BYTES / EMU_LANES), 1, 1},
                       .block = {EMU_LANES, 1, 1},
                       .arguments = (const uint8_t *)&memory.address,
                       .observer = &observer};
    assert_ok(emu->calls->copy(emu, queue, device, host, bytes));
    assert_ok(emu->calls->launch(emu, queue, &shape));
    assert_ok(emu->calls->copy(emu, queue, host, device, bytes));
    assert_ok(emu->calls->destroy_queue(emu, queue));
    assert_ok(emu->calls->release(emu, 0, memory));
    gh_identity_release(identity);
}

static void run_rows(gh_backend *emu, gh_function *function, rig_row *rows, size_t count) {
    uint64_t *values = gh_alloc(count, ROW_BYTES);
    gh_marks marks = {.size = count * ROW_BYTES, .undefined = gh_alloc(count, RIG_OPERANDS)};
    for (size_t i = 0; i < count; i++) {
        memcpy(&values[i * RIG_OPERANDS + 1], &rows[i].values[1], ROW_BYTES - sizeof(uint64_t));
        memcpy((uint8_t *)marks.undefined + i * RIG_OPERANDS + 1, &rows[i].undefined[1], RIG_OPERANDS - 1);
    }
    launch(emu, function, (gh_endpoint){.host = values, .marks = &marks});
    for (size_t i = 0; i < count; i++) {
        rows[i].values[0] = values[i * RIG_OPERANDS];
        rows[i].undefined[0] = marks.undefined ? ((const uint8_t *)marks.undefined)[i * RIG_OPERANDS] : 0;
    }
    gh_marks_free(&marks);
    free(values);
}

static gh_status run(gh_vector_level level, bool is_literal, const char *statement, const char *types, rig_row *rows,
                     size_t count) {
    gh_text text = {0};
    ptx_module *tree;
    write_kernel(statement, types, &text);
    assert_ok(ptx_parse(statement, text.data, text.length, &tree));

    gh_backend *emu;
    gh_image *image;
    gh_function_info info;
    assert_ok(
        gh_emu_open(&(gh_emu_options){.checks = GH_CHECK_BOUNDS | GH_CHECK_INIT, .threads = 1, .arch = 100}, &emu));
    emu_machine_of(emu)->level = level;
    emu_machine_of(emu)->takes_shortcuts = !is_literal;
    assert_ok(emu->calls->load(emu, 0, &(gh_code){.name = statement, .ptx = text.data, .tree = tree}, &image));
    image->is_literal = is_literal;
    assert_ok(emu->calls->find_function(emu, image, "run", &info));
    gh_status refusal = info.refusal ? gh_report_copy(info.refusal) : NULL;
    if (!refusal) run_rows(emu, info.function, rows, count);
    assert_ok(emu->calls->unload(emu, image));
    emu->calls->close(emu);
    ptx_free(tree);
    gh_text_free(&text);
    return refusal;
}

gh_status rig_run(gh_vector_level level, const char *statement, const char *types, rig_row *rows, size_t count) {
    return run(level, false, statement, types, rows, count);
}

gh_status rig_run_literally(const char *statement, const char *types, rig_row *rows, size_t count) {
    return run(GH_BASELINE, true, statement, types, rows, count);
}
