// C++ symbols as their authors wrote them.
//
// All return a new string, which the caller frees. Text that is not a mangled name comes back as it is.
// Anonymous namespaces and the scopes that a compiler invents for static symbols are left out, since they change from
// one compile to the next.
#pragma once

// With the parameters of a function, and a template's return type unless that is void: `ns::scale<float, 3>(float*)`.
char *gh_demangle(const char *symbol);
// The name alone: `ns::scale<float, 3>`, `weights`, or `reduce::tile` for a variable inside a
// function.
char *gh_demangle_name(const char *symbol);
// As gh_demangle, but with the `[abi:...]` tags, which may be all that tells two symbols apart.
char *gh_demangle_tagged(const char *symbol);
