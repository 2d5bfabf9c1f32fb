#include "runtime/cuda/version.h"

#include <ctype.h>

#include "runtime/base/text.h"

#define DIRECTIVE ".version"

typedef struct ptx_version {
    unsigned long major, minor;
} ptx_version;

// From the release notes in the PTX manual. CUDA 12.6 brought no new version; since 13.0, each release has.
static ptx_version newest_known_to(int driver_version) {
    unsigned long major = (unsigned long)driver_version / 1000, minor = (unsigned long)driver_version % 1000 / 10;
    return (ptx_version){major - 4, major == 12 && minor >= 6 ? minor - 1 : minor};
}

static const char *skip_blanks_and_comments(const char *at) {
    for (;;) {
        while (isspace((unsigned char)*at)) at++;
        const char *closing = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
        if (closing)
            at = closing + 2;
        else if (strncmp(at, "//", 2) == 0)
            at += strcspn(at, "\n");
        else
            return at;
    }
}

char *cuda_lower_ptx_version(const char *ptx, int driver_version) {
    const char *directive = skip_blanks_and_comments(ptx);
    if (strncmp(directive, DIRECTIVE, strlen(DIRECTIVE)) != 0) return NULL;
    const char *number = skip_blanks_and_comments(directive + strlen(DIRECTIVE));
    char *end;
    ptx_version stated = {.major = strtoul(number, &end, 10)}, known = newest_known_to(driver_version);
    if (*end != '.') return NULL;
    stated.minor = strtoul(end + 1, &end, 10);
    if (stated.major != known.major ? stated.major < known.major : stated.minor <= known.minor) return NULL;
    gh_text lowered = {0};
    gh_text_add_bytes(&lowered, ptx, (size_t)(number - ptx));
    gh_text_printf(&lowered, "%lu.%lu", known.major, known.minor);
    gh_text_add(&lowered, end);
    return lowered.data;
}
