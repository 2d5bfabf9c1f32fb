// A routine with alloca has one more local variable, of a fixed size, and a register that moves down it.
#include "runtime/emu/isa/effects/stack.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/emit.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/machine/stop.h"

enum { STACK_BYTES = 16 << 10, LEAST_ALIGN = 8 };

void emu_prepare_stack(emu_decoder *decoder) {
    const ptx_function *function = decoder->function;
    emu_routine *routine = decoder->routine;
    bool is_needed = false;
    for (size_t i = 0; i < function->instruction_count && !is_needed; i++) {
        const char *opcode = function->instructions[i].spelling->opcode;
        is_needed = !strcmp(opcode, "alloca") || !strncmp(opcode, "stack", strlen("stack"));
    }
    if (!is_needed) return;
    decoder->stack_variable = (uint32_t)routine->locals.count;
    decoder->stack_pointer = emu_temporary(decoder, 64);
    GH_PUSH(&routine->locals, (emu_variable){gh_identity_create("alloca", GH_U8, STACK_BYTES, NULL),
                                             routine->local_bytes, STACK_BYTES, 0, 0});
    routine->local_bytes += STACK_BYTES;
    emu_emit(decoder, emu_local_address(decoder->stack_variable, STACK_BYTES), &decoder->stack_pointer);
}

typedef struct alloca_modifiers {
    uint32_t variable, align;
} alloca_modifiers;

// The operands are the new stack pointer, the old one, and the size.
static bool allocate(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_frame *frame = warp->frame;
    const emu_operand *operands = instruction->operands;
    alloca_modifiers own = *EMU_OWN_MODIFIERS(const alloca_modifiers, instruction);
    uint64_t bottom = emu_variable_address(frame->first_local + own.variable);
    emu_require_defined(warp, instruction, operands[2], lanes, "is the size of an alloca");
    EMU_EACH_OF (lane, lanes) {
        uint64_t room = emu_value(frame, operands[1], lane) - bottom, size = emu_value(frame, operands[2], lane);
        if (room > STACK_BYTES || size > room) {
            return emu_stop_at(warp, instruction, lane,
                               gh_fail(GH_UNSUPPORTED, "the emulator gives a call %d bytes for alloca", STACK_BYTES));
        }
        uint64_t start = (room - size) / own.align * own.align;
        uint64_t place = lane * frame->routine->local_bytes + frame->routine->locals.items[own.variable].start + start;
        if (warp->checks & GH_CHECK_INIT) emu_set_marks(frame->local_marks + place, room - start, EMU_UNWRITTEN);
        emu_set_lane(emu_lanes_of(frame, operands[0]), operands[0], lane, bottom + start);
    }
    emu_define(frame, operands[0], lanes);
    return true;
}

static void emit_move(emu_decoder *decoder, emu_operand to, emu_operand from) {
    emu_emit_guarded(decoder, emu_move(decoder, 64), (emu_operand[]){to, from});
    decoder->is_expanded = true;
}

static void decode_alloca(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_TYPE(PTX_U64));
    emu_operand result = emu_write(decoder, emu_take_operand(decoder), type);
    emu_operand operands[] = {decoder->stack_pointer, decoder->stack_pointer,
                              emu_read(decoder, emu_take_operand(decoder), type)};
    uint64_t align = emu_next_operand(decoder) ? emu_literal(decoder) : LEAST_ALIGN;
    if (align & (align - 1) || align > STACK_BYTES)
        emu_refuse(decoder, "its alignment must be a power of 2 up to %d", STACK_BYTES);
    emu_instruction step = {.act = allocate, .result_count = 1, .operand_count = GH_COUNT(operands)};
    *EMU_OWN_MODIFIERS(alloca_modifiers, &step) =
        (alloca_modifiers){decoder->stack_variable, (uint32_t)GH_MAX(align, LEAST_ALIGN)};
    emu_emit_guarded(decoder, step, operands);
    emit_move(decoder, result, decoder->stack_pointer);
}

static void decode_save(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_TYPE(PTX_U64));
    emit_move(decoder, emu_write(decoder, emu_take_operand(decoder), type), decoder->stack_pointer);
}

static void decode_restore(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_TYPE(PTX_U64));
    emit_move(decoder, decoder->stack_pointer, emu_read(decoder, emu_take_operand(decoder), type));
}

static const emu_opcode rows[] = {
    {"alloca", decode_alloca, "`.u64`; up to 16 KiB for each call, whose bounds all its allocations share"},
    {"stacksave", decode_save, "`.u64`"},
    {"stackrestore", decode_restore, "`.u64`"},
    {0},
};

const emu_opcode_group emu_stack_opcodes = {"The stack", rows};
