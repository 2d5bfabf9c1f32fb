// A program: CUDA C++, PTX, a cubin, a fatbin or a build, made ready to load and independent of any device.
// This is the main header of runtime/compile.
//
// A program holds images. Image 0 is the file as it stands; asking for a template instance that it lacks compiles a
// further one. Programs are counted, and opening unchanged input again gives the same one, so an image may be there on
// another user's behalf: load only those that a lookup names.
//
// A build is an object, archive, library or program, or a fatbin if no binary is wanted. Its image 0 has no code, and
// only lists the kernels. Each of its translation units becomes a further image when a lookup first leads there.
//
// CUDA C++ goes through the disk cache, then NVRTC, then nvcc if NVRTC refuses it (build.c).
//
// Invariants:
// - Every function may be called from any thread.
// - Images are only added, and keep their numbers. So whatever a program hands out lasts as long as the program.
// - A result is reused only while every file that it depends on is unchanged, or is still absent (inputs.h).
// - A cache that is missing or damaged costs time, and never changes a result.
#pragma once

#include "runtime/backend.h"
#include "runtime/base/files.h"

typedef struct gh_program gh_program;
struct ptx_function;

typedef struct gh_strings {
    const char *const *items;
    size_t count;
} gh_strings;

// Brackets each run of a compiler; an answer from a cache has none. `compiling` may be NULL.
typedef struct gh_compile_hook {
    void (*compiling)(void *context, bool active);
    void *context;
} gh_compile_hook;

// Nothing here needs to outlast the call. The lists apply to CUDA C++ alone.
typedef struct gh_compile_options {
    gh_strings defines; // "NAME" or "NAME=value"; keep them in a fixed order, since the order is part of a cache key
    gh_strings include; // folders
    gh_strings options; // spelt as for nvcc
    gh_strings kernels; // expressions to instantiate in image 0
    gh_bytes cubin;     // what another compiler made of PTX text, for this device; it is dropped without `wants_binary`
    int arch;           // 80 for sm_80
    char arch_suffix;   // the "a" of sm_90a, for code whose own flags name no architecture; or 0
    bool wants_binary;  // a cubin beside the PTX, if the compiler knows `arch`
    bool wants_ptx;     // beside the machine code of a fatbin file, since it is to be rewritten
    gh_compile_hook hook;
} gh_compile_options;

// The kind of code is told by content and extension. Failures: GH_INVALID_ARGUMENT for a file that cannot be read or a
// name in `kernels` that is none, GH_COMPILE_ERROR, GH_BAD_FORMAT for a damaged binary, GH_UNSUPPORTED if no compiler
// is installed, GH_INTERRUPTED, and whatever the PTX parser says.
GH_MUST_USE gh_status gh_program_open(const char *path, const gh_compile_options *options, gh_program **out);
// `name` stands for the file in messages and findings. `#include "x.h"` looks in the working directory.
GH_MUST_USE gh_status gh_program_from_text(const char *name, const void *text, size_t size,
                                           const gh_compile_options *options, gh_program **out);

// The code that a running program has registered for one module.
typedef struct gh_registered_code {
    const char *name;      // of the program or library
    gh_bytes fatbin;       // as a driver would be given it
    const gh_bytes *units; // with -rdc, the fatbin of each unit that was linked into that one
    size_t unit_count;
    bool is_library; // the harness's own code, which stands for a library's call
} gh_registered_code;

// One image, with the units' PTX linked, and the fatbin itself if a binary is wanted. Without that, a lack of PTX is
// GH_UNSUPPORTED. The code need not outlast the call.
GH_MUST_USE gh_status gh_program_from_registered(const gh_registered_code *code, const gh_compile_options *options,
                                                 gh_program **out);
gh_program *gh_program_retain(gh_program *program);
void gh_program_release(gh_program *program);
// Drops the programs that are kept in memory for the next open.
void gh_program_forget_all(void);

// `image` is 0, or comes from a kernel or a variable. The code of a cubin or fatbin has no `ptx` and no `tree`.
const gh_code *gh_program_code(gh_program *program, size_t image);
// A source's copy beside the PTX, with this added to its name, is the text that the PTX was made from.
#define GH_SAVED_SOURCE_ENDING ".saved"
// A new string with the text of a line, without its ending; NULL if unknown. `file` is spelt as in the PTX.
char *gh_program_quote(gh_program *program, const char *file, int line);
// In a library's code, a thread and a line tell the user nothing. This replaces them with the line of the call, in a
// report about one of its launches or the `other` of that. Other programs' reports stay as they are.
void gh_program_blame_caller(gh_program *program, gh_report *report);

typedef enum gh_parameter_class {
    GH_PARAMETER_OPAQUE, // a struct, an enum, `__half`, or a name that the signature does not resolve
    GH_PARAMETER_POINTER,
    GH_PARAMETER_CONST_POINTER, // to const
    GH_PARAMETER_BOOL,
    GH_PARAMETER_SIGNED,
    GH_PARAMETER_UNSIGNED,
    GH_PARAMETER_FLOAT,
} gh_parameter_class;

// What the C++ signature shows of a parameter. Its size is the PTX's or the backend's to say.
typedef struct gh_declared_parameter {
    gh_parameter_class kind;
    const char *type; // "const float *"
    const char *name; // NULL if unknown
    gh_type element;  // of the numbers that it holds or points to; GH_U8 where any will do
} gh_declared_parameter;

typedef struct gh_program_kernel {
    size_t image;
    const char *symbol;
    const char *name;                    // as a user would write it, without parameters
    const struct ptx_function *function; // NULL in a cubin or fatbin, and in image 0 of a build
    // NULL if no signature is known. Otherwise there is one for each parameter of `function`, if that is there.
    const gh_declared_parameter *parameters;
    size_t parameter_count;
} gh_program_kernel;

// A cubin or fatbin has no kernels until it is told the symbols that a backend found in it. Only the first call counts.
void gh_program_supply_symbols(gh_program *program, gh_strings symbols);
// Kernel number `index` of image 0; NULL past the last.
const gh_program_kernel *gh_program_kernel_at(gh_program *program, size_t index);
// The same for any image.
const gh_program_kernel *gh_program_kernel_in(gh_program *program, size_t image, size_t index);
// Gives every unit of a build its image. Those of any program are then the images from `out_first` to before `out_end`.
GH_MUST_USE gh_status gh_program_read_all(gh_program *program, size_t *out_first, size_t *out_end);
// The kernel templates that the main text seems to declare, as `scale<...>`; NULL past the last.
const char *gh_program_template_at(const gh_program *program, size_t index);
// `name` is a symbol, a C++ expression, or a name with parameter types to choose an overload: `fill(float *, int)`.
// In a build it may end in `@` and the label of a unit, as may a variable's.
// Fails with GH_INVALID_ARGUMENT, listing the nearest names, or as gh_program_open does if an instance is compiled.
GH_MUST_USE gh_status gh_program_find_kernel(gh_program *program, const char *name, gh_compile_hook hook,
                                             const gh_program_kernel **out);

// What NVIDIA's assembler made of some PTX.
typedef struct gh_assembly {
    const char *omission; // why no assembler judged it; NULL if one did
    uint32_t registers;   // for each thread of the kernel; 0 if unknown
} gh_assembly;

// Fails with GH_COMPILE_ERROR if a GPU would not build an image, or its kernel `symbol` if that is not NULL; and with
// GH_INTERRUPTED. The size limits are checked even without an assembler. An image without PTX passes.
GH_MUST_USE gh_status gh_program_assemble(gh_program *program, size_t image, const char *symbol, gh_compile_hook hook,
                                          gh_assembly *out);

// A `.global` or `.const` variable. What a compiler adds for itself, such as string literals, is not listed.
typedef struct gh_program_variable {
    size_t image;
    const char *symbol;
    const char *name; // the same in every image, and unique within one
    uint64_t size;    // 0 in a cubin or fatbin
    bool is_constant;
    bool holds_code; // it starts out with addresses of functions, which mean nothing in another image
} gh_program_variable;

// Variable number `index` of an image; NULL past the last.
const gh_program_variable *gh_program_variable_at(gh_program *program, size_t image, size_t index);
// By name or symbol. A variable that image 0 lacks (a template's, or a static one that nothing there uses) is compiled
// into a further image. In a cubin or fatbin any name is found, and it is for the backend to refuse its symbol.
GH_MUST_USE gh_status gh_program_find_variable(gh_program *program, const char *name, gh_compile_hook hook,
                                               const gh_program_variable **out);
