// The imports are rewritten in place. Exporting the names would not do: this code is loaded after the C library.
#include "runtime/core/protection/system_calls.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime/core/protection/tripwire.h"

static gh_extent extent_of(const void *buffer, size_t size) {
    return (gh_extent){(uintptr_t)buffer, (uintptr_t)buffer + size};
}

// The kernel has touched `done` of the buffer's bytes.
static void finish(const void *buffer, size_t size, ssize_t done, gh_access access) {
    int error = errno;
    if (done > 0) gh_tripwires_report(extent_of(buffer, GH_MIN((size_t)done, size)), access);
    gh_tripwires_pause(extent_of(buffer, size), false);
    errno = error;
}

// `call` returns how many units of `unit` bytes it has moved.
#define WRAPPER(type, name, parameters, call, size, unit, access) \
    static type name parameters { \
        if (!gh_tripwires_pause(extent_of(buffer, size), true)) return call; \
        type done = call; \
        finish(buffer, size, (ssize_t)done *(ssize_t)(unit), access); \
        return done; \
    }

WRAPPER(ssize_t, on_read, (int file, void *buffer, size_t n), read(file, buffer, n), n, 1, GH_WRITE)
WRAPPER(ssize_t, on_write, (int file, const void *buffer, size_t n), write(file, buffer, n), n, 1, GH_READ)
WRAPPER(ssize_t, on_pread, (int file, void *buffer, size_t n, off_t at), pread(file, buffer, n, at), n, 1, GH_WRITE)
WRAPPER(ssize_t, on_pwrite, (int file, const void *buffer, size_t n, off_t at), pwrite(file, buffer, n, at), n, 1,
        GH_READ)
WRAPPER(ssize_t, on_recv, (int file, void *buffer, size_t n, int flags), recv(file, buffer, n, flags), n, 1, GH_WRITE)
WRAPPER(ssize_t, on_send, (int file, const void *buffer, size_t n, int flags), send(file, buffer, n, flags), n, 1,
        GH_READ)
WRAPPER(size_t, on_fread, (void *buffer, size_t size, size_t n, FILE *file), fread(buffer, size, n, file), (size * n),
        size, GH_WRITE)
WRAPPER(size_t, on_fwrite, (const void *buffer, size_t size, size_t n, FILE *file), fwrite(buffer, size, n, file),
        (size * n), size, GH_READ)

static ssize_t move_parts(int file, const struct iovec *parts, int count, gh_access access) {
    bool is_paused = false;
    for (int i = 0; i < count; i++)
        is_paused |= gh_tripwires_pause(extent_of(parts[i].iov_base, parts[i].iov_len), true);
    ssize_t done = access == GH_WRITE ? readv(file, parts, count) : writev(file, parts, count), left = done;
    for (int i = 0; is_paused && i < count; left -= (ssize_t)parts[i++].iov_len) {
        finish(parts[i].iov_base, parts[i].iov_len, left, access);
    }
    return done;
}

static ssize_t on_readv(int file, const struct iovec *parts, int count) {
    return move_parts(file, parts, count, GH_WRITE);
}

static ssize_t on_writev(int file, const struct iovec *parts, int count) {
    return move_parts(file, parts, count, GH_READ);
}

static sighandler_t on_signal(int number, sighandler_t handler) {
    if (number != SIGSEGV && number != SIGTRAP) return signal(number, handler);
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, old;
    return gh_tripwires_sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

// A thread that has these blocked would be killed by a tripwire.
static int on_pthread_sigmask(int how, const sigset_t *signals, sigset_t *old) {
    if (!signals || how == SIG_UNBLOCK) return pthread_sigmask(how, signals, old);
    sigset_t others = *signals;
    sigdelset(&others, SIGSEGV);
    sigdelset(&others, SIGTRAP);
    return pthread_sigmask(how, &others, old);
}

typedef void (*function)(void);

static const struct {
    const char *name;
    function wrapper;
} wrappers[] = {
    {"read", (function)on_read},
    {"write", (function)on_write},
    {"pread", (function)on_pread},
    {"pread64", (function)on_pread},
    {"pwrite", (function)on_pwrite},
    {"pwrite64", (function)on_pwrite},
    {"recv", (function)on_recv},
    {"send", (function)on_send},
    {"fread", (function)on_fread},
    {"fwrite", (function)on_fwrite},
    {"readv", (function)on_readv},
    {"writev", (function)on_writev},
    {"signal", (function)on_signal},
    {"sigaction", (function)gh_tripwires_sigaction},
    {"pthread_sigmask", (function)on_pthread_sigmask},
};

#ifdef __x86_64__
static bool is_import(uint64_t type) { return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT; }
#else
static bool is_import(uint64_t type) { return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT; }
#endif

typedef struct object {
    uintptr_t base;
    gh_extent read_only;           // the pages that the loader has protected after relocating them
    uintptr_t tags[DT_JMPREL + 1]; // of its dynamic section
} object;

static void *pointer_to(uintptr_t address) { return (void *)address; } // NOLINT(performance-no-int-to-ptr)

static void rewrite(const object *self, uintptr_t address, function wrapper) {
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = address - address % page_bytes;
    bool is_read_only = address >= self->read_only.begin && page + page_bytes <= self->read_only.end;
    if (is_read_only && mprotect(pointer_to(page), page_bytes, PROT_READ | PROT_WRITE)) return;
    *(function *)pointer_to(address) = wrapper;
    if (is_read_only) mprotect(pointer_to(page), page_bytes, PROT_READ);
}

static void wrap_imports(const object *self, int table_tag, int size_tag) {
    const Elf64_Rela *relocations = pointer_to(self->tags[table_tag]);
    const Elf64_Sym *symbols = pointer_to(self->tags[DT_SYMTAB]);
    for (size_t i = 0; relocations && i < self->tags[size_tag] / sizeof *relocations; i++) {
        if (!is_import(ELF64_R_TYPE(relocations[i].r_info))) continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        const char *name = pointer_to(self->tags[DT_STRTAB] + symbol->st_name);
        for (size_t w = 0; symbol->st_shndx == SHN_UNDEF && w < GH_COUNT(wrappers); w++) {
            if (strcmp(name, wrappers[w].name) != 0) continue;
            rewrite(self, self->base + relocations[i].r_offset, wrappers[w].wrapper);
        }
    }
}

static int wrap_object(struct dl_phdr_info *info, GH_UNUSED size_t size, GH_UNUSED void *context) {
    object self = {.base = info->dlpi_addr};
    const Elf64_Dyn *entry = NULL;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        gh_extent range = extent_of(pointer_to(self.base + segment->p_vaddr), segment->p_memsz);
        // The wrappers' own imports lead to the real functions.
        if ((uintptr_t)wrappers >= range.begin && (uintptr_t)wrappers < range.end) return 0;
        if (segment->p_type == PT_GNU_RELRO) self.read_only = range;
        // The loader makes the addresses in a dynamic section absolute only if it can write there.
        if (segment->p_type == PT_DYNAMIC && segment->p_flags & PF_W) entry = pointer_to(range.begin);
    }
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag <= DT_JMPREL) self.tags[entry->d_tag] = entry->d_un.d_ptr;
    }
    if (self.tags[DT_SYMTAB] <= self.base) return 0;
    wrap_imports(&self, DT_JMPREL, DT_PLTRELSZ);
    wrap_imports(&self, DT_RELA, DT_RELASZ);
    return 0;
}

static int count_loads(struct dl_phdr_info *info, GH_UNUSED size_t size, void *out) {
    *(uint64_t *)out = info->dlpi_adds;
    return 1;
}

void gh_wrap_system_calls(void) {
    static _Atomic uint64_t loads_seen;
    uint64_t loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != loads_seen) dl_iterate_phdr(wrap_object, NULL);
    loads_seen = loads;
}
