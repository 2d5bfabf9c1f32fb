#include "runtime/base/partition.h"

gh_part *gh_partition_search(const gh_partition *partition, uint64_t offset) {
    size_t low = 0, high = partition->parts.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (gh_part_end(partition->parts.items[middle]) > offset) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low ? partition->parts.items + low : partition->parts.items;
}

static bool is_part(const gh_partition *partition, const gh_part *part) {
    return part && part < partition->parts.items + partition->parts.count;
}

gh_part *gh_partition_find(const gh_partition *partition, uint64_t offset) {
    gh_part *part = gh_partition_search(partition, offset);
    return is_part(partition, part) && part->begin <= offset ? part : NULL;
}

const gh_part *gh_partition_pool(const gh_partition *partition, uint64_t offset) {
    const gh_part *found = NULL;
    GH_EACH (pool, &partition->pools) {
        if (offset - pool->begin < pool->identity->bytes) found = pool;
    }
    return found;
}

gh_part gh_partition_bound(const gh_partition *partition, uint64_t offset) {
    const gh_part *pool = gh_partition_pool(partition, offset);
    if (!pool) return (gh_part){0};
    gh_part nearest = *pool;
    const gh_part *holder = gh_partition_find(partition, offset);
    if (holder) return *holder;
    uint64_t least = UINT64_MAX;
    GH_EACH (part, &partition->parts) {
        // Overruns are more common than underruns.
        uint64_t distance = offset < part->begin ? 64 * (part->begin - offset) : offset - gh_part_end(*part);
        if (part->identity->freed_at || distance >= least) continue;
        nearest = *part;
        least = distance;
    }
    return nearest;
}

void gh_partition_clear(gh_partition *partition, uint64_t begin, uint64_t end) {
    for (gh_part *old = gh_partition_search(partition, begin); is_part(partition, old) && old->begin < end;) {
        gh_identity_release(old->identity);
        GH_REMOVE(&partition->parts, old);
    }
}

void gh_partition_add(gh_partition *partition, gh_part part) {
    gh_partition_clear(partition, part.begin, gh_part_end(part));
    GH_RESERVE(&partition->parts, partition->parts.count + 1);
    gh_part *at = gh_partition_search(partition, part.begin), *end = partition->parts.items + partition->parts.count++;
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    *at = part;
}

void gh_partition_free(gh_partition *partition) {
    GH_EACH (pool, &partition->pools) gh_identity_release(pool->identity);
    GH_EACH (part, &partition->parts) gh_identity_release(part->identity);
    GH_VEC_FREE(&partition->pools);
    GH_VEC_FREE(&partition->parts);
}
