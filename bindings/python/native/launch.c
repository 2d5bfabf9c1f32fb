// From Python's description of a launch to the core's.
#include "bindings/python/native/client.h"
#include "runtime/core/loan.h"
#include "runtime/triton/load.h"

enum { MAX_KERNELS = 256 }; // kept loaded; a suite may go through thousands

typedef struct loaded {
    gh_kernel *kernel;
    gh_triton_layouts layouts;
} loaded;

typedef struct call {
    const gh_python_request *request;
    gh_device *device;
    const loaded *code;
    gh_host_tensor *tensors;
    uint64_t *words; // the bits of each argument that is a number
    gh_struct *maps; // of each that is a descriptor
    size_t descriptors;
    GH_VEC(gh_argument) arguments;
} call;

static void unload(void *value) {
    gh_module_release(gh_kernel_module(((loaded *)value)->kernel));
    free(value);
}

void gh_client_unload_kernels(gh_python_client *client) {
    gh_map_clear(&client->kernels, unload);
    client->kernel_count = 0;
}

static gh_status load(gh_python_client *client, call *self) {
    const char *path = self->request->kernel;
    self->code = gh_map_get(&client->kernels, path, strlen(path));
    if (self->code) return NULL;
    if (client->kernel_count == MAX_KERNELS) gh_client_unload_kernels(client);
    loaded code;
    GH_RETURN_IF_FAILED(gh_triton_load_assembled(self->device, path, &code.kernel, &code.layouts));
    loaded *kept = gh_copy_bytes(&code, sizeof code);
    gh_map_set(&client->kernels, path, strlen(path), kept);
    client->kernel_count++;
    self->code = kept;
    return NULL;
}

static gh_status find_type(const char *name, gh_type *out) {
    for (*out = 0; *out < GH_TYPE_COUNT; ++*out) {
        if (strcmp(name, gh_type_names[*out]) == 0) return NULL;
    }
    return gh_fail(GH_UNSUPPORTED, "the type %s is not known", name);
}

static gh_status read_tensors(call *self) {
    for (size_t i = 0; i < self->request->tensor_count; i++) {
        const gh_python_tensor *given = &self->request->tensors[i];
        self->tensors[i] = (gh_host_tensor){.data = given->data,
                                            .count = given->count,
                                            .name = given->name,
                                            .is_read_only = given->is_read_only,
                                            .tuner = (gh_tuner_action)given->tuner};
        GH_RETURN_IF_FAILED(find_type(given->type, &self->tensors[i].type));
    }
    return NULL;
}

static gh_status read_argument(call *self, size_t index) {
    const gh_python_argument *given = &self->request->arguments[index];
    if (given->kind >= GH_PYTHON_TENSOR) {
        self->tensors[given->integer].is_argument = true;
        return NULL;
    }
    gh_type type;
    GH_RETURN_IF_FAILED(find_type(given->type, &type));
    gh_number number = given->kind == GH_PYTHON_REAL ? gh_real(given->real) : gh_integer(given->integer);
    return gh_number_store_argument(type, number, &self->words[index]);
}

static gh_status add_descriptor(call *self, size_t index, gh_view buffer) {
    const gh_python_argument *given = &self->request->arguments[index];
    if (given->rank > GH_TRITON_MAX_RANK)
        return gh_fail(GH_INVALID_ARGUMENT, "a tensor descriptor is limited to %d dimensions", GH_TRITON_MAX_RANK);
    gh_triton_tensor tensor = {.buffer = buffer,
                               .rank = given->rank,
                               .pads_with_nan = given->pads_with_nan,
                               .rounds_to_tf32 = given->rounds_to_tf32};
    memcpy(tensor.shape, given->shape, given->rank * sizeof *tensor.shape);
    memcpy(tensor.strides, given->strides, given->rank * sizeof *tensor.strides);
    const gh_triton_layouts *layouts = &self->code->layouts;
    const gh_triton_layout *layout = self->descriptors < layouts->count ? &layouts->items[self->descriptors++] : NULL;
    gh_triton_parts parts;
    gh_status status = gh_triton_split_tensor(self->device, self->code->kernel, self->arguments.count, layout, &tensor,
                                              &self->maps[index], &parts);
    for (size_t i = 0; !status && i < parts.count; i++) GH_PUSH(&self->arguments, parts.items[i]);
    return gh_report_prefix(status, "descriptor %s: ", gh_view_name(buffer));
}

static gh_status add_argument(call *self, const gh_loan *loan, size_t index) {
    const gh_python_argument *given = &self->request->arguments[index];
    if (given->kind < GH_PYTHON_TENSOR) {
        GH_PUSH(&self->arguments, (gh_argument){GH_ARGUMENT_RAW, .bytes = {&self->words[index], sizeof(uint64_t)}});
        return NULL;
    }
    gh_view buffer = gh_loan_buffer(loan, (size_t)given->integer);
    if (given->kind == GH_PYTHON_DESCRIPTOR) return add_descriptor(self, index, buffer);
    GH_PUSH(&self->arguments, (gh_argument){GH_ARGUMENT_VIEW, .view = buffer});
    return NULL;
}

static gh_status run(call *self) {
    const gh_python_request *request = self->request;
    size_t count = request->argument_count;
    GH_RETURN_IF_FAILED(read_tensors(self));
    for (size_t i = 0; i < count; i++) GH_RETURN_IF_FAILED(read_argument(self, i));
    gh_loan *loan;
    gh_loan_request wanted = {self->tensors, request->tensor_count, request->has_pointers, self->words, count};
    GH_RETURN_IF_FAILED(gh_loan_begin(self->device, &wanted, &loan));
    gh_status status = NULL;
    for (size_t i = 0; i < count && !status; i++) status = add_argument(self, loan, i);
    gh_launch_shape shape = {.grid = {request->grid[0], request->grid[1], request->grid[2]}, .config = request->config};
    if (!status)
        status = gh_loan_launch(loan, self->code->kernel, &shape, self->arguments.items, self->arguments.count,
                                request->is_trial);
    for (size_t i = 0; i < count; i++) gh_struct_free(&self->maps[i]);
    gh_loan_end(loan);
    return status;
}

void gh_python_launch(gh_python_client *client, const gh_python_request *request) {
    call self = {.request = request,
                 .device = gh_runtime_chosen_device(client->runtime),
                 .tensors = gh_alloc(request->tensor_count, sizeof(gh_host_tensor)),
                 .words = gh_alloc(request->argument_count, sizeof(uint64_t)),
                 .maps = gh_alloc(request->argument_count, sizeof(gh_struct))};
    gh_set_caller(gh_intern(request->where));
    gh_status status = load(client, &self);
    if (!status) status = run(&self);
    gh_report_list findings = gh_take_findings(client->runtime);
    GH_EACH (finding, &findings) gh_client_add_report(client, *finding);
    gh_client_add_report(client, status);
    GH_VEC_FREE(&findings);
    GH_VEC_FREE(&self.arguments);
    free(self.maps);
    free(self.words);
    free(self.tensors);
}
