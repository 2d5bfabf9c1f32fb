// All that a front asks of the engine. The engine library exports these two functions, and so does the gpuharness
// program, whose own come first for a front that is loaded into it.
#pragma once

typedef void (*gh_cudart_function)(void);

// The function that serves `name` in the libraries of major `version`, or NULL. Safe before any constructor has run.
gh_cudart_function gh_cudart_find(const char *name, int version);
// Stands for a call that the engine lacks, and returns its library's code for that.
int gh_cudart_refuse(const char *name);
