// Queues. They take turns in a seeded order. With an even seed, nothing runs until the host asks after it or waits.
#include <unistd.h>

#include "spec/standin/cudart/internal.h"

enum { QUEUE_DEPTH = 1024, MOST_STEPS_WHILE_LATE = 3 };

struct queue {
    work *first, *last;
    uint64_t submitted, finished;
    int device;
    bool is_hung;
};

// A queue outlasts its stream, because its work goes on and events refer to it.
static GH_VEC(queue *) all, busy;

queue *queue_create(void) {
    queue *self = GH_NEW(queue);
    self->device = current_device;
    GH_PUSH(&all, self);
    return self;
}

point queue_end(queue *self) { return (point){self, self->submitted}; }

bool is_reached(point target) { return !target.queue || target.queue->finished >= target.position; }

static void drop_first(queue *self) {
    work *item = self->first;
    for (size_t i = 0; i < GH_COUNT(item->uses); i++) {
        if (item->uses[i]) item->uses[i]->queued_uses--;
    }
    self->first = item->next;
    free(item);
}

static void run_first(size_t index) {
    queue *self = busy.items[index];
    self->is_hung = self->first->run && self->first->run(self->first) == NEVER_FINISHES;
    if (self->is_hung || standin.fault) return;
    drop_first(self);
    self->finished++;
    if (!self->first) busy.items[index] = busy.items[--busy.count];
}

// Runs one piece of work; false if none can run.
static bool step(void) {
    if (standin.fault) return false;
    size_t start = busy.count ? draw(busy.count) : 0;
    for (size_t i = 0; i < busy.count; i++) {
        size_t index = (start + i) % busy.count;
        if (busy.items[index]->is_hung || !is_reached(busy.items[index]->first->after)) continue;
        run_first(index);
        return true;
    }
    return false;
}

static void run_until(point target) {
    while (!is_reached(target) && step()) continue;
}

// No call cancels a kernel, and no signal ends a wait for one.
static void wait_for(point target) {
    run_until(target);
    while (!is_reached(target) && !standin.fault) pause();
}

void submit(queue *to, work *item) {
    if (to->submitted >= QUEUE_DEPTH) wait_for((point){to, to->submitted - QUEUE_DEPTH + 1});
    for (size_t i = 0; i < GH_COUNT(item->uses); i++) {
        if (item->uses[i]) item->uses[i]->queued_uses++;
    }
    if (!to->first) GH_PUSH(&busy, to);
    *(to->first ? &to->last->next : &to->first) = item;
    to->last = item;
    to->submitted++;
}

void run_ahead(void) {
    while (standin.settings.seed % 2 && draw(MOST_STEPS_WHILE_LATE + 1) && step()) continue;
}

// The answer is the state before the call, so the first query after any work says that it is not ready.
cudaError_t query(point target) {
    if (is_reached(target)) return cudaSuccess;
    if (draw(2)) run_until(target);
    for (uint64_t steps = draw(MOST_STEPS_WHILE_LATE + 1); steps; steps--) step();
    return cudaErrorNotReady;
}

cudaError_t synchronize(point target) {
    wait_for(target);
    if (!is_reached(target)) standin.fault_is_noticed = true;
    return noticed_fault();
}

cudaError_t synchronize_device(void) {
    GH_EACH (each, &all) {
        if ((*each)->device == current_device) wait_for(queue_end(*each));
    }
    standin.fault_is_noticed = standin.fault;
    return standin.fault;
}

void standin_finish_work(void) {
    while (step()) continue;
}

bool has_hung_work(void) {
    GH_EACH (each, &busy) {
        if ((*each)->is_hung) return true;
    }
    return false;
}

void perhaps_synchronize(void) {
    if (has_hung_work() || draw(2)) synchronize_device();
}

void destroy_all_queues(void) {
    GH_EACH (each, &all) {
        while ((*each)->first) drop_first(*each);
        free(*each);
    }
    GH_VEC_FREE(&all);
    GH_VEC_FREE(&busy);
}
