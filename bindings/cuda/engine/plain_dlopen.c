// The engine library is linked with --wrap=dlopen, so every dlopen of its own and of NVIDIA's runtime comes here.
//
// That runtime opens the driver at its first call, even cudaGetErrorString. The loader's module lets only the engine do
// so, and a sanitizer that intercepts dlopen would hide who asks.
#include <dlfcn.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's name
void *__wrap_dlopen(const char *file, int mode);

void *__wrap_dlopen(const char *file, int mode) {
    void *(*plain)(const char *, int);
    *(void **)&plain = dlsym(dlmopen(LM_ID_BASE, "libdl.so.2", RTLD_LAZY), "dlopen");
    return plain(file, mode);
}
// NOLINTEND(bugprone-reserved-identifier)
