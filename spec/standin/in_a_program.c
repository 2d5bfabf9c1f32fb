// Linked into the engine library. A program never closes its runtime, and may make calls from its destructors.
#include "spec/standin/cudart/standin.h"

const bool standin_outlives_main = true;
