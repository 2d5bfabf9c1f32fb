// The gpuharness program. Mechanisms are written in C and policy in Lua, side by side in the folders below this one.
#pragma once

int gh_program_main(int argc, char **argv);
