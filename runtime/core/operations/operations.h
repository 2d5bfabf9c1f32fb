// Operations: what a client can ask of a stream, other than a launch.
//
// Each kind is a gh_op_class and a public function, which goes through the same steps: check the arguments, refuse a
// lost device and freed buffers, ask the transfer guard, create the operation, name the views that it uses, and queue
// it under the rules. The scheduler does the rest, race checks included.
//
// Invariants:
// - An operation names every view that it touches with gh_op_use. Nothing else keeps memory alive, or finds races.
// - Queueing takes the operation, even when it fails.
// - An event, gate or callback is reference counted: one for the client, and one for each operation that names it.
// - A callback runs inside a wait, without the lock, and cannot itself wait.
#pragma once

#include "runtime/core/rules/rules.h"
