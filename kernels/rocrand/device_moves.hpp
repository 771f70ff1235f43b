// Initializes a state of rocRAND's device API and skips ahead in it, for every type of state.
//
// Both the adapter and the plain C++ of host_compiler.hpp use this file. Each of them includes
// rocrand_kernel.h first, and defines `TUNE_DEVICE`, `tune::u32` and `tune::u64`.
#pragma once

#include <type_traits>

namespace tune::rocrand {

template <class State>
constexpr bool is_shared_by_block = std::is_same_v<State, rocrand_state_mtgp32>;
template <class State>
constexpr bool is_scrambled = std::is_same_v<State, rocrand_state_scrambled_sobol32> ||
                              std::is_same_v<State, rocrand_state_scrambled_sobol64>;
template <class State>
constexpr bool is_sobol = is_scrambled<State> || std::is_same_v<State, rocrand_state_sobol32> ||
                          std::is_same_v<State, rocrand_state_sobol64>;

// The operations that change every thread's state. checks/device_states.py mirrors this order.
enum class Move : int { init, construct, skipahead, skipahead_subsequence, skipahead_sequence };

// Applies one `Move` to a thread's state. `Skips` is the number of skip-ahead functions that the
// state's type has.
template <class State, class Word, unsigned Skips>
struct Mover {
    State* states;
    const Word *vectors, *constants;
    Move move;
    u64 seed, subsequence, offset;  // A skip-ahead moves by `offset`, and is repeated `seed` times.

    TUNE_DEVICE void operator()(unsigned thread) const {
        State state = states[thread];
        if (move == Move::init) start(subsequence + thread, &state);
        if (move == Move::construct) state = State();
        for (u64 k = 0; move >= Move::skipahead && k < seed; ++k) skip(&state);
        states[thread] = state;
    }

    TUNE_DEVICE void start(u64 stream, State* state) const {
        if constexpr (is_scrambled<State>) {
            rocrand_init(vectors + stream * 8 * sizeof(Word), constants[stream], offset, state);
        } else if constexpr (is_sobol<State>) {
            rocrand_init(vectors + stream * 8 * sizeof(Word), offset, state);
        } else if constexpr (std::is_same_v<State, rocrand_state_lfsr113>) {
            // These are the words that rocrand_set_seed uses, kept above LFSR113's minimum values.
            const uint4 words{u32(seed) | 128, u32(seed >> 16) | 128, u32(seed >> 32) | 128,
                              u32(seed >> 48) | 128};
            if (offset) rocrand_init(words, stream, offset, state);
            else rocrand_init(words, stream, state);
        } else {
            rocrand_init(seed, stream, offset, state);
        }
    }

    TUNE_DEVICE void skip(State* state) const {
        if constexpr (Skips == 0) {  // Threefry has only member functions for this.
            if (move == Move::skipahead) state->discard(offset);
            else state->discard_subsequence(offset);
        } else if (move == Move::skipahead) {
            skipahead(offset, state);
        }
        if constexpr (Skips >= 3) {
            if (move == Move::skipahead_subsequence) skipahead_subsequence(offset, state);
            if (move == Move::skipahead_sequence) skipahead_sequence(offset, state);
        }
    }
};

// Finds the C API's direction vectors and scrambling constants for a Sobol state, on the host.
template <class State, class Word>
rocrand_status find_sobol_tables(const Word** vectors, const Word** constants) {
    const auto set = rocrand_direction_vector_set(ROCRAND_DIRECTION_VECTORS_32_JOEKUO6 +
                                                  2 * (sizeof(Word) == 8) + is_scrambled<State>);
    if constexpr (sizeof(Word) == 8) {
        const rocrand_status status = rocrand_get_direction_vectors64(vectors, set);
        return status ? status : rocrand_get_scramble_constants64(constants);
    } else {
        const rocrand_status status = rocrand_get_direction_vectors32(vectors, set);
        return status ? status : rocrand_get_scramble_constants32(constants);
    }
}

}  // namespace tune::rocrand
