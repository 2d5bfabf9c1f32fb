// The answers to a debugger's questions.
#include "runtime/emu/provenance/history.h"
#include "runtime/emu/tools/debug/session.h"
#include "runtime/ptx/demangle.h"

enum { MAX_BYTES_READ = 8 << 20 };

static gh_value describe_call(const emu_call *call) {
    gh_value described = {.kind = GH_VALUE_TABLE};
    const char *symbol = call->place ? call->place->function : call->frame->routine->function->name;
    char *name = symbol ? gh_demangle_name(symbol) : NULL;
    gh_value_add(&described, "name", gh_text_value(name));
    free(name);
    const ptx_function *function = call->frame->routine->function;
    uint32_t ptx_line =
        call->position < function->instruction_count ? function->instructions[call->position].line : function->line;
    gh_value_add(&described, "file",
                 gh_text_value(call->place ? call->place->file->path : call->frame->routine->image->module->name));
    gh_value_add(&described, "line", gh_integer_value(call->place ? call->place->line : ptx_line));
    gh_text instruction = {0};
    ptx_quote_line(call->frame->routine->image->module, ptx_line, &instruction);
    gh_value_add(&described, "instruction", gh_text_value(instruction.data));
    gh_text_free(&instruction);
    return described;
}

static void set_stepping(const emu_call *call, const gh_query *question) {
    emu_session *session = call->session;
    GH_EACH (known, &session->steppers) {
        if (memcmp(known->block, question->block, sizeof known->block) ||
            memcmp(known->thread, question->thread, sizeof known->thread))
            continue;
        *known = session->steppers.items[--session->steppers.count];
    }
    if (question->kind == GH_ASK_CONTINUE) return;
    emu_stepping_thread stepper = {.depth = question->kind == GH_ASK_STEP ? UINT32_MAX : call->depth,
                                   .since = session->arrivals};
    if (question->kind == GH_ASK_FINISH) {
        stepper.stops_at_once = call->depth > 0;
        stepper.runs_out = call->depth == 0;
        stepper.depth -= call->depth > 0;
    }
    memcpy(stepper.block, question->block, sizeof stepper.block);
    memcpy(stepper.thread, question->thread, sizeof stepper.thread);
    GH_PUSH(&session->steppers, stepper);
}

static gh_status read_bytes(const emu_call *call, uint64_t address, size_t size, gh_value *out) {
    *out = (gh_value){GH_VALUE_BYTES, .bytes = {gh_alloc(size + 1, 1), size, size + 1}};
    return emu_debug_access(call, address, out->bytes.data, size, false);
}

static gh_status read_memory(const emu_call *call, const gh_query *question, gh_value *out) {
    if (!question->number.is_integer || question->type == GH_TYPE_COUNT)
        return gh_fail(GH_INVALID_ARGUMENT, "reading memory needs an address, which is an integer, and a type");
    if (question->count > MAX_BYTES_READ / gh_type_size(question->type))
        return gh_fail(GH_INVALID_ARGUMENT, "at most %d MiB can be read at once", MAX_BYTES_READ >> 20);
    return read_bytes(call, (uint64_t)question->number.integer, question->count * gh_type_size(question->type), out);
}

static gh_status read_shared(const emu_call *call, const char *name, gh_value *out) {
    uint64_t address = 0;
    uint32_t size = 0;
    GH_RETURN_IF_FAILED(emu_find_shared(call, name, &address, &size));
    return read_bytes(call, address, size, out);
}

static gh_status answer_in(const emu_calls *calls, const gh_query *question, gh_value *out) {
    if (question->level >= calls->count)
        return gh_fail(GH_INVALID_ARGUMENT, "the backtrace has only %zu call%s", calls->count,
                       calls->count == 1 ? "" : "s");
    const emu_call *call = &calls->items[question->level];
    switch (question->kind) {
    case GH_ASK_BACKTRACE:
        GH_EACH (each, calls) gh_value_add(out, NULL, describe_call(each));
        return NULL;
    case GH_ASK_LOCALS: return emu_read_locals(call, out);
    case GH_ASK_REGISTERS: emu_read_registers(call, out); return NULL;
    case GH_ASK_ARGUMENTS: emu_read_arguments(call->session->request, out); return NULL;
    case GH_ASK_MEMORY: return read_memory(call, question, out);
    case GH_ASK_VALUE: return emu_read_value(call, question, out);
    case GH_ASK_ASSIGN: {
        gh_status status = emu_assign_value(call, question);
        if (!status) emu_history_distrust(call->session->machine, "the script set one of its values");
        emu_watches_refresh(call->session);
        call->warp->worker->changes++;
        return status;
    }
    case GH_ASK_SHARED: return read_shared(call, question->text, out);
    case GH_ASK_SOURCE: return NULL;
    default: set_stepping(call, question); return NULL;
    }
}

gh_status emu_answer(const gh_stop *stop, const gh_query *question, gh_value *out) {
    if (stop->reason == GH_AT_EXIT) return gh_fail(GH_INVALID_ARGUMENT, "the thread has exited");
    emu_warp *warp = NULL;
    unsigned lane = 0;
    GH_RETURN_IF_FAILED(emu_find_thread(stop->context, question->block, question->thread, &warp, &lane));
    emu_calls calls = {0};
    emu_backtrace(stop->context, warp, lane, &calls);
    gh_status status = answer_in(&calls, question, out);
    GH_VEC_FREE(&calls);
    return status;
}
