// The graph behind usage.h: how values that may be addresses move through a kernel and its callees.
//
// A node is a place that holds values. Each call gets its own copy of the callee's nodes, so that a helper used for two
// pointers does not mix them up; recursion, calls through pointers and very large programs share one copy.
#pragma once

#include "runtime/ptx/usage.h"

typedef uint32_t flow_node; // 0 never holds anything

#define FLOW_ANY_OFFSET INT64_MIN

// What a value may point into.
typedef enum flow_object_kind {
    FLOW_UNKNOWN,   // the value may be an address, from somewhere that is not followed
    FLOW_SHARED,    // shared memory, whose contents are not followed
    FLOW_FRAME,     // a local variable or a call's argument, whose contents are followed in cells of 8 bytes
    FLOW_PARAMETER, // a kernel's parameter
    FLOW_TARGET,    // what one cell of a parameter points to, or a variable in global or constant memory
    FLOW_BEYOND,    // what the pointers in a target lead to
} flow_object_kind;

typedef struct flow_object {
    flow_object_kind kind;
    const ptx_variable *variable;
    uint32_t cells;  // of a parameter: its first target. One for an unknown offset follows the last.
    bool is_address; // known to be a pointer
    bool is_number;  // known to be multiplied
    bool is_compared;
    uint8_t use; // PTX_READS and so on
} flow_object;

// Objects that every graph has. A target's FLOW_BEYOND is the next object.
enum { FLOW_UNKNOWN_OBJECT, FLOW_SHARED_OBJECT };

typedef enum flow_action {
    // These pass each value of `from` to `to`.
    FLOW_MOVE,  // adding `offset`, which may be FLOW_ANY_OFFSET
    FLOW_ADD,   // as a term of a sum whose other term is `rival`
    FLOW_MINUS, // as what `rival` is subtracted from
    FLOW_DOUBT, // as one that may not get there
    FLOW_CUT,   // as some of its bits
    // These take `from`, plus `offset`, as an address.
    FLOW_LOAD,  // of `size` bytes into `to`
    FLOW_STORE, // of `size` bytes of `to`
    FLOW_TOUCH, // for `use`, which may be none
    // These say something of `from`.
    FLOW_ESCAPE,
    FLOW_MULTIPLY,
    FLOW_COMPARE, // with `rival`
    // These name objects, not nodes, with `from`.
    FLOW_POINT, // `to` holds the address of `from`, plus `offset`
    FLOW_PASS,  // the contents of frame `from` go to frame `to`, in doubt if `size` is 0
} flow_action;

typedef struct flow_rule {
    uint8_t action, size, use;
    flow_node from, to, rival;
    int64_t offset;
} flow_rule;

typedef struct flow_graph {
    uint32_t node_count;
    GH_VEC(flow_object) objects; // the kernel's parameters come first, after the two fixed ones
    GH_VEC(flow_rule) rules;
} flow_graph;

enum { FLOW_FIRST_PARAMETER = 2, FLOW_CELL_BYTES = 8, FLOW_MAX_CELLS = 4096 };

// The cells of a parameter or frame that are told apart.
static inline uint32_t flow_cell_count(const ptx_variable *variable) {
    return (uint32_t)GH_MIN((variable->size + FLOW_CELL_BYTES - 1) / FLOW_CELL_BYTES, (uint64_t)FLOW_MAX_CELLS);
}

void flow_build(const ptx_module *module, const ptx_function *kernel, flow_graph *out);
// Sets each object's `use`, `is_address` and `is_compared`.
void flow_solve(flow_graph *graph);
