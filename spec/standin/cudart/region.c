// Which allocation, mapping or variable an address lies in. Host and device share one address space.
#include <search.h>

#include "spec/standin/cudart/internal.h"

static void *tree;

static int compare_ranges(const void *left, const void *right) {
    const region *a = left, *b = right;
    return a->address + a->bytes <= b->address ? -1 : b->address + b->bytes <= a->address;
}

region *region_create(enum kind kind, uint64_t address, uint64_t bytes, int device, void (*destroy)(void *self)) {
    region *self = object_create(kind, sizeof *self, destroy);
    self->address = address;
    self->bytes = bytes;
    self->device = device;
    self->is_accessible = kind != MAPPING;
    region **entry = tsearch(self, &tree, compare_ranges);
    REQUIRE(entry && *entry == self, "the range is already in use");
    return self;
}

void region_destroy(region *self) {
    tdelete(self, &tree, compare_ranges);
    object_destroy(&self->object);
}

region *region_at(uint64_t address) {
    region **entry = tfind(&(region){.address = address, .bytes = 1}, &tree, compare_ranges);
    return entry ? *entry : NULL;
}

static void keep(GH_UNUSED void *self) {}

void forget_all_regions(void) {
    tdestroy(tree, keep);
    tree = NULL;
}
