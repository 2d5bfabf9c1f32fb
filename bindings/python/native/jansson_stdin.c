// Debian builds libjansson.a for programs, where it reaches `stdin` by a relocation that no shared library may have. It
// only compares a FILE with that, in a function that we never call, so the linker points it here instead.
#include <stdio.h>

FILE *__wrap_stdin; // NOLINT(bugprone-reserved-identifier): the linker's name
