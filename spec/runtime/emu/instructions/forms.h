// The forms of instructions that are tested, each with a function that computes it on the host.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A statement's result is the register d, and its sources are a, b, c and e. It may use the predicates p and q, and
// the 32-bit registers t and u. Each letter of `types` stands for one of d, a, b, c and e:
//   p predicate   s, i, l integers of 16, 32 and 64 bits   h f16   g bf16   f f32   d f64   H, G, F pairs
typedef struct instruction_form {
    const char *statement, *types;
    uint64_t (*expect)(const void *context, const uint64_t *sources);
    const void *context;
    int host_rounding;         // in force for `expect`
    bool any_nan;              // otherwise a NaN below f64 must be the canonical one
    double relative, absolute; // the error that the manual allows
    double largest_source;     // beyond which the manual promises nothing; 0 for no limit
    bool is_disputed;          // ptxas departs from the manual, so a GPU cannot be compared with the emulator
} instruction_form;

typedef void form_visitor(const instruction_form *form);

void visit_integer_forms(form_visitor *visit);
void visit_float_forms(form_visitor *visit);
