// An audit module for the dynamic loader (rtld-audit(7)), which every process of a program under test gets by LD_AUDIT.
//
// The loader shows it each library's name before searching. It turns any libcudart or libcublas into ours, which a
// search path could not do against DT_RPATH or a dlopen by path, and a preload not in a program built with
// AddressSanitizer. And it ends a process that wants a library whose work on the GPU the harness would not see.
//
// It lives in a namespace of its own, with nothing but the C library.
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/core/program_address.h"
#include "runtime/core/program_protocol.h"

enum { EXIT_CANNOT_RUN = 2, OLDEST_RUNTIME = 12, NEWEST_RUNTIME = 13 };

static const char *const served[] = {"libcudart", "libcublas", "libcublasLt"};

static const struct {
    const char *prefix, *name;
} refused[] = {
    {"libcublasmp", "cuBLASMp"}, {"libcudnn", "cuDNN"},       {"libcufft", "cuFFT"},     {"libcurand", "cuRAND"},
    {"libcusolver", "cuSOLVER"}, {"libcusparse", "cuSPARSE"}, {"libcudss", "cuDSS"},     {"libcutensor", "cuTENSOR"},
    {"libcufile", "cuFile"},     {"libcupti", "CUPTI"},       {"libnccl", "NCCL"},       {"libnpp", "NPP"},
    {"libnvblas", "NVBLAS"},     {"libnvcomp", "nvCOMP"},     {"libnvcuvid", "NVDEC"},   {"libnvinfer", "TensorRT"},
    {"libnvjpeg", "nvJPEG"},     {"libnvoptix", "OptiX"},     {"libnvshmem", "NVSHMEM"},
};

// Copies, since the program may change its environment.
static char session[sizeof(struct sockaddr_un)], libraries[PATH_MAX];
static bool is_emulated;

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// Ends the process, and tells the harness that `requester` needs `library`, and why that will not do.
static _Noreturn void refuse(const struct link_map *requester, const char *library, const char *reason) {
    struct {
        uint64_t size, type, length;
        char text[2048];
    } message = {.type = GH_MESSAGE_REFUSAL};
    const char *who = *requester->l_name ? requester->l_name : program_invocation_name;
    snprintf(message.text, sizeof message.text, "%.256s needs %.256s%s", base_name(who), library, reason);
    message.length = strlen(message.text);
    message.size = 2 * sizeof(uint64_t) + message.length;
    size_t size = sizeof message.size + message.size;
    if (send(gh_session_connect(session), &message, size, MSG_NOSIGNAL) != (ssize_t)size) {
        fprintf(stderr, "gpuharness: %s\n", message.text);
    }
    _exit(EXIT_CANNOT_RUN);
}

// The major version in a name such as libcudart.so.12.4.127; 0 if it has none.
static long version_in(const char *name) {
    const char *ending = strstr(name, ".so.");
    return ending ? strtol(ending + strlen(".so."), NULL, 10) : 0;
}

static char *our_library(const char *stem, const char *name, const struct link_map *requester) {
    static char path[PATH_MAX + 32];
    long version = version_in(base_name(name));
    if (!version && strchr(name, '/') && realpath(name, path)) version = version_in(base_name(path));
    if (!version) version = NEWEST_RUNTIME;
    if (version < OLDEST_RUNTIME || version > NEWEST_RUNTIME) {
        refuse(requester, base_name(name),
               ", but gpuharness has the libraries of CUDA 12 and 13 only. Build it with one");
    }
    snprintf(path, sizeof path, "%s/%s.so.%ld", libraries, stem, version);
    return path;
}

// The engine's backend for a GPU opens the driver. NVIDIA's compilers do too, and can do without it.
static bool may_use_driver(const struct link_map *requester) {
    const char *name = base_name(requester->l_name);
    return starts_with(name, "libgpuharness-") || starts_with(name, "libnvrtc") || starts_with(name, "libnvJitLink") ||
           starts_with(name, "libnvidia-") || starts_with(name, "libcuda.so");
}

static char **arguments;

__attribute__((constructor)) static void keep_arguments(int count, char **words) {
    if (count > 0) arguments = words;
}

// With an audit module, the loader sizes static thread-local storage before it has seen the program's libraries. Some
// sanitizers need far more than it leaves spare, so the process starts again, before any of its code has run.
static void restart_with_room_for_sanitizer(void) {
    static const char room[] = "glibc.rtld.optional_static_tls=2097152";
    const char *tunables = getenv("GLIBC_TUNABLES");
    char *wider = NULL;
    if (!arguments || (tunables && strstr(tunables, room))) return;
    if (asprintf(&wider, "%s:%s", tunables ? tunables : room, room) < 0) return;
    if (setenv("GLIBC_TUNABLES", wider, 1) == 0) execv("/proc/self/exe", arguments);
    free(wider);
}

static bool is_unserved_driver_call(const char *name) {
#define EXPORT(function) \
    if (strcmp(name, #function) == 0) return false;
#include "bindings/cuda/front/driver_names.h"
#undef EXPORT
    return starts_with(name, "cu") && name[2] >= 'A' && name[2] <= 'Z';
}

// An object's dynamic strings name the libraries that it links and the functions that it imports. So this is false for
// one that opens the driver by itself, as the static runtime does, and for one that links both of those.
static bool links_only_served_calls(const struct link_map *requester, const char *library) {
    uintptr_t table = 0, size = 0;
    for (const ElfW(Dyn) *entry = requester->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB) table = entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    }
    if (table < requester->l_addr) table += requester->l_addr; // a read-only section is not relocated
    bool links = false, has_shared_runtime = false;
    for (const char *name = (const char *)table; (uintptr_t)name < table + size;
         name += strlen(name) + 1) { // NOLINT(performance-no-int-to-ptr)
        if (is_unserved_driver_call(name)) return false;
        links |= strcmp(name, library) == 0;
        has_shared_runtime |= starts_with(name, "libcudart");
    }
    return links && has_shared_runtime;
}

// A GPU's own driver must stay, since the engine opens it by the same name.
static char *driver_for_served_calls(const char *name) {
    static char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/libgpuharness-driver.so", libraries);
    return is_emulated ? path : (char *)name;
}

unsigned la_version(unsigned version) {
    const char *address = getenv(GH_SESSION_VARIABLE), *folder = getenv(GH_LIBRARIES_VARIABLE);
    if (!address || !folder) return 0;
    snprintf(session, sizeof session, "%s", address);
    snprintf(libraries, sizeof libraries, "%s", folder);
    const char *backend = getenv(GH_BACKEND_VARIABLE);
    is_emulated = backend && strcmp(backend, "emu") == 0;
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the loader's signature
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    if (flag != LA_SER_ORIG) return (char *)name;
    const struct link_map *requester = (const struct link_map *)*cookie; // NOLINT(performance-no-int-to-ptr)
    const char *file = base_name(name);
    bool is_large = starts_with(file, "libtsan.so") || starts_with(file, "liblsan.so");
    if (is_large && !*requester->l_name) restart_with_room_for_sanitizer();
    for (size_t i = 0; i < sizeof served / sizeof *served; i++) {
        const char *ending = starts_with(file, served[i]) ? file + strlen(served[i]) : "";
        // A wheel's copy has a hash after the dash.
        if (starts_with(ending, ".so") || *ending == '-') return our_library(served[i], name, requester);
    }
    if (starts_with(file, "libcuda.so") && !may_use_driver(requester)) {
        if (links_only_served_calls(requester, name)) return driver_for_served_calls(name);
        refuse(requester, file,
               ", NVIDIA's driver: it has the static CUDA runtime, or calls the driver API, which gpuharness lacks\n"
               "Link the shared runtime: nvcc --cudart=shared, or -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared with CMake.");
    }
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        if (!starts_with(file, refused[i].prefix)) continue;
        char reason[256];
        snprintf(reason, sizeof reason, ", but gpuharness cannot run or check %s. Test a build without it",
                 refused[i].name);
        refuse(requester, file, reason);
    }
    return (char *)name;
}

// On a GPU those calls are bound to NVIDIA's driver. Memory that it mapped would be unguarded, so the program is told
// that there is no virtual memory management, as on the emulator.

static int (*_Atomic get_real_attribute)(int *value, int attribute, int device);

static int get_attribute(int *value, int attribute, int device) {
    enum { VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102 };
    int error = get_real_attribute(value, attribute, device);
    if (!error && attribute == VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) *value = 0;
    return error;
}

static _Noreturn void refuse_mapping(void) {
    refuse(&(struct link_map){.l_name = ""}, "the driver's virtual memory management", ", which gpuharness lacks");
}

// NOLINTNEXTLINE(readability-non-const-parameter): the loader's signature
unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie) {
    (void)lmid, (void)cookie;
    if (is_emulated) return 0;
    if (starts_with(base_name(map->l_name), "libcuda.so")) return LA_FLG_BINDTO;
    return !may_use_driver(map) && links_only_served_calls(map, "libcuda.so.1") ? LA_FLG_BINDFROM : 0;
}

// NOLINTBEGIN(readability-non-const-parameter, performance-no-int-to-ptr)
uintptr_t la_symbind64(Elf64_Sym *sym, unsigned ndx, uintptr_t *refcook, uintptr_t *defcook, unsigned *flags,
                       const char *name) {
    (void)ndx, (void)defcook, (void)flags;
    // For dlsym, the loader calls this whoever asks.
    if (may_use_driver((const struct link_map *)*refcook)) return sym->st_value;
    if (strcmp(name, "cuMemCreate") == 0 || strcmp(name, "cuMemAddressReserve") == 0) return (uintptr_t)refuse_mapping;
    if (strcmp(name, "cuDeviceGetAttribute") != 0) return sym->st_value;
    get_real_attribute = (int (*)(int *, int, int))sym->st_value;
    return (uintptr_t)get_attribute;
}
// NOLINTEND(readability-non-const-parameter, performance-no-int-to-ptr)
