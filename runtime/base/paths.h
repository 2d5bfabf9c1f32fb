// Taking paths apart, and making them absolute.
#pragma once

#include "runtime/base/words.h"

// These return new strings. An absolute path has its folder resolved but not its last part, because a compiler looks
// for headers beside a symbolic link and not beside its target.
char *gh_absolute_path(const char *path);
char *gh_folder_of(const char *path);

bool gh_lies_below(const gh_words *folders, const char *path);
// In either case of letters; `extension` has no dot.
bool gh_has_extension(const char *path, const char *extension);

// The part of `path` after the working directory, if it lies below that; otherwise all of it.
const char *gh_path_for_display(const char *path);
