// Errors, faults and findings: one record for all three. This is the main header of runtime/base, which holds what
// every layer needs and knows nothing of devices.
//
// Failures are values. A function that can fail returns a gh_status: NULL, or a report that the caller now owns. There
// is no error state and no jump, so a caller always gets to clean up.
//
// Invariants:
// - A report has one owner, who passes it on or frees it, and it has a message.
// - A container (gh_text, gh_words, gh_map, GH_VEC) that is all zeros is empty, and freeing one makes it so again.
// - Only an allocation whose size a user chose can fail; see memory.h.
#pragma once

#include "runtime/base/text.h"

typedef enum gh_kind {
    // Errors, raised at the call.
    GH_INVALID_ARGUMENT,
    GH_INVALID_LAUNCH,
    GH_OUT_OF_MEMORY,
    GH_COMPILE_ERROR,
    GH_BAD_FORMAT,
    GH_UNSUPPORTED,
    GH_TRANSFER_DISALLOWED,
    GH_CALLBACK_FAILED,
    GH_DEADLOCK,
    GH_INJECTED,
    GH_MISMATCH,
    GH_LEAK,
    GH_NOT_FOUND,
    GH_DEVICE_LOST,
    GH_INTERRUPTED,
    GH_PROGRAM_FAILED,
    // Findings, recorded while the script goes on.
    GH_OOB_WRITE,
    GH_OOB_READ,
    GH_STREAM_RACE,
    GH_USE_AFTER_FREE,
    GH_UNINITIALIZED,
    GH_DATA_RACE,
    GH_BARRIER_DIVERGENCE,
    GH_BAD_WARP_MASK,
    GH_INVALID_OPERATION,
    GH_INDEX_OVERFLOW,
    // Faults, after which the device is lost.
    GH_ILLEGAL_ADDRESS,
    GH_MISALIGNED,
    GH_DEVICE_ASSERT,
    GH_TRAP,
    GH_KIND_COUNT
} gh_kind;

// Indexed by kind, and ended by NULL.
extern const char *const gh_kind_names[GH_KIND_COUNT + 1];

static inline const char *gh_kind_name(gh_kind kind) { return gh_kind_names[kind]; }

static inline bool gh_kind_loses_device(gh_kind kind) { return kind >= GH_ILLEGAL_ADDRESS || kind == GH_DEVICE_LOST; }

// The fields in which the accesses that one report stands for differ from the one that it shows.
enum {
    GH_VARIES_OFFSET = 1,
    GH_VARIES_BLOCK = 2,
    GH_VARIES_THREAD = 4,
    GH_VARIES_STREAM = 8,
    GH_VARIES_OTHER = 16, // they race with different lines
};

// A report owns its `char *` fields and the reports that it points to. Its `const char *` fields are literals or
// interned. What is not known is zero.
typedef struct gh_report {
    gh_kind kind;
    char *message;     // the cause, without the kind; later lines add detail
    const char *where; // the script line, "saxpy.lua:6"
    char *buffer;      // the buffer's or variable's name
    bool has_offset;
    int64_t byte_offset, element; // of the lowest element hit, from the start of the allocation
    const char *space;            // "global", "shared", "local", "const", "param" or "host"
    char *kernel;
    char *file; // the kernel's source
    int line;
    char *quote; // the text of that line
    bool has_thread;
    uint32_t block[3], thread[3];
    uint64_t count;            // how many accesses or elements this one report stands for
    uint64_t occurrences;      // how often a program ran into it, if that has been counted
    unsigned varies;           // GH_VARIES_ bits
    char *stream;              // the name of the stream, in a report about order
    char *config;              // the autotuning candidate
    uint64_t operation;        // the serial number of the queued operation that caused it
    bool is_strict;            // that operation was queued in strict mode
    bool injected;             // a rule of the scenario made it happen
    bool is_delivery;          // the one report by which the core tells the user of a fault
    struct gh_report *other;   // a race's second access, or the origin of an undefined value; `message` introduces it
    struct gh_report *callers; // the calls that the line was inlined into, innermost first: only their places
    struct gh_report *writer;  // of a mismatch's element; `message` introduces it
    struct gh_report *origin;  // of its NaN or infinity, likewise; its `other` is where an infinity became a NaN
    char *unexplained;         // a sentence on which of those two is not known, and why
    struct gh_report *next;    // further findings that were raised together with this one
} gh_report;

// NULL is success. A failure belongs to whoever receives it, who passes it on or frees it.
typedef gh_report *gh_status;

#define GH_RETURN_IF_FAILED(call) \
    do { \
        gh_status failure_ = (call); \
        if (failure_) return failure_; \
    } while (0)

GH_MUST_USE GH_PRINTF(2, 3) __attribute__((returns_nonnull)) gh_report *gh_fail(gh_kind kind, const char *format, ...);
// These add to the start or the end of the message and return `report`; NULL passes through.
GH_PRINTF(2, 3) gh_report *gh_report_prefix(gh_report *report, const char *format, ...);
GH_PRINTF(2, 3) gh_report *gh_report_append(gh_report *report, const char *format, ...);
// The first failure of two; the other is freed.
GH_MUST_USE gh_status gh_first_failure(gh_status first, gh_status second);
gh_report *gh_report_copy(const gh_report *report);
void gh_report_free(gh_report *report);

// Adds the report as users read it: "kind: message", then indented lines on the place. No final newline.
void gh_report_describe(const gh_report *report, gh_text *out);
