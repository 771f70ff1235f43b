// This program runs cuRAND's device functions on the host, and prints their output as known
// answers. make_known_answers.py builds it.
#include <cstdint>
#include <cstdio>

#define QUALIFIERS static inline
#include <curand_kernel.h>
#include <curand_mtgp32_host.h>

// cuRAND has 200 parameter sets of its own. It is given the 512 that the bundled mtgp32 uses.
const mtgp32_params_fast_t parameter_sets[] = {
#include "parameter_sets.inc"
};

// cuRAND's MTGP32 reads these variables. On the host they describe a block of one thread.
const dim3 blockDim(1, 1, 1);
const uint3 threadIdx = {0, 0, 0};

template <class Next>
void print(const char* generator, unsigned seed, unsigned stream, Next next) {
    for (unsigned position = 0; position < 2004; position += 4) {
        const unsigned words[] = {next(), next(), next(), next()};
        if (position % 2000 != 0) continue;
        std::printf("stream %s %u %u %u %08x %08x %08x %08x\n", generator, seed, stream, position,
                    words[0], words[1], words[2], words[3]);
    }
}

int main() {
    for (const unsigned stream : {0, 1, 255}) {
        curandStateXORWOW_t state{6615241, {123456789, 362436069, 521288629, 88675123, 5783321}};
        skipahead_sequence(stream, &state);
        state.d += stream * 0x9e3779b9;  // The bundled streams also differ in their Weyl phase.
        print("xorwow", 0, stream, [&] { return curand(&state); });
    }
    for (const unsigned stream : {0, 1, 255}) {
        curandStateMRG32k3a_t state{{12345, 12345, 12345}, {12345, 12345, 12345}};
        skipahead_subsequence(stream, &state);
        print("mrg32k3a", 0, stream, [&] { return unsigned(curand_MRG32k3a(&state)); });
    }
    for (const unsigned stream : {0, 1, 511}) {
        constexpr unsigned seed = 1234;
        const mtgp32_params_fast_t& set = parameter_sets[stream];
        static mtgp32_kernel_params_t tables;
        tables.pos_tbl[0] = set.pos;
        tables.sh1_tbl[0] = set.sh1;
        tables.sh2_tbl[0] = set.sh2;
        tables.mask[0] = set.mask;
        memcpy(tables.param_tbl[0], set.tbl, sizeof set.tbl);
        memcpy(tables.temper_tbl[0], set.tmp_tbl, sizeof set.tmp_tbl);
        curandStateMtgp32_t state{};
        state.k = &tables;
        mtgp32_init_state(state.s, &set, seed + stream + 1);
        print("mtgp32", seed, stream, [&] { return curand(&state); });
    }
}
