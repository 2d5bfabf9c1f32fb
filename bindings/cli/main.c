#include "bindings/cli/program.h"

int main(int argc, char **argv) { return gh_program_main(argc, argv); }
