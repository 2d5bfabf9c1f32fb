// The encodings are those of Intel's manual, volume 2. A fault gives an access's address, but not its size.
#include "runtime/core/protection/processor.h"

// In the order of the `pp` field of a VEX prefix.
typedef enum vector_prefix { NO_PREFIX, PREFIX_66, PREFIX_F3, PREFIX_F2 } vector_prefix;

// For an opcode after 0F, with `width` bytes in a register.
static uint32_t size_of_extended(uint8_t opcode, vector_prefix prefix, uint32_t width) {
    switch (opcode) {
    case 0x10: // movups and the like
    case 0x11:
    case 0x28:
    case 0x29:
    case 0x2B:
    case 0x58: // add, multiply, subtract, divide
    case 0x59:
    case 0x5C:
    case 0x5E: return prefix == PREFIX_F3 ? 4 : prefix == PREFIX_F2 ? 8 : width;
    case 0x6F: // movdqa, movdqu, movntdq
    case 0x7F:
    case 0xE7: return prefix ? width : 8;
    case 0x12: // half a register
    case 0x13:
    case 0x16:
    case 0x17:
    case 0xD6: return 8;
    case 0x7E: return prefix == PREFIX_F3 ? 8 : 4;
    case 0x2A: // conversions, comparisons and movd
    case 0x2C:
    case 0x2E:
    case 0x2F:
    case 0x5A:
    case 0x6E: return 4;
    case 0xB7: // movzx, movsx
    case 0xBF: return 2;
    default: return 1;
    }
}

static uint32_t size_of_plain(uint8_t opcode, uint32_t operand_size) {
    bool is_arithmetic = opcode < 0x40 && (opcode % 8 == 1 || opcode % 8 == 3);
    static const uint8_t others[] = {0x69, 0x6B, 0x81, 0x83, 0x85, 0x87, 0x89, 0x8B, 0xA5, 0xAB, 0xC7, 0xF7, 0xFF};
    if (is_arithmetic || memchr(others, opcode, sizeof others)) return operand_size;
    return opcode == 0x63 ? 4 : 1;
}

static uint32_t size_of(const uint8_t *code, vector_prefix prefix, uint32_t operand_size) {
    switch (code[0]) {
    case 0x0F: return size_of_extended(code[1], prefix, 16);
    case 0xC5: return size_of_extended(code[2], code[1] & 3, code[1] & 4 ? 32 : 16);
    case 0xC4: return (code[1] & 0x1F) == 1 ? size_of_extended(code[3], code[2] & 3, code[2] & 4 ? 32 : 16) : 1;
    case 0x62: {
        bool is_masked_or_broadcast = code[3] & 0x17;
        if ((code[1] & 7) != 1 || is_masked_or_broadcast) return 1;
        return size_of_extended(code[4], code[2] & 3, 16U << (code[3] >> 5 & 3));
    }
    default: return size_of_plain(code[0], operand_size);
    }
}

gh_faulting_access gh_decode_access(const uint8_t *code) {
    static const uint8_t prefixes[] = {0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65, 0x66, 0x67, 0xF0, 0xF2, 0xF3};
    vector_prefix prefix = NO_PREFIX;
    uint32_t operand_size = 4;
    bool is_locked = false;
    for (; memchr(prefixes, *code, sizeof prefixes); code++) {
        is_locked |= *code == 0xF0;
        if (*code == 0x66) operand_size = 2;
        if (*code == 0x66 && !prefix) prefix = PREFIX_66;
        if (*code == 0xF2 || *code == 0xF3) prefix = *code == 0xF2 ? PREFIX_F2 : PREFIX_F3;
    }
    bool has_rex = *code >> 4 == 4;
    if (has_rex && *code & 8) operand_size = 8;
    code += has_rex;
    bool is_exchange = *code == 0x86 || *code == 0x87;
    return (gh_faulting_access){.size = size_of(code, prefix, operand_size), .is_atomic = is_locked || is_exchange};
}

#ifdef __x86_64__

enum { FAULT_WAS_A_WRITE = 2, TRAP_FLAG = 0x100 };

gh_faulting_access gh_faulting_access_of(const ucontext_t *context) {
    const greg_t *registers = context->uc_mcontext.gregs;
    gh_faulting_access found =
        gh_decode_access((const uint8_t *)registers[REG_RIP]); // NOLINT(performance-no-int-to-ptr)
    found.access = registers[REG_ERR] & FAULT_WAS_A_WRITE ? GH_WRITE : GH_READ;
    found.pc = (uintptr_t)registers[REG_RIP];
    return found;
}

bool gh_begin_step(ucontext_t *context) {
    if (sigismember(&context->uc_sigmask, SIGTRAP)) return false;
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    return true;
}

bool gh_end_step(const siginfo_t *info, ucontext_t *context) {
    if (info->si_code != TRAP_TRACE) return false;
    context->uc_mcontext.gregs[REG_EFL] &= ~(greg_t)TRAP_FLAG;
    return true;
}

#else

gh_faulting_access gh_faulting_access_of(GH_UNUSED const ucontext_t *context) {
    return (gh_faulting_access){.access = GH_READ, .size = 1, .is_atomic = true};
}

bool gh_begin_step(GH_UNUSED ucontext_t *context) { return false; }

bool gh_end_step(GH_UNUSED const siginfo_t *info, GH_UNUSED ucontext_t *context) { return false; }

#endif
