#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/emit.h"
#include "runtime/emu/decode/parts.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/decode/special.h"
#include "runtime/emu/machine/frame.h"

static const ptx_operand sink = {.kind = PTX_OPERAND_SINK};

const ptx_operand *emu_next_operand(const emu_decoder *decoder) {
    if (emu_refused(decoder) || decoder->next_operand == decoder->text->operand_count) return NULL;
    return &decoder->text->operands[decoder->next_operand];
}

const ptx_operand *emu_take_operand(emu_decoder *decoder) {
    if (emu_next_operand(decoder)) return &decoder->text->operands[decoder->next_operand++];
    emu_reject(decoder, "it has too few operands");
    return &sink;
}

const ptx_operand *emu_element(emu_decoder *decoder, const ptx_operand *text, unsigned index, unsigned count) {
    if (text->kind == PTX_OPERAND_VECTOR && text->count == count) return &text->items[index];
    if (text->kind != PTX_OPERAND_VECTOR && count == 1) return text;
    emu_refuse(decoder, "an operand should have %u element%s", count, count == 1 ? "" : "s");
    return &sink;
}

// Equal keys share one place, which holds `value` in every lane.
static emu_operand find_constant(emu_builder *builder, const void *key, size_t key_size, uint64_t value,
                                 unsigned bits) {
    const uint32_t *known = gh_map_get(&builder->constant_offsets, key, key_size);
    emu_program *program = builder->program;
    emu_operand operand = {
        .offset = known ? *known : (uint32_t)program->constants.count, .bank = EMU_CONSTANTS, .bits = (uint8_t)bits};
    if (known) return operand;
    program->constants.count += emu_operand_bytes(operand);
    GH_RESERVE(&program->constants, program->constants.count);
    for (unsigned i = 0; i < EMU_LANES; i++) emu_set_lane(program->constants.items + operand.offset, operand, i, value);
    gh_map_set(&builder->constant_offsets, key, key_size, gh_copy_bytes(&operand.offset, sizeof operand.offset));
    return operand;
}

emu_operand emu_constant(emu_decoder *decoder, uint64_t value, unsigned bits) {
    return find_constant(decoder->builder, &value, bits == 64 ? sizeof(uint64_t) : sizeof(uint32_t), value, bits);
}

emu_operand emu_launch_constant(emu_decoder *decoder, emu_launch_value value) {
    emu_program *program = decoder->builder->program;
    uint64_t key[] = {value.source, value.place, value.type};
    size_t before = program->constants.count;
    value.operand = find_constant(decoder->builder, key, sizeof key, 0, ptx_type_bits(value.type));
    if (program->constants.count > before) GH_PUSH(&program->launch_values, value);
    return value.operand;
}

emu_operand emu_temporary(emu_decoder *decoder, unsigned bits) {
    return (emu_operand){.offset = decoder->register_count++, .bank = EMU_REGISTERS, .bits = (uint8_t)bits};
}

// The register, read or written as `bits` wide if it has room for that; a 64-bit register stays 64 bits wide.
static emu_operand register_operand(emu_decoder *decoder, const ptx_operand *text, unsigned bits) {
    const ptx_register *declared = &decoder->function->registers[text->reg];
    unsigned declared_bits = ptx_type_bits(declared->type);
    if (declared_bits > 64 || bits > 64) {
        emu_refuse(decoder, "a 128-bit register is not supported here");
    } else if ((bits == 64 && declared_bits < 64) || (bits == 1) != (declared_bits == 1)) {
        emu_reject(decoder, "%s is a .%s, which does not suit it", declared->name, ptx_type_name(declared->type));
    }
    return (emu_operand){
        .offset = text->reg, .bank = EMU_REGISTERS, .bits = (uint8_t)(declared_bits == 64 ? 64 : bits)};
}

static emu_operand read_register(emu_decoder *decoder, const ptx_operand *text, unsigned bits) {
    emu_operand whole = register_operand(decoder, text, bits);
    if (whole.bits == bits && !text->negated) return whole;
    if (text->negated && bits != 1) return whole; // a video instruction, whose row reads the sign from the text
    emu_operand operands[] = {emu_temporary(decoder, bits), whole};
    emu_emit(decoder, text->negated ? emu_negation(decoder) : emu_narrowing(decoder), operands);
    return operands[0];
}

static emu_operand read_produced(emu_decoder *decoder, emu_instruction producer, unsigned bits) {
    emu_operand value = emu_temporary(decoder, bits);
    emu_emit(decoder, producer, &value);
    return value;
}

static emu_operand read_special(emu_decoder *decoder, const char *name, ptx_type type) {
    emu_launch_value value = {.type = type};
    if (emu_is_launch_size(name, &value)) return emu_launch_constant(decoder, value);
    return read_produced(decoder, emu_special_read(decoder, name), ptx_type_bits(type));
}

static uint64_t parameter_address(const emu_decoder *decoder, const ptx_variable *variable) {
    size_t number = 0;
    while (decoder->function->parameters[number] != variable) number++;
    return emu_variable_address(number);
}

static uint64_t fixed_address(emu_decoder *decoder, const ptx_variable *variable, unsigned bits) {
    if (variable->space == PTX_SHARED) return emu_shared_address(decoder, variable);
    if (variable->role == PTX_PARAMETER && decoder->function->is_kernel) return parameter_address(decoder, variable);
    if (bits < 64) emu_refuse(decoder, "the address of %s needs 64 bits", variable->name);
    if (variable->type >= PTX_TEXREF) emu_refuse(decoder, "textures and surfaces are not supported");
    emu_allocation *allocation = NULL;
    gh_status status =
        emu_refused(decoder) ? NULL : emu_image_variable(decoder->builder->program->image, variable, &allocation);
    if (status) emu_refuse(decoder, "%s", status->message);
    gh_report_free(status);
    return allocation ? allocation->address : 0;
}

// The address of a variable in its own space, plus `offset`.
static emu_operand read_variable(emu_decoder *decoder, const ptx_variable *variable, uint64_t offset, unsigned bits) {
    const uint32_t *number = emu_local_number(decoder, variable);
    if (number) return read_produced(decoder, emu_local_address(*number, (int64_t)offset), bits);
    uint64_t address = fixed_address(decoder, variable, bits) + offset;
    if (variable->space != PTX_SHARED || !decoder->builder->program->is_compact)
        return emu_constant(decoder, address, bits);
    ptx_type type = bits == 64 ? PTX_U64 : bits == 32 ? PTX_U32 : PTX_U16;
    return emu_launch_constant(decoder,
                               (emu_launch_value){.source = EMU_COMPACT_ADDRESS, .place = address, .type = type});
}

static emu_operand read_literal(emu_decoder *decoder, const ptx_operand *text, ptx_type type) {
    uint64_t value = ptx_literal_bits(text, type);
    return emu_constant(decoder, type == PTX_PRED ? (value != 0) != text->negated : value, ptx_type_bits(type));
}

emu_operand emu_read(emu_decoder *decoder, const ptx_operand *text, ptx_type type) {
    unsigned bits = ptx_type_bits(type);
    text = emu_element(decoder, text, 0, 1);
    switch (text->kind) {
    case PTX_OPERAND_REGISTER: return read_register(decoder, text, bits);
    case PTX_OPERAND_INTEGER:
    case PTX_OPERAND_F32:
    case PTX_OPERAND_F64: return read_literal(decoder, text, type);
    case PTX_OPERAND_SPECIAL: return read_special(decoder, text->special, type);
    case PTX_OPERAND_VARIABLE: return read_variable(decoder, text->variable, (uint64_t)text->offset, bits);
    case PTX_OPERAND_FUNCTION: return emu_constant(decoder, emu_function_address(text->function), bits);
    default: emu_refuse(decoder, "an operand is not a value"); return emu_constant(decoder, 0, bits);
    }
}

emu_operand emu_write(emu_decoder *decoder, const ptx_operand *text, ptx_type type) {
    unsigned bits = ptx_type_bits(type);
    text = emu_element(decoder, text, 0, 1);
    if (text->kind != PTX_OPERAND_REGISTER) {
        if (text->kind != PTX_OPERAND_SINK) emu_reject(decoder, "a result is not a register");
        return emu_temporary(decoder, bits);
    }
    emu_operand whole = register_operand(decoder, text, bits);
    if (whole.bits == bits) return whole;
    emu_widening widening = {emu_temporary(decoder, bits), whole, ptx_type_is_signed(type)};
    GH_PUSH(&decoder->widenings, widening);
    return widening.from;
}

emu_operand emu_half_of(emu_decoder *decoder, const ptx_operand *text, unsigned half) {
    text = emu_element(decoder, text, 0, 1);
    if (text->kind != PTX_OPERAND_REGISTER || decoder->function->registers[text->reg].type != PTX_B128) {
        emu_refuse(decoder, "an operand should be a .b128 register");
        return emu_temporary(decoder, 64);
    }
    if (!gh_map_get(&decoder->high_halves, &text->reg, sizeof text->reg)) {
        uint32_t number = emu_temporary(decoder, 64).offset;
        gh_map_set(&decoder->high_halves, &text->reg, sizeof text->reg, gh_copy_bytes(&number, sizeof number));
    }
    const uint32_t *high = gh_map_get(&decoder->high_halves, &text->reg, sizeof text->reg);
    return (emu_operand){.offset = half ? *high : text->reg, .bank = EMU_REGISTERS, .bits = 64};
}

emu_operand emu_read_address(emu_decoder *decoder, const ptx_operand *text, ptx_space space, int64_t *displacement) {
    if (text->kind != PTX_OPERAND_ADDRESS || text->count != 1) {
        emu_refuse(decoder, "an operand should be an address");
        return emu_constant(decoder, 0, 64);
    }
    const ptx_operand *base = &text->items[0];
    *displacement = text->offset;
    if (base->kind == PTX_OPERAND_REGISTER) {
        bool is_wide = ptx_type_bits(decoder->function->registers[base->reg].type) == 64;
        emu_operand address = emu_read(decoder, base, is_wide ? PTX_U64 : PTX_U32);
        address.is_address = true;
        return address;
    }
    if (base->kind != PTX_OPERAND_VARIABLE) return emu_read(decoder, base, PTX_U64);
    ptx_space home = emu_local_number(decoder, base->variable) ? PTX_LOCAL : base->variable->space;
    uint64_t offset = (uint64_t)base->offset + (space == PTX_GENERIC ? emu_generic_base(home) : 0);
    return read_variable(decoder, base->variable, offset, 64);
}

void emu_add_source(emu_decoder *decoder, emu_operand operand) { GH_PUSH(&decoder->operands, operand); }

void emu_add_result(emu_decoder *decoder, emu_operand operand) {
    GH_ASSERT(decoder->operands.count == decoder->instruction.result_count);
    GH_PUSH(&decoder->operands, operand);
    decoder->instruction.result_count++;
}

void emu_address(emu_decoder *decoder, ptx_space space) {
    emu_add_source(decoder,
                   emu_read_address(decoder, emu_take_operand(decoder), space, &decoder->instruction.displacement));
}

void emu_results(emu_decoder *decoder, ptx_type type, unsigned count) {
    const ptx_operand *text = emu_take_operand(decoder);
    for (unsigned i = 0; i < count; i++)
        emu_add_result(decoder, emu_write(decoder, emu_element(decoder, text, i, count), type));
}

void emu_sources(emu_decoder *decoder, ptx_type type, unsigned count) {
    const ptx_operand *text = emu_take_operand(decoder);
    for (unsigned i = 0; i < count; i++)
        emu_add_source(decoder, emu_read(decoder, emu_element(decoder, text, i, count), type));
}

void emu_result(emu_decoder *decoder, ptx_type type) { emu_results(decoder, type, 1); }

void emu_source(emu_decoder *decoder, ptx_type type) { emu_sources(decoder, type, 1); }

bool emu_result_and_predicate(emu_decoder *decoder, ptx_type type) {
    const ptx_operand *text = emu_take_operand(decoder);
    bool is_pair = text->kind == PTX_OPERAND_PAIR;
    emu_add_result(decoder, emu_write(decoder, is_pair ? &text->items[0] : text, type));
    if (is_pair) emu_add_result(decoder, emu_write(decoder, &text->items[1], PTX_PRED));
    return is_pair;
}

uint64_t emu_literal(emu_decoder *decoder) {
    const ptx_operand *text = emu_take_operand(decoder);
    if (text->kind == PTX_OPERAND_INTEGER) return text->bits;
    emu_refuse(decoder, "an operand should be an integer literal");
    return 0;
}

static emu_operand carry_flag(const emu_decoder *decoder) {
    return (emu_operand){.offset = (uint32_t)decoder->function->register_count, .bank = EMU_REGISTERS, .bits = 1};
}

void emu_carry_result(emu_decoder *decoder) { emu_add_result(decoder, carry_flag(decoder)); }

void emu_carry_source(emu_decoder *decoder) { emu_add_source(decoder, carry_flag(decoder)); }

void emu_computes(emu_decoder *decoder, emu_handler *handler) { decoder->instruction.compute = handler; }

void emu_prefers(emu_decoder *decoder, const emu_fast *fast) {
    emu_instruction *instruction = &decoder->instruction;
    if (!fast || !fast[emu_level(decoder)].handler || (instruction->compute && decoder->routine->image->is_literal))
        return;
    instruction->compute = fast[emu_level(decoder)].handler;
    instruction->stepper = fast[emu_level(decoder)].stepper;
}

void emu_computes_either(emu_decoder *decoder, const emu_fast *fast, emu_handler *general) {
    emu_computes(decoder, general);
    emu_prefers(decoder, fast);
}

void emu_computes_across_warp(emu_decoder *decoder, emu_handler *handler) {
    decoder->instruction.compute = handler;
    decoder->instruction.across_warp = true;
    emu_acts(decoder, emu_allows_shortcuts(decoder) ? emu_compute_quickly_when_converged : emu_compute_when_converged);
}

void emu_flows(emu_decoder *decoder, emu_flow *flow) { decoder->instruction.flow = flow; }

void emu_plays(emu_decoder *decoder, emu_role role, ptx_type type) {
    if (type > PTX_S64 || (ptx_type_bits(type) < 32 && role != EMU_DIVISION)) return;
    decoder->instruction.role = (uint8_t)role;
    decoder->instruction.is_signed = ptx_type_is_signed(type);
}

bool emu_has_twin_sources(const emu_decoder *decoder) {
    const emu_operand *sources = decoder->operands.items + decoder->instruction.result_count;
    return sources[0].bank == EMU_REGISTERS && sources[1].bank == EMU_REGISTERS &&
           sources[0].offset == sources[1].offset;
}
