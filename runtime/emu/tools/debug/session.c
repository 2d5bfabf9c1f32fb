#include "runtime/emu/tools/debug/session.h"

#include "runtime/emu/machine/stop.h"
#include "runtime/ptx/demangle.h"

// Whether `end` is all of `text`, or what follows `separator` in it.
static bool ends_with(const char *text, size_t length, const char *end, char separator) {
    size_t size = strlen(end);
    return size <= length && !strncmp(text + length - size, end, size) &&
           (size == length || text[length - size - 1] == separator);
}

static bool is_same_file(const char *path, const char *wanted) {
    while (gh_starts_with(wanted, "./") || gh_starts_with(wanted, "../")) wanted = strchr(wanted, '/') + 1;
    return ends_with(path, strlen(path), wanted, '/') ||
           (path[0] != '/' && ends_with(wanted, strlen(wanted), path, '/'));
}

bool emu_point_is_at(const gh_point *point, const ptx_place *place) {
    if (point->address || !place || (point->line && point->line != place->line)) return false;
    return point->file ? is_same_file(place->file->path, point->file) : !place->file->is_library;
}

static const ptx_function *kernel_of(const gh_launch *request) {
    return request->function->routines.items[0]->function;
}

// Namespaces and template arguments may be left out.
static bool is_for_kernel(const gh_point *point, const emu_session *session) {
    const char *wanted = point->kernel, *name = session->names[0];
    return !wanted || !strcmp(wanted, kernel_of(session->request)->name) || !strcmp(wanted, session->names[1]) ||
           ends_with(name, strlen(name), wanted, ':') || ends_with(name, strcspn(name, "<"), wanted, ':');
}

bool emu_point_concerns(const emu_session *session, const gh_point *point, const emu_warp *warp, unsigned lane) {
    uint32_t thread[3];
    if (point->has_block && memcmp(point->block, warp->block->coordinates, sizeof point->block)) return false;
    emu_thread_coordinates(warp, lane, thread);
    return !(point->has_thread && memcmp(point->thread, thread, sizeof thread)) && is_for_kernel(point, session);
}

const gh_point *emu_point_after(const emu_session *session, uint64_t number) {
    GH_EACH (point, &session->debugger->plan->points) {
        if (point->number > number) return point;
    }
    return NULL;
}

static emu_session begin(const gh_launch *request) {
    const char *symbol = kernel_of(request)->name;
    return (emu_session){
        .request = request, .shown_depth = UINT32_MAX, .names = {gh_demangle_name(symbol), gh_demangle(symbol)}};
}

static void end(emu_session *session) {
    gh_map_clear(&session->visits, free);
    gh_map_clear(&session->storing, free);
    gh_map_clear(&session->blocks, NULL);
    GH_VEC_FREE(&session->steppers);
    GH_VEC_FREE(&session->watched);
    free(session->names[0]);
    free(session->names[1]);
}

static bool has_place_for(const gh_point *point, const emu_program *program, ptx_source_map *source) {
    GH_EACH (routine, &program->routines) {
        const ptx_function_map *map = ptx_map_function(source, (*routine)->function);
        for (size_t at = 0; at < map->function->instruction_count; at++) {
            for (const ptx_place *place = map->origins[at].place; place; place = place->caller) {
                if (emu_point_is_at(point, place)) return true;
            }
        }
    }
    return false;
}

bool emu_needs_debugging(const gh_debugger *debugger, const gh_launch *request, ptx_source_map *source) {
    emu_session session = begin(request);
    bool is_needed = debugger->plan->stops_at_findings;
    GH_EACH (point, &debugger->plan->points) {
        is_needed = is_needed || (is_for_kernel(point, &session) &&
                                  (point->address || has_place_for(point, request->function, source)));
    }
    end(&session);
    return is_needed;
}

static gh_status call_debugger(emu_session *session, gh_stop stop) {
    stop.launch = session->machine->launches;
    stop.moment = session->arrivals;
    stop.observer = session->request->observer;
    stop.ask = emu_answer;
    stop.context = session;
    return session->debugger->stopped(session->debugger, &stop);
}

bool emu_stop_lane(emu_session *session, emu_warp *warp, unsigned lane, gh_stop stop) {
    memcpy(stop.block, warp->block->coordinates, sizeof stop.block);
    emu_thread_coordinates(warp, lane, stop.thread);
    gh_status status = call_debugger(session, stop);
    if (!status) return true;
    session->has_failed = true;
    emu_calls calls = {0};
    emu_backtrace(session, warp, lane, &calls);
    const ptx_place *place = calls.items[0].place;
    if (place && !status->has_thread) {
        status->file = gh_copy_string(place->file->path);
        status->line = (int)place->line;
        status->has_thread = true;
        memcpy(status->block, stop.block, sizeof stop.block);
        memcpy(status->thread, stop.thread, sizeof stop.thread);
    }
    GH_VEC_FREE(&calls);
    return emu_stop(warp->block, status);
}

gh_status emu_debug_launch(gh_debugger *debugger, emu_probed *probed, gh_backend *backend, gh_queue *queue,
                           const gh_launch *request, gh_status (*run)(gh_backend *, gh_queue *, const gh_launch *)) {
    gh_launch debugged = *request;
    debugged.function = probed->program;
    emu_session session = begin(&debugged);
    session.debugger = debugger;
    session.machine = emu_machine_of(backend);
    session.probed = probed;

    int threads = session.machine->threads;
    session.machine->threads = 1;
    probed->session = &session;
    gh_status status = run(backend, queue, &debugged);
    probed->session = NULL;
    session.machine->threads = threads;

    GH_EACH (stepper, &session.steppers) {
        gh_stop stop = {.reason = GH_AT_EXIT};
        memcpy(stop.block, stepper->block, sizeof stop.block);
        memcpy(stop.thread, stepper->thread, sizeof stop.thread);
        status = gh_first_failure(status, call_debugger(&session, stop));
    }
    end(&session);
    return status;
}
