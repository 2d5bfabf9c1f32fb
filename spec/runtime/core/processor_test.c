// The sizes of x86-64 accesses. The bytes are the GNU assembler's.
#include "runtime/core/protection/processor.h"
#include "spec/support/unit.h"

static const struct {
    const char *text, *code;
    uint32_t size;
    bool is_atomic;
} instructions[] = {
    {"movb (%rax),%cl", "\x8a\x08", 1, false},
    {"movw %cx,(%rax)", "\x66\x89\x08", 2, false},
    {"movzwl (%rax),%ecx", "\x0f\xb7\x08", 2, false},
    {"addl (%rax),%ecx", "\x03\x08", 4, false},
    {"movslq (%rax),%rcx", "\x48\x63\x08", 4, false},
    {"movq %r9,(%r10)", "\x4d\x89\x0a", 8, false},
    {"movss (%rax),%xmm0", "\xf3\x0f\x10\x00", 4, false},
    {"addsd (%rax),%xmm9", "\xf2\x44\x0f\x58\x08", 8, false},
    {"movups (%rax),%xmm0", "\x0f\x10\x00", 16, false},
    {"movdqu %xmm0,(%rax)", "\xf3\x0f\x7f\x00", 16, false},
    {"vmovdqu (%rax),%ymm0", "\xc5\xfe\x6f\x00", 32, false},
    {"vmovaps %ymm0,(%r9)", "\xc4\xc1\x7c\x29\x01", 32, false},
    {"vmovsd (%rax),%xmm0", "\xc5\xfb\x10\x00", 8, false},
    {"vmovdqu64 (%rax),%zmm17", "\x62\xe1\xfe\x48\x6f\x08", 64, false},
    {"vmovdqu8 %ymm16,(%rax){%k1}", "\x62\xe1\x7f\x29\x7f\x00", 1, false},
    {"vaddps (%rax){1to16},%zmm0,%zmm0", "\x62\xf1\x7c\x58\x58\x00", 1, false},
    {"vpcmpeqb (%rax),%ymm0,%ymm1", "\xc5\xfd\x74\x08", 1, false},
    {"rep stosq", "\xf3\x48\xab", 8, false},
    {"lock cmpxchgl %ecx,(%rax)", "\xf0\x0f\xb1\x08", 1, true},
    {"xchgl %ecx,(%rax)", "\x87\x08", 4, true},
};

// What may touch fewer bytes than it names, or read past a string's end, must count as one byte.
TEST(an_access_is_never_taken_for_wider_than_it_is) {
    for (size_t i = 0; i < GH_COUNT(instructions); i++) {
        gh_faulting_access found = gh_decode_access((const uint8_t *)instructions[i].code);
        if (found.size == instructions[i].size && found.is_atomic == instructions[i].is_atomic) continue;
        fail_msg("%s: %u bytes, atomic %d", instructions[i].text, found.size, found.is_atomic);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_access_is_never_taken_for_wider_than_it_is)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
