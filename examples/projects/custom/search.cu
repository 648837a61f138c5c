// Each thread compares a pattern of 64 bytes with the signal at a place of its own.
extern "C" __device__ unsigned __heddle_custom0(unsigned a, unsigned b, unsigned c);

template <bool is_custom> __device__ void search(const unsigned* signal, const unsigned* pattern, unsigned* costs) {
    unsigned cost = 0;
    for (int i = 0; i < 16; i++) {
        unsigned a = signal[threadIdx.x + i], b = pattern[i];
        if constexpr (is_custom) {
            cost = __heddle_custom0(a, b, cost);
        } else {
            for (int bit = 0; bit < 32; bit += 8) cost += abs(int(a >> bit & 255) - int(b >> bit & 255));
        }
    }
    costs[threadIdx.x] = cost;
}

extern "C" __global__ void plain(const unsigned* signal, const unsigned* pattern, unsigned* costs) {
    search<false>(signal, pattern, costs);
}

extern "C" __global__ void custom(const unsigned* signal, const unsigned* pattern, unsigned* costs) {
    search<true>(signal, pattern, costs);
}
