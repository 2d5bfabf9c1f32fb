// The two compilers, and their assemblers. Each compiler fills `out` but for the inputs that the scan for headers has
// listed already.
//
// Both fail with GH_COMPILE_ERROR if they refuse the source or an option, GH_NOT_FOUND if they refuse only an
// expression, GH_UNSUPPORTED if they cannot work at all, and GH_INTERRUPTED.
#pragma once

#include "runtime/compile/headers.h"

// The file name under which errors in the expressions appear. NVRTC chose it; nvcc is given the same.
#define GH_EXPRESSION_FILE "__nv_name_map"

GH_MUST_USE gh_status gh_nvrtc_compile(const gh_unit *unit, const gh_headers *headers, gh_build *out);
GH_MUST_USE gh_status gh_nvcc_compile(const gh_unit *unit, const gh_headers *headers, gh_build *out);

// The failure that a compiler's log describes, cut to a readable length and with places written as file:line.
GH_MUST_USE gh_status gh_diagnose(const char *log);

// One run of an assembler.
typedef struct gh_assembler_run {
    const char *ptx;
    unsigned version_major, version_minor; // of the PTX
    const char *arch;                      // "80" or "90a"
    bool makes_code;
    const gh_words *flags; // for ptxas
} gh_assembler_run;

// Both add ptxas's verbose log to `out_log`. A failure is no verdict on the PTX: the assembler could not run, or was
// stopped.
GH_MUST_USE gh_status gh_ptxas_assemble(const char *path, const gh_assembler_run *run, gh_text *out_log,
                                        bool *out_accepted);
// NVRTC replaces the PTX's .target with `arch`, and an older .version with its own.
GH_MUST_USE gh_status gh_nvrtc_assemble(const char *path, const gh_assembler_run *run, gh_text *out_log,
                                        bool *out_accepted);
