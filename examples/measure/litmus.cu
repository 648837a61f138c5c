// Two blocks of one thread race on fresh locations `x` and `y`, trial after trial.
enum Test { MESSAGE_PASSING, STORE_BUFFERING, LOAD_BUFFERING, COHERENCE };

// Ordinary accesses, which the compiler must keep.
__device__ unsigned load(const unsigned* at) {
    unsigned value;
    asm volatile("ld.u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
    return value;
}

__device__ void set(unsigned* at) {
    asm volatile("st.u32 [%0], 1;" ::"l"(at) : "memory");
}

// `seen` takes two values for each trial, and `delays` has one for each block of each trial.
extern "C" __global__ void litmus(Test test, bool fenced, int trials, unsigned* locations,
                                  unsigned* arrivals, const unsigned* delays, unsigned* seen) {
    int me = blockIdx.x;
    auto fence = [=] { if (fenced) __threadfence(); };
    for (int trial = 0; trial < trials; trial++, seen += 2) {
        unsigned *x = locations + 64 * trial, *y = x + 32;
        unsigned *mine = me ? y : x, *theirs = me ? x : y;

        // Both lines go into this SM's L1, where they can grow stale.
        unsigned delay = delays[2 * trial + me];
        atomicAdd(arrivals, 1 + load(x) + load(y));
        while (*(volatile unsigned*)arrivals < 2 * (trial + 1)) {}
        for (unsigned start = clock(); (unsigned)clock() - start < delay;) {}

        if (test == STORE_BUFFERING) {
            set(mine);
            fence();
            seen[me] = load(theirs);
        } else if (test == LOAD_BUFFERING) {
            unsigned value = *(volatile unsigned*)mine;
            fence();
            set(theirs);
            seen[me] = value;
        } else if (me == 0) {
            set(x);
            fence();
            set(y);
        } else {
            unsigned first = *(volatile unsigned*)(test == COHERENCE ? x : y);
            fence();
            unsigned second = load(x);
            seen[0] = first;
            seen[1] = second;
        }
    }
}
