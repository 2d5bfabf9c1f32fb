// The index of storages by address. It holds no references: a storage leaves it when it is destroyed.
//
// The ranges never overlap. A freed storage stays, so that a stale pointer can be named, until its addresses are
// reused.
#pragma once

#include "runtime/core/storage/storage.h"

// Enters the storage at `memory.address`. One with no bytes is left out.
void gh_addresses_add(gh_storage *storage);
// Enters the second address that a slice of it has.
void gh_addresses_add_slice(gh_storage *storage, const gh_slice *slice);
void gh_addresses_remove(gh_storage *storage);
// Whether a storage that has not been freed has any of these bytes.
bool gh_addresses_are_taken(gh_runtime *runtime, uint64_t address, uint64_t bytes);
// The bytes from `address` to the end of the storage that holds it, live or freed, with no reference of their own.
// The view's storage is NULL if there is none.
gh_view gh_address_lookup(gh_runtime *runtime, uint64_t address);
