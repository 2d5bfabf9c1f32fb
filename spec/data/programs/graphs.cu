// Graphs, right and wrong. The argument names a case.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(3)))
#define OK(call) CHECK((call) == cudaSuccess)

enum { N = 32, BYTES = N * sizeof(int) };

__global__ void add(int *x, int by) { x[threadIdx.x] += by; }
__global__ void sum(const int *x, const int *y, int *out) { out[threadIdx.x] = x[threadIdx.x] + y[threadIdx.x]; }

static cudaStream_t s, other;
static cudaEvent_t fork_, join_;
static cudaGraph_t graph;
static cudaGraphExec_t step;
static int *x, *y, *z;

static int first(const int *buffer) {
    int value;
    OK(cudaStreamSynchronize(s));
    OK(cudaMemcpy(&value, buffer, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static void begin() { OK(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal)); }

static void end(unsigned flags = 0) {
    OK(cudaStreamEndCapture(s, &graph));
    OK(cudaGraphInstantiate(&step, graph, flags));
}

static void branch() {
    OK(cudaEventRecord(fork_, s));
    OK(cudaStreamWaitEvent(other, fork_));
}

static void merge() {
    OK(cudaEventRecord(join_, other));
    OK(cudaStreamWaitEvent(s, join_));
}

static void diamond(int by) {
    begin();
    branch();
    add<<<1, N, 0, s>>>(x, by);
    add<<<1, N, 0, other>>>(y, 10 * by);
    merge();
    sum<<<1, N, 0, s>>>(x, y, z);
}

static void captured() {
    diamond(1);
    end();
    size_t nodes, edges, roots;
    OK(cudaGraphGetNodes(graph, nullptr, &nodes));
    OK(cudaGraphGetRootNodes(graph, nullptr, &roots));
#if CUDART_VERSION >= 13000
    OK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
#else
    OK(cudaGraphGetEdges(graph, nullptr, nullptr, &edges));
#endif
    CHECK(nodes == 3 && roots == 2 && edges == 2 && first(x) == 0);
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(step, other)); // launches of one executable are in order, on any streams
    OK(cudaGraphLaunch(step, s));
    CHECK(first(z) == 22);

    cudaGraphExecUpdateResultInfo info;
    diamond(100);
    OK(cudaStreamEndCapture(s, &graph));
    OK(cudaGraphExecUpdate(step, graph, &info));
    OK(cudaGraphLaunch(step, s));
    CHECK(first(z) == 1122);
    cudaGraphNode_t extra;
    OK(cudaGraphAddEmptyNode(&extra, graph, nullptr, 0));
    CHECK(cudaGraphExecUpdate(step, graph, &info) == cudaErrorGraphExecUpdateFailure);
    CHECK(info.result == cudaGraphExecUpdateErrorTopologyChanged);
}

static cudaGraphNode_t add_node(cudaGraph_t to, const cudaGraphNode_t *after, int *buffer, int by) {
    void *args[] = {&buffer, &by};
    cudaKernelNodeParams p = {(void *)add, 1, N, 0, args};
    cudaGraphNode_t node;
    OK(cudaGraphAddKernelNode(&node, to, after, after != nullptr, &p));
    return node;
}

static void explicit_nodes() {
    static int pageable[N], seen, *pinned;
    static std::atomic<int> destroyed;
    OK(cudaMallocHost(&pinned, BYTES));
    cudaGraph_t child;
    cudaGraphNode_t produce, upload, fill, nested, download, look;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphCreate(&child, 0));
    cudaHostNodeParams producer = {[](void *) { pageable[0] += 1000; }}, reader = {[](void *) { seen = pinned[0]; }};
    cudaMemsetParams wide = {y, 0, 0x01020304, 4, N, 1};
    OK(cudaGraphAddHostNode(&produce, graph, nullptr, 0, &producer));
    OK(cudaGraphAddMemcpyNode1D(&upload, graph, &produce, 1, x, pageable, BYTES, cudaMemcpyHostToDevice));
    OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &wide));
    cudaGraphNode_t kernel = add_node(graph, &upload, x, 1);
    add_node(child, nullptr, x, 20);
    OK(cudaGraphAddChildGraphNode(&nested, graph, &kernel, 1, child));
    OK(cudaGraphDestroy(child));
    OK(cudaGraphAddMemcpyNode1D(&download, graph, &nested, 1, pinned, x, BYTES, cudaMemcpyDeviceToHost));
    OK(cudaGraphAddHostNode(&look, graph, &download, 1, &reader));
    cudaUserObject_t object;
    OK(cudaUserObjectCreate(
        &object, nullptr, [](void *) { destroyed++; }, 1, cudaUserObjectNoDestructorSync));
    OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    OK(cudaGraphInstantiate(&step, graph, 0));
    OK(cudaGraphLaunch(step, s));
    CHECK(first(y) == 0x01020304 && seen == 1021);

    cudaKernelNodeParams p;
    OK(cudaGraphKernelNodeGetParams(kernel, &p));
    CHECK(p.func == (void *)add && p.blockDim.x == N && *(int *)p.kernelParams[1] == 1);
    int by = 5;
    void *args[] = {&x, &by};
    p.kernelParams = args;
    OK(cudaGraphExecKernelNodeSetParams(step, kernel, &p));
    by = 6;
    OK(cudaGraphLaunch(step, s));
    CHECK(first(x) == 2025);
    OK(cudaGraphNodeSetEnabled(step, kernel, 0));
    OK(cudaGraphLaunch(step, s));
    CHECK(first(x) == 3020);
    OK(cudaGraphDestroy(graph));
    CHECK(destroyed == 0);
    OK(cudaGraphExecDestroy(step));
    while (!destroyed) usleep(100);
}

static void missing_edge() {
    OK(cudaGraphCreate(&graph, 0));
    add_node(graph, nullptr, x, 1);
    add_node(graph, nullptr, x, 2);
    OK(cudaGraphInstantiate(&step, graph, 0));
    OK(cudaGraphLaunch(step, s));
}

static void stale() {
    begin();
    add<<<1, N, 0, s>>>(x, 1);
    end();
    OK(cudaFree(x)); // the free that the graph outlives
    OK(cudaMalloc(&x, BYTES));
    OK(cudaGraphLaunch(step, s)); // the launch after the free
}

static void missing_wait() {
    begin();
    add<<<1, N, 0, s>>>(x, 1);
    end();
    cudaStream_t other;
    OK(cudaStreamCreate(&other));
    add<<<1, N, 0, other>>>(x, 2);
    OK(cudaGraphLaunch(step, s)); // the launch that does not wait
}

static int *with_scratch(bool frees, bool fills, unsigned flags = 0) {
    int *scratch;
    begin();
    OK(cudaMallocAsync(&scratch, BYTES, s));
    if (fills) OK(cudaMemsetAsync(scratch, 0, BYTES, s));
    add<<<1, N, 0, s>>>(scratch, 3);
    sum<<<1, N, 0, s>>>(scratch, x, x);
    if (frees) OK(cudaFreeAsync(scratch, s));
    end(flags);
    OK(cudaGraphLaunch(step, s));
    return scratch;
}

static void memory() {
    with_scratch(true, true);
    OK(cudaGraphLaunch(step, s));
    CHECK(first(x) == 6);
    OK(cudaFreeAsync(with_scratch(false, true), s));
    int *kept = with_scratch(false, true, cudaGraphInstantiateFlagAutoFreeOnLaunch);
    OK(cudaGraphLaunch(step, s));
    OK(cudaGraphExecDestroy(step));
    OK(cudaGraphDestroy(graph));
    CHECK(first(kept) == 3 && first(x) == 15);
    OK(cudaFree(kept));
}

static void moved_child() {
#if CUDART_VERSION >= 12090
    with_scratch(true, true);
    OK(cudaGraphExecDestroy(step));
    cudaGraphNodeParams p = {cudaGraphNodeTypeGraph};
    p.graph = {graph, cudaGraphChildGraphOwnershipMove};
    cudaGraphNode_t node;
    OK(cudaGraphCreate(&graph, 0));
#if CUDART_VERSION >= 13000
    OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &p));
#else
    OK(cudaGraphAddNode(&node, graph, nullptr, 0, &p));
#endif
    cudaGraph_t child;
    OK(cudaGraphChildGraphNodeGetGraph(node, &child));
    OK(cudaGraphInstantiate(&step, graph, 0));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(step, s));
    CHECK(child == p.graph.graph && first(x) == 6);
#endif
}

static void changed_memory() {
    static int pageable[2];
    cudaGraphNode_t node;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, x, pageable, 4, cudaMemcpyDefault));
    OK(cudaGraphInstantiate(&step, graph, 0));
    OK(cudaGraphExecMemcpyNodeSetParams1D(step, node, y, pageable + 1, 4, cudaMemcpyDefault));
    CHECK(cudaGraphExecMemcpyNodeSetParams1D(step, node, y, z, 4, cudaMemcpyDefault) == cudaErrorInvalidValue);
}

static void broken(cudaError_t code, cudaError_t wanted) {
    CHECK(code == wanted);
    add<<<1, N, 0, s>>>(x, 1);
    CHECK(cudaGetLastError() == cudaErrorStreamCaptureInvalidated);
    CHECK(cudaStreamEndCapture(s, &graph) == cudaErrorStreamCaptureInvalidated && !graph);
    begin();
}

static void rules() {
    void *p;
    CHECK(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal) == cudaErrorStreamCaptureUnsupported);
    OK(cudaEventRecord(join_, other));
    begin();
    broken(cudaStreamWaitEvent(s, join_), cudaErrorStreamCaptureIsolation);
    broken(cudaStreamSynchronize(s), cudaErrorStreamCaptureUnsupported);
    broken(cudaDeviceSynchronize(), cudaErrorStreamCaptureUnsupported);
    broken(cudaMalloc(&p, 4), cudaErrorStreamCaptureUnsupported);
    broken(cudaMemset(x, 0, BYTES), cudaErrorStreamCaptureImplicit);
    branch();
    broken(cudaEventQuery(fork_), cudaErrorCapturedEvent);
    branch();
    broken(cudaStreamEndCapture(other, &graph), cudaErrorStreamCaptureUnmatched);
    OK(cudaStreamBeginCapture(other, cudaStreamCaptureModeRelaxed));
    OK(cudaEventRecord(join_, other));
    broken(cudaStreamWaitEvent(s, join_), cudaErrorStreamCaptureMerge);
    CHECK(cudaStreamEndCapture(other, &graph) == cudaErrorStreamCaptureInvalidated);

    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    OK(cudaMalloc(&p, 4));
    branch();
    add<<<1, N, 0, other>>>(x, 1);
    CHECK(cudaStreamEndCapture(s, &graph) == cudaErrorStreamCaptureUnjoined);
    CHECK(first(x) == 0);
}

int main(int, char **argv) {
    for (cudaStream_t *stream : {&s, &other}) OK(cudaStreamCreate(stream));
    for (cudaEvent_t *event : {&fork_, &join_}) OK(cudaEventCreate(event));
    for (int **buffer : {&x, &y, &z}) {
        OK(cudaMalloc(buffer, BYTES));
        OK(cudaMemset(*buffer, 0, BYTES));
    }
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    if (is("captured")) captured();
    if (is("explicit")) explicit_nodes();
    if (is("missing_edge")) missing_edge();
    if (is("stale")) stale(); // the caller of the free
    if (is("missing_wait")) missing_wait();
    if (is("memory")) memory();
    if (is("scratch_after_free")) add<<<1, N, 0, s>>>(with_scratch(true, true), 1);
    if (is("scratch_not_freed")) with_scratch(false, true), CHECK(cudaGraphLaunch(step, s) == cudaErrorInvalidValue);
    if (is("moved_child")) moved_child();
    if (is("changed_memory")) changed_memory();
    if (is("rules")) rules();
    OK(cudaDeviceSynchronize());
    for (int *buffer : {x, y, z}) OK(cudaFree(buffer));
}
