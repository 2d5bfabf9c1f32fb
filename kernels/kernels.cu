// The harness's own device code; abi.h has each kernel's contract.
//
// The emulator runs these around every launch and pays by the instruction, so no loop is unrolled.
#include "kernels/abi.h"

using u64 = unsigned long long;

namespace {

__device__ u64 thread_index() { return u64{blockIdx.x} * blockDim.x + threadIdx.x; }

__device__ u64 thread_count() { return u64{gridDim.x} * blockDim.x; }

__device__ uint8_t pattern_byte(u64 pattern, u64 address) { return pattern >> 8 * (address % 8); }

// An address that arrives as an integer would otherwise be accessed as a generic one.
template <typename T> __device__ T &global_at(u64 address) {
    return *static_cast<T *>(__cvta_global_to_generic(address));
}

// Shares a zone out among the grid's threads: aligned chunks, and single bytes at the ragged ends.
template <typename OnByte, typename OnChunk>
__device__ void walk(const gh_zone &zone, OnByte on_byte, OnChunk on_chunk) {
    constexpr u64 chunk = GH_ZONE_BYTES_PER_THREAD;
    u64 index = thread_index(), count = thread_count();
    u64 begin = zone.address, end = begin + zone.bytes;
    u64 body_begin = min((begin + chunk - 1) & -chunk, end), body_end = max(end & -chunk, body_begin);
#pragma unroll 1
    for (u64 at = body_begin + index * chunk; at < body_end; at += count * chunk) on_chunk(at);
#pragma unroll 1
    for (u64 at = begin + index; at < body_begin; at += count) on_byte(at);
#pragma unroll 1
    for (u64 at = body_end + index; at < end; at += count) on_byte(at);
}

// One thread's share of a zone's damage, so that a wrecked zone costs three atomics a thread and not a byte.
struct Tally {
    u64 wrong_bytes = 0, lowest = ~0ULL, highest = 0;

    __device__ void check_and_repair(u64 address, u64 pattern) {
        uint8_t expected = pattern_byte(pattern, address);
        if (global_at<uint8_t>(address) == expected) return;
        global_at<uint8_t>(address) = expected;
        wrong_bytes++;
        lowest = min(lowest, address);
        highest = max(highest, address);
    }

    __device__ void add_to(gh_zone_damage *damage, u64 zone_start) const {
        if (wrong_bytes == 0) return;
        atomicAdd(reinterpret_cast<u64 *>(&damage->wrong_bytes), wrong_bytes);
        atomicMax(reinterpret_cast<u64 *>(&damage->inverted_lowest), ~(lowest - zone_start));
        atomicMax(reinterpret_cast<u64 *>(&damage->highest), highest - zone_start);
    }
};

} // namespace

extern "C" __global__ void fill_zones(const gh_zones zones) {
    const gh_zone zone = zones.zone[blockIdx.y];
    walk(
        zone, [&](u64 at) { global_at<uint8_t>(at) = pattern_byte(zone.pattern, at); },
        [&](u64 at) { global_at<ulonglong2>(at) = make_ulonglong2(zone.pattern, zone.pattern); });
}

extern "C" __global__ void check_zones(const gh_zones zones, gh_zone_damage *damage) {
    const gh_zone zone = zones.zone[blockIdx.y];
    Tally tally;
    auto check_byte = [&](u64 at) { tally.check_and_repair(at, zone.pattern); };
    walk(zone, check_byte, [&](u64 at) {
        ulonglong2 found = global_at<ulonglong2>(at);
        if (found.x == zone.pattern && found.y == zone.pattern) return;
#pragma unroll 1
        for (int i = 0; i < GH_ZONE_BYTES_PER_THREAD; i++) check_byte(at + i);
    });
    tally.add_to(&damage[blockIdx.y], zone.address);
}

extern "C" __global__ void batch_pointers(uint64_t base, int64_t stride, uint64_t count, uint64_t *out) {
#pragma unroll 1
    for (u64 i = thread_index(); i < count; i += thread_count()) out[i] = base + i * stride;
}

extern "C" __global__ void poke(uint8_t *address, uint64_t count, const gh_poke_bytes bytes) {
#pragma unroll 1
    for (u64 i = thread_index(); i < count; i += thread_count()) address[i] = bytes.byte[i];
}

extern "C" __global__ void flip_bit(uint8_t *address, uint32_t bit) {
    if (thread_index() == 0) *address ^= 1U << bit;
}

extern "C" __global__ void raise_trap() { __trap(); }
