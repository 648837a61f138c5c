// Graphs that are built, listed, changed and captured, with the mistakes that a capture can make; and pools.
#include "show.cuh"

__global__ void append(int* digits, int digit) { *digits = 10 * *digits + digit; }
__global__ void prepend(int* digits, int digit) { *digits += 1000000 * digit; }
__device__ int symbol;
void tell(void* digits) { printf("the host sees %d\n", *(int*)digits); }
int *digits, *device;
cudaStream_t first, second;

cudaGraphNode_t add(cudaGraph_t graph, int digit, cudaGraphNode_t after = nullptr) {
    void* arguments[] = {&digits, &digit};
    cudaKernelNodeParams launch = {(void*)append, 1, 1, 0, arguments};
    cudaGraphNode_t node;
    cudaGraphAddKernelNode(&node, graph, &after, after != nullptr, &launch);
    return node;
}

void run(cudaGraphExec_t ready) {
    *digits = 0;
    cudaGraphLaunch(ready, first), cudaStreamSynchronize(first), printf("%d %s\n", *digits, cudaGetErrorName(cudaGetLastError()));
}

void describe(cudaGraph_t graph) {
    size_t nodes = 16, roots, edges, types[12] = {};
    cudaGraphNode_t all[16];
    cudaGraphGetNodes(graph, all, &nodes), cudaGraphGetRootNodes(graph, nullptr, &roots), cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges);
    cudaGraphNodeType type;
    for (size_t n = 0; n < nodes; n++) cudaGraphNodeGetType(all[n], &type), types[type]++;
    printf("%zu nodes, %zu roots, %zu edges, by type", nodes, roots, edges);
    for (size_t count : types) printf(" %zu", count);
    printf("\n");
}

void build() {
    cudaGraph_t graph, child, clone;
    cudaGraphExec_t ready;
    cudaGraphNode_t inner, host, fill, copy, back, found, empty, timed;
    cudaGraphCreate(&graph, 0), cudaGraphCreate(&child, 0);
    add(child, 4, add(child, 3));
    cudaGraphNode_t two = add(graph, 2), one = add(graph, 1);
    SHOW(cudaGraphAddDependencies(graph, &one, &two, nullptr, 1)), SHOW(cudaGraphAddDependencies(graph, &one, &two, nullptr, 1));
    SHOW(cudaGraphAddChildGraphNode(&inner, graph, &two, 1, child)), SHOW(cudaGraphAddEmptyNode(&empty, child, &two, 1));
    cudaHostNodeParams function = {tell, digits};
    cudaGraphAddHostNode(&host, graph, &inner, 1, &function);
    cudaMemsetParams zeros = {device, 0, 0x0102, 2, 2, 1};
    static int plain;
    SHOW(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &zeros));
    SHOW(cudaGraphAddMemcpyNodeToSymbol(&copy, graph, &fill, 1, symbol, device, 4, 0, cudaMemcpyDeviceToDevice));
    SHOW(cudaGraphAddMemcpyNodeFromSymbol(&back, graph, &copy, 1, &plain, symbol, 4, 0, cudaMemcpyDeviceToHost));
    cudaEvent_t event;
    cudaEventCreate(&event), cudaGraphAddEventRecordNode(&timed, graph, &host, 1, event);
    describe(graph), SHOW(cudaGraphInstantiate(&ready, graph)), run(ready), SHOW(cudaEventQuery(event)), printf("%x\n", plain);

    cudaKernelNodeParams launch;
    SHOW(cudaGraphKernelNodeGetParams(two, &launch)), SHOW(cudaGraphKernelNodeGetParams(host, &launch));
    printf("%d %u %d\n", launch.func == append, launch.blockDim.y, *(int*)launch.kernelParams[1]);
    cudaMemcpy3DParms moved;
    SHOW(cudaGraphMemcpyNodeGetParams(back, &moved)), printf("%d %zu\n", moved.dstPtr.ptr == &plain, moved.extent.width);
    SHOW(cudaGraphNodeSetEnabled(ready, one, 0)), SHOW(cudaGraphNodeSetEnabled(ready, host, 0)), run(ready);

    cudaGraphExecUpdateResultInfo result;
    SHOW(cudaGraphClone(&clone, graph)), SHOW(cudaGraphNodeFindInClone(&found, two, clone));
    launch.func = (void*)prepend;
    SHOW(cudaGraphKernelNodeSetParams(found, &launch)), SHOW(cudaGraphExecUpdate(ready, clone, &result)), run(ready);
    SHOW(cudaGraphDestroyNode(found)), describe(clone);
    SHOW(cudaGraphExecUpdate(ready, clone, &result)), printf("%d\n", result.result);
    SHOW(cudaGraphAddDependencies(graph, &host, &one, nullptr, 1)), SHOW(cudaGraphDestroy(clone)), run(ready);
    SHOW(cudaGraphExecDestroy(ready)), SHOW(cudaGraphInstantiate(&ready, graph));
}

#define MISTAKE(...) \
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal), cudaEventRecord(event, first); \
    SHOW(__VA_ARGS__); \
    cudaStreamIsCapturing(first, &status), printf("  status %d, then ", status), SHOW(cudaStreamEndCapture(first, &graph));

void capture() {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaEvent_t event, earlier;
    cudaStreamCaptureStatus status;
    int* memory;
    cudaEventCreate(&event), cudaEventCreate(&earlier), cudaEventRecord(earlier, second);
    SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal)), SHOW(cudaStreamEndCapture(first, &graph));
    MISTAKE(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal))
    MISTAKE(cudaStreamSynchronize(first))
    MISTAKE(cudaStreamQuery(first))
    MISTAKE(cudaStreamSynchronize(second))
    MISTAKE(cudaStreamQuery(second))
    MISTAKE(cudaEventQuery(earlier))
    MISTAKE(cudaDeviceSynchronize())
    MISTAKE(cudaMalloc(&memory, 4))
    MISTAKE(cudaMemcpy(digits, device, 4, cudaMemcpyDefault))
    MISTAKE(cudaEventSynchronize(event))
    MISTAKE(cudaStreamWaitEvent(first, earlier))
    MISTAKE((cudaStreamWaitEvent(second, event), cudaMemsetAsync(device, 0, 4, second)))
    MISTAKE((cudaStreamWaitEvent(second, event), cudaStreamEndCapture(second, &graph)))
    MISTAKE((cudaStreamQuery(first), cudaMemsetAsync(device, 0, 4, first)))

    cudaStreamBeginCapture(first, cudaStreamCaptureModeRelaxed), SHOW(cudaMalloc(&memory, 4));
    cudaMallocAsync(&memory, 64, first), cudaMemsetAsync(memory, 0, 4, first);
    append<<<1, 1, 0, first>>>(memory, 8), append<<<1, 1, 0, first>>>(memory, 9);
    const cudaGraphNode_t* last;
    size_t count;
    SHOW(cudaStreamGetCaptureInfo(first, &status, nullptr, &graph, &last, nullptr, &count)), printf("%d %zu\n", status, count);
    cudaGraphNode_t own = add(graph, 0, *last);
    SHOW(cudaStreamUpdateCaptureDependencies(first, &own, nullptr, 1, cudaStreamSetCaptureDependencies));
    cudaMemcpyAsync(digits, memory, 4, cudaMemcpyDefault, first), cudaLaunchHostFunc(first, tell, digits), cudaFreeAsync(memory, first);
    SHOW(cudaStreamEndCapture(first, &graph)), describe(graph), cudaGraphInstantiate(&ready, graph), run(ready), run(ready);
    SHOW(cudaGraphDestroy(graph)), run(ready), SHOW(cudaGraphExecDestroy(ready));
}

void pools() {
    cudaMemPool_t pool, current;
    cudaMemPoolProps kind = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    auto accounts = [&] {
        unsigned long long value;
        for (int attribute = cudaMemPoolAttrReleaseThreshold; attribute <= cudaMemPoolAttrUsedMemHigh; attribute++)
            cudaMemPoolGetAttribute(pool, cudaMemPoolAttr(attribute), &value), printf("%llu ", value);
        printf("\n");
    };
    int *a, *b;
    unsigned long long keep = 64 << 20, zero = 0;
    SHOW(cudaMemPoolCreate(&pool, &kind)), SHOW(cudaMallocFromPoolAsync(&a, 4096, pool, first)), accounts();
    SHOW(cudaFreeAsync(a, first)), cudaStreamSynchronize(first), accounts();
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep)), SHOW(cudaDeviceSetMemPool(0, pool));
    cudaMallocAsync(&a, 1024, first), cudaMallocAsync(&b, 2048, first), cudaFreeAsync(a, first), cudaStreamSynchronize(first), accounts();
    SHOW(cudaFreeAsync(b, first)), cudaStreamSynchronize(first), SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &zero)), SHOW(cudaMemPoolTrimTo(pool, 0)), accounts();
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &zero)), SHOW(cudaMemPoolDestroy(pool));
    cudaDeviceGetDefaultMemPool(&pool, 0), cudaDeviceGetMemPool(&current, 0), printf("%d\n", current == pool), SHOW(cudaMemPoolDestroy(pool));
}

int main() {
    cudaMallocHost(&digits, 4), cudaMalloc(&device, 4), cudaStreamCreate(&first), cudaStreamCreate(&second);
    build(), capture(), pools();
}
