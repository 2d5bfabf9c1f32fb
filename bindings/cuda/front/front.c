// A library with the name of one of NVIDIA's: every function of that, as a jump through a slot. The slot holds the
// engine's function, or one that refuses the call by name. A jump leaves the arguments and the return address alone, so
// no signature is needed here, nor either toolkit's headers.
#include "bindings/cuda/engine/seam.h"

#if defined(__x86_64__)
#define JUMP(slot) "endbr64\n jmp *" slot "(%rip)\n"
#elif defined(__aarch64__)
#define JUMP(slot) "hint 34\n adrp x16, " slot "\n ldr x16, [x16, :lo12:" slot "]\n br x16\n"
#else
#error "CUDA runs on x86-64 and AArch64 only"
#endif

#define EXPORT(name) \
    static int refuse_##name(void) { return gh_cudart_refuse(#name); } \
    __attribute__((used, visibility("hidden"))) gh_cudart_function slot_##name = (gh_cudart_function)refuse_##name; \
    __asm__(".pushsection .text\n .p2align 4\n .globl " #name "\n .type " #name ", %function\n" #name \
            ":\n" JUMP("slot_" #name) ".size " #name ", . - " #name "\n .popsection");
#include GH_FRONT_NAMES
#undef EXPORT

// The loader runs this before the constructors of whatever depends on the library.
__attribute__((constructor)) static void fill_slots(void) {
    static const struct {
        const char *name;
        gh_cudart_function *slot;
    } rows[] = {
#define EXPORT(name) {#name, &slot_##name},
#include GH_FRONT_NAMES
    };
    for (unsigned i = 0; i < sizeof rows / sizeof rows[0]; i++) {
        gh_cudart_function found = gh_cudart_find(rows[i].name, GH_FRONT_VERSION);
        if (found) *rows[i].slot = found;
    }
}
