// The PTX that nvcc embeds in a fatbin, and so in an object, an archive, a shared library or a program.
//
// NVIDIA documents the sections that hold fatbins (fatbinary_section.h), but not a fatbin's layout. That is as observed
// in CUDA 12 and 13, so every offset and size is checked, and what is not understood is refused.
#pragma once

#include "runtime/base/files.h"

typedef enum gh_packing { GH_UNPACKED, GH_LZ4, GH_ZSTD } gh_packing;

// The PTX of one translation unit, for one target.
typedef struct gh_embedded_ptx {
    char *label; // the name of its source or its archive member, or else a number; unique in the file
    gh_text packed;
    gh_packing packing;
    uint64_t size;          // once unpacked
    uint32_t arch;          // its target: 90 for sm_90a
    bool is_runnable;       // on the architecture that was asked for
    bool is_relocatable;    // compiled with -rdc
    uint32_t max_registers; // by -maxrregcount; 0 for no limit
} gh_embedded_ptx;

// All zeros is empty.
typedef struct gh_device_code {
    GH_VEC(gh_embedded_ptx) units;
    uint32_t bare_arch; // the target of some kernels that come without PTX; 0 if all have it
} gh_device_code;

bool gh_starts_as_fatbin(gh_bytes content);
// Whether all that a fatbin's headers point to lies within `content`.
bool gh_is_whole_fatbin(gh_bytes content);

// The fatbin that a loaded program has at `start`, whose header is trusted for its size. Empty if there is none.
gh_bytes gh_fatbin_at(const void *start);

typedef struct gh_fatbin_entry {
    gh_bytes code; // with its padding
    uint32_t arch;
    char suffix; // of its target: 'a', 'f' or 0
    bool is_ptx, is_packed;
} gh_fatbin_entry;

typedef GH_VEC(gh_fatbin_entry) gh_fatbin_entries;

// Adds the entries of the fatbin that `content` starts with, as far as they are whole. They point into `content`.
void gh_list_fatbin(gh_bytes content, gh_fatbin_entries *out);

// Takes from each unit the newest PTX that runs on `arch`, or else the oldest. Fails with GH_BAD_FORMAT if the file is
// damaged or has no device code, and with GH_UNSUPPORTED if none of that is PTX. `out` needs freeing after a failure
// too.
GH_MUST_USE gh_status gh_device_code_read(const char *name, gh_bytes content, int arch, gh_device_code *out);
// The same for `count` fatbins, but having no PTX is no failure.
GH_MUST_USE gh_status gh_device_code_of_fatbins(const char *name, const gh_bytes *fatbins, size_t count, int arch,
                                                gh_device_code *out);
// `name` stands for the file in messages.
GH_MUST_USE gh_status gh_unpack_ptx(const char *name, const gh_embedded_ptx *unit, gh_text *out);
// Ends a sentence about the kernels of `bare_arch` with what they are, and how to build them with PTX.
gh_report *gh_explain_lack_of_ptx(const gh_device_code *code, gh_report *report);
void gh_device_code_free(gh_device_code *code);
