// Loading an image's PTX rewritten, to check bounds or with jitter.
#pragma once

#include "runtime/core/launch/launch.h"
#include "runtime/core/memory/regions.h"
#include "runtime/rewrite/rewrite.h"

// In a runtime that rewrites, each image has one.
typedef struct gh_rewritten_image {
    char *refusal; // why the original is loaded after all; then only `variables` is set
    const ptx_module *original;
    gh_rewritten plan;
    gh_code code;
    // By index in the original: those in global or constant memory that the device has.
    GH_VEC(gh_bound) variables;
} gh_rewritten_image;

// Replaces `image->image`, which is `code` as it was given, if that can be done. Fails only if the device is lost, or
// the load is interrupted.
GH_MUST_USE gh_status gh_rewrite_image(gh_device *device, const gh_code *code, gh_loaded_image *image);
// Makes regions of the image's variables, once they have been found.
GH_MUST_USE gh_status gh_add_variable_regions(gh_device *device, gh_loaded_image *image);
// The kernel must have been rewritten.
const gh_rewritten_kernel *gh_plan_of(const gh_kernel *kernel);
// After the image has been unloaded.
void gh_rewritten_image_free(gh_runtime *runtime, gh_rewritten_image *rewritten);
