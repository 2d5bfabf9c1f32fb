// The bytes that a launch read, wrote and updated, taken from the race check's shadows.
#pragma once

#include "runtime/emu/checks/checks.h"

// Tells the launch's observer what the worker's pages have had, and takes their shadows away.
void emu_footprint_report(emu_worker *worker);
