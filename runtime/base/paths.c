#include "runtime/base/paths.h"

#include <limits.h>
#include <unistd.h>

char *gh_folder_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? gh_copy_bytes(path, GH_MAX((size_t)(slash - path), 1)) : gh_copy_string(".");
}

char *gh_absolute_path(const char *path) {
    char resolved[PATH_MAX];
    char *folder = gh_folder_of(path);
    bool exists = realpath(folder, resolved);
    free(folder);
    const char *slash = strrchr(path, '/');
    if (exists) return gh_format("%s/%s", resolved[1] ? resolved : "", slash ? slash + 1 : path);
    return path[0] != '/' && getcwd(resolved, sizeof resolved) ? gh_format("%s/%s", resolved, path)
                                                               : gh_copy_string(path);
}

bool gh_lies_below(const gh_words *folders, const char *path) {
    GH_EACH (folder, folders) {
        if (gh_starts_with(path, *folder) && path[strlen(*folder)] == '/') return true;
    }
    return false;
}

bool gh_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp_l(dot + 1, extension, gh_c_locale()) == 0;
}

const char *gh_path_for_display(const char *path) {
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder)) return path;
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}
