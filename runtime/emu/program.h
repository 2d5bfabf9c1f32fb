// A kernel and all that it calls, decoded for running. It never changes once built.
#pragma once

#include "runtime/backend.h"
#include "runtime/base/map.h"
#include "runtime/emu/operation.h"
#include "runtime/emu/pointers.h"
#include "runtime/ptx/lines.h"

struct emu_block;
typedef struct emu_routine emu_routine;
typedef struct gh_function emu_program;

enum { EMU_MAX_THREADS = 1024, EMU_MAX_WARPS = EMU_MAX_THREADS / EMU_LANES };

enum { EMU_REGISTERS, EMU_CONSTANTS, EMU_BANKS };

// A 32-bit register takes one slot, and a 64-bit one two.
enum { EMU_SLOT_BYTES = EMU_LANES * sizeof(uint32_t) };

typedef struct emu_operand {
    uint32_t offset; // in bytes, within its bank; until registers are allocated, a register's number
    uint8_t bank;
    uint8_t bits;      // of its type
    bool is_transient; // no parked lane can need the register, so an instruction may overwrite all of it
    bool is_address;   // the instruction accesses memory there
} emu_operand;

static inline bool emu_is_wide(emu_operand operand) { return operand.bits == 64; }

// An instruction that does more than compute. Returns false if it has parked the running lanes, or ended the launch.
typedef bool emu_action(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);

typedef enum emu_instruction_kind {
    EMU_QUICK, // computes one result from at most three sources, has no guard, and is no integer division
    EMU_COMPUTE,
    EMU_ACT,
    EMU_BRANCH,
    EMU_FOLDED // only while decoding: it is no longer needed
} emu_instruction_kind;

// What an action does, as far as the analyses of a routine need to know.
typedef enum emu_effect {
    EMU_OTHER_EFFECT,
    EMU_LOAD,
    EMU_STORE,
    EMU_ATOMIC,
    EMU_SPECIAL_READ,
    EMU_LOCAL_ADDRESS,
    EMU_CALL,
    EMU_RETURN, // to a caller
    EMU_PROBE,  // a tool's: it has no result and no guard, parks no lane, and must change no verdict
} emu_effect;

// The modifiers of a load, a store, an atomic operation or a fence.
typedef struct emu_memory_modifiers {
    uint8_t type, space; // a ptx_type and a ptx_space
    uint8_t kind;        // a load's or store's emu_access_kind
    uint8_t ordering;    // EMU_ACQUIRES and its like; 0 for a plain access
    uint8_t operation;   // an atomic's, with the length of its vector
    uint8_t count;
    bool is_read_only;     // a load through the cache that writes do not reach
    uint32_t postponed[2]; // see emu_postponed_loads
} emu_memory_modifiers;

enum { EMU_MOVES = 1, EMU_NEGATES };

struct emu_instruction {
    uint8_t kind, effect; // an emu_instruction_kind and an emu_effect
    bool guarded, guard_negated;
    bool is_final;     // lanes that execute it do not go on to the next one
    bool is_invariant; // a move that may be folded away: no use of its result can come before it
    uint8_t idioms;    // the patterns of checks/exemptions.h that it is part of
    bool moves_bits;   // its handler, run on undefined bits, serves as its flow
    bool across_warp;  // its lanes read each other's sources
    uint8_t role;      // an emu_role
    bool is_signed;    // that role extends its sources by their sign
    bool makes_offset; // its result may reach an address through other roles
    bool is_private;   // a store that can only be to its own routine's local memory
    uint8_t copies;    // EMU_MOVES or EMU_NEGATES, if that is all that it does with its one source
    emu_operand guard;
    emu_handler *compute;
    emu_action *act;
    const emu_operand *operands; // results, then sources
    union {
        emu_modifiers modifiers; // of a value instruction
        emu_memory_modifiers memory;
        uint32_t own[4]; // any other action's, through EMU_OWN_MODIFIERS
    };
    union {
        int64_t displacement; // added to an address
        struct {
            int32_t taken, next; // a branch's two targets, counted from itself
        };
        const emu_routine *callee; // NULL in a call through a pointer
    };
    uint32_t result_count, operand_count, first_operand;
    uint32_t site;
    emu_flow *flow;
    emu_stepper *stepper;        // does what `compute` does, as threaded code; may be NULL
    const ptx_instruction *text; // NULL for what a routine starts and ends with
};

// An instruction's modifiers, as the struct that its file declares for them. They start as zeros.
#define EMU_OWN_MODIFIERS(type, instruction) \
    ((type *)(instruction)->own + 0 * sizeof(char[sizeof(type) <= sizeof(instruction)->own ? 1 : -1]))

// A bit for each postponed load that a store uses; in such a load, its own.
static inline uint64_t emu_postponed_loads(const emu_instruction *access) {
    return (uint64_t)access->memory.postponed[1] << 32 | access->memory.postponed[0];
}

static inline void emu_set_postponed_loads(emu_instruction *access, uint64_t loads) {
    access->memory.postponed[0] = (uint32_t)loads;
    access->memory.postponed[1] = (uint32_t)(loads >> 32);
}

// Whether it hands its operands to or from a routine.
static inline bool emu_passes_values(const emu_instruction *instruction) {
    return instruction->effect == EMU_CALL || instruction->effect == EMU_RETURN;
}

// The routine that it calls by name, or NULL.
static inline const emu_routine *emu_direct_callee(const emu_instruction *instruction) {
    return instruction->effect == EMU_CALL ? instruction->callee : NULL;
}

// Whether it can neither order accesses nor park its lanes.
static inline bool emu_gives_no_order(const emu_instruction *instruction) {
    if (instruction->effect == EMU_LOAD || instruction->effect == EMU_STORE) return !instruction->memory.ordering;
    return !instruction->act || instruction->effect == EMU_SPECIAL_READ;
}

// In shared, local and parameter space too, each variable lies in the middle of a window of its own.
enum { EMU_VARIABLE_WINDOW_BITS = 22, EMU_MAX_SHARED_VARIABLES = 500, EMU_MAX_STACK_BYTES = 512 << 10 };

static inline uint64_t emu_variable_address(uint64_t number) {
    return (2 * number + 3) << (EMU_VARIABLE_WINDOW_BITS - 1);
}

// The inverse; huge for an address near 0.
static inline uint64_t emu_variable_number(uint64_t address) { return (address >> EMU_VARIABLE_WINDOW_BITS) - 1; }

// Some kernels count on the bits of a shared address: a matrix descriptor holds only 18, and a cluster's addresses have
// the block's rank above the offset. They get compact addresses, as on a GPU but for a gap around each variable.
enum { EMU_RANK_SHIFT = 24, EMU_MAX_CLUSTER_BLOCKS = 16 };

static inline uint32_t emu_rank_of(uint32_t address) { return address >> EMU_RANK_SHIFT; }

static inline uint32_t emu_cluster_address(uint32_t rank, uint32_t address) {
    return rank << EMU_RANK_SHIFT | address % (1U << EMU_RANK_SHIFT);
}

// No access is wider, so one that is aligned in a variable is aligned in the variable's storage too.
enum { EMU_MAX_ACCESS_BYTES = 32 };

typedef struct emu_variable {
    gh_identity *identity;
    uint32_t start, size; // in the storage of a block, of a thread's frame, or of the arguments
    uint32_t align;       // a shared variable's, as declared
    uint32_t address;     // and its address in the block of rank 0, if the kernel's are compact
} emu_variable;

typedef GH_VEC(emu_variable) emu_variables;
typedef GH_VEC(emu_instruction) emu_code;
typedef GH_VEC(emu_operand) emu_operands;

// A register that some path reads before writing it.
typedef struct emu_unset {
    emu_operand operand;
    uint32_t reader; // an instruction's number
} emu_unset;

// A tool, such as coverage or the debugger, has a program of its own, with probes in it. Other programs pay nothing.
typedef struct emu_tool {
    // Adds probes to a routine that has been laid out and analysed, and whose registers are yet to be allocated.
    void (*instrument)(emu_routine *routine);
    // Told of the fault or finding that is about to end the launch, while the warps still stand there. May be NULL.
    void (*ending)(struct emu_block *block, const gh_report *report);
    // A probe may read or write any register that the PTX names: each has a slot of its own throughout its routine, and
    // no instruction is folded, fused, moved or dropped.
    bool keeps_registers;
    bool only_counts; // its probes read nothing but guards, so every shortcut may be taken
} emu_tool;

// One function. The results of its first instruction are its parameters.
struct emu_routine {
    const ptx_function *function;
    uint32_t index;
    const emu_program *program;
    const gh_image *image;
    gh_vector_level level;
    emu_code code;
    emu_step *steps; // one for each instruction
    emu_operands operands;
    GH_VEC(emu_unset) unset;
    emu_operands results; // only their widths count
    uint32_t slots;
    emu_operand *registers; // by the function's register, if a tool keeps them; no bits for one that has no slot
    emu_variables locals;
    uint32_t local_bytes;
    uint16_t *watch_numbers;             // by the function's register, from 1; NULL if none is watched
    GH_VEC(const emu_routine *) callees; // those that it names
    gh_report *refusal;
};

// A constant that each launch sets.
typedef struct emu_launch_value {
    enum { EMU_ARGUMENT, EMU_BLOCK_SIZE, EMU_GRID_SIZE, EMU_COMPACT_ADDRESS } source;
    uint64_t place; // an offset in the arguments, an axis, or the address in the block of rank 0
    ptx_type type;
    emu_operand operand;
    bool is_unsigned; // an argument that C++ declares as `unsigned`
} emu_launch_value;

// Shared variable number 0 is the launch's dynamic memory, which follows the others in storage.
enum { EMU_DYNAMIC_SHARED };

struct gh_function {
    gh_image *image;
    const emu_tool *tool;           // NULL for none
    GH_VEC(emu_routine *) routines; // the kernel first
    gh_map routine_of;              // by the function's index
    GH_VEC(uint8_t) constants;
    GH_VEC(emu_launch_value) launch_values;
    emu_pointers pointers;
    GH_VEC(ptx_site) sites;
    emu_variables shared, parameters;
    uint32_t reserved_shared;   // the number of the toolkit's own variable, or 0
    uint32_t shared_storage;    // without the dynamic memory
    bool is_compact;            // its shared addresses
    bool order_matters;         // blocks may see each other's effects, or their order may show
    unsigned traits;            // EMU_HAS_ bits of checks/exemptions.h
    uint16_t watched_registers; // see checks/registers_in_flight.h
    GH_VEC(gh_slot) slots;
    gh_function_info info;
    gh_report *refusal;
};

// Whether its tool may be watching emu_compute.
static inline bool emu_is_watched(const emu_program *program) { return program->tool && !program->tool->only_counts; }

// The routine of the module's function number `index`; NULL if the program lacks it.
static inline emu_routine *emu_routine_of(const emu_program *program, uint32_t index) {
    return gh_map_get(&program->routine_of, &index, sizeof index);
}
