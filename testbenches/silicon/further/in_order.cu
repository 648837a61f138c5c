// nvcc: -arch=compute_80
// Asynchronous copies and barriers, by CUDA's own classes and by their primitives; and `ldmatrix`.
#include "show.cuh"
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_awbarrier_primitives.h>
#include <cuda_pipeline.h>
#pragma nv_diag_suppress static_var_with_dynamic_init
namespace cg = cooperative_groups;

const int THREADS = 64;

__global__ void primitives(const int4* in, int4* out) {
    __shared__ int4 tile[THREADS];
    tile[threadIdx.x] = {-1, -1, -1, -1};
    __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 16, threadIdx.x % 17);
    __pipeline_commit(), __pipeline_wait_prior(0), __syncthreads();
    out[threadIdx.x] = tile[THREADS - 1 - threadIdx.x];
}

__global__ void stages(const int4* in, int4* out) {
    __shared__ int tiles[2][THREADS];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int step = 0, fetched = 0; step < 4; step++) {
        for (; fetched < 4 && fetched < step + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, tiles[fetched % 2], (const int*)in + fetched * THREADS, sizeof tiles[0], pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        sum = 3 * sum + tiles[step % 2][(threadIdx.x + 33) % THREADS];
        pipeline.consumer_release();
    }
    out[threadIdx.x] = {sum};
}

__global__ void phases(const int4* in, int4* out) {
    __shared__ int tile[THREADS];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    auto block = cg::this_thread_block();
    if (threadIdx.x == 0) init(&barrier, THREADS);
    block.sync();
    cuda::memcpy_async(block, tile, (const int*)in, sizeof tile, barrier), barrier.arrive_and_wait();
    int sum = 0;
    for (int round = 0; round < 5; round++) {
        sum += tile[(threadIdx.x * 7 + round) % THREADS];
        // A third of the threads leave early.
        if (round == 2 && threadIdx.x % 3 == 0) {
            barrier.arrive_and_drop();
            break;
        }
        barrier.wait(barrier.arrive());
        tile[threadIdx.x] = sum;
        barrier.arrive_and_wait();
    }
    out[threadIdx.x] = {sum};
}

__global__ void counts(const int4*, int4* out) {
    __shared__ __mbarrier_t barrier;
    if (threadIdx.x > 0) return;
    unsigned long long first;
    __mbarrier_init(&barrier, 5);
    asm volatile("mbarrier.arrive.noComplete.b64 %0, [%1], 4;" : "=l"(first) : "l"(&barrier));
    int before = __mbarrier_test_wait(&barrier, first);
    __mbarrier_arrive(&barrier);
    out[0] = {int(__mbarrier_token_pending_count(first)), before, __mbarrier_test_wait(&barrier, first)};
    __mbarrier_inval(&barrier);
}

__global__ void matrices(const int4* in, int4* out) {
    __shared__ int4 rows[THREADS];
    rows[threadIdx.x] = in[threadIdx.x], __syncthreads();
    int4 a, b, c;
    unsigned row = __cvta_generic_to_shared(&rows[threadIdx.x * 5 % THREADS]);
    asm("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w) : "r"(row));
    asm("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(b.x), "=r"(b.y) : "r"(row));
    asm("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];" : "=r"(c.x) : "l"(&rows[threadIdx.x / 2]));
    out[threadIdx.x] = {a.x + 3 * b.x, a.y + 5 * b.y, a.z + 7 * c.x, a.w};
}

int main() {
    int4 *in, *out;
    cudaMallocManaged(&in, THREADS * sizeof *in), cudaMallocManaged(&out, THREADS * sizeof *out);
    for (int n = 0; n < 4 * THREADS; n++) ((int*)in)[n] = next();
    for (auto kernel : {primitives, stages, phases, counts, matrices}) {
        cudaMemset(out, 0, THREADS * sizeof *out);
        kernel<<<1, THREADS>>>(in, out);
        SHOW(cudaDeviceSynchronize()), printf("%x %x %x, %08x\n", out->x, out->y, out->z, hash(out, THREADS * sizeof *out));
    }
}
