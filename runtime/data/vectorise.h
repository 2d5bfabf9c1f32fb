// Choosing vector code at run time, so that one binary suits every processor.
#pragma once

// Compiles a function once for each width of vector; the loader picks one. That happens before ThreadSanitizer is
// ready, and Clang exports the chooser even of a static function.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define GH_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define GH_VECTORISED
#endif
