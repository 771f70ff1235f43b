// Adapts rocRAND's device API to the interface of platform/variant.hpp. It uses the API as an
// application's kernel does: each thread loads a state, draws from it in a loop, and stores it.
//
// Thread t uses subsequence t, or dimension t of a Sobol generator. An offset counts the steps of
// each state. In mtgp32, a block shares one state. Without a GPU, the same functions run as host
// code.
#pragma once

#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <memory>

#include "device_functions.hpp"
#include "device_moves.hpp"
#include "state_report.hpp"

namespace tune::rocrand {

constexpr unsigned max_threads = 256;

// Draws one value, pair or quad, and stores the part that fits before the output's end.
template <class Function, class State, class T = typename Function::Value>
TUNE_DEVICE void draw_into(T* output, size_t count, size_t draw, State* state,
                           Arguments arguments) {
    T values[Function::form]{}, drawn[Function::form];
#pragma unroll 1
    for (unsigned draws_left = arguments.draws; draws_left > 0; --draws_left) {
        Function::draw(state, arguments, drawn);
        for (unsigned k = 0; k < Function::form; ++k) values[k] += drawn[k];
    }
    for (unsigned k = 0; k < Function::form; ++k) {
        if constexpr (Function::distribution == Distribution::normal) {
            values[k] = T(arguments.location) + T(arguments.scale) * values[k];
        }
        if (draw * Function::form + k < count) output[draw * Function::form + k] = values[k];
    }
}

#if defined(TUNE_ROCRAND_ON_HOST)

template <class Action>
void move_all(Action action, unsigned blocks, unsigned threads, hipStream_t) {
    for (unsigned thread = 0; thread < blocks * threads; ++thread) action(thread);
}

template <class Function, class State, class T>
void draw_all(State* states, T* output, size_t count, Arguments arguments, unsigned blocks,
              unsigned threads, hipStream_t) {
    for (size_t first = 0; first * Function::form < count; first += threads) {
        const unsigned block = first / threads % blocks;
        for (unsigned thread = 0; thread < threads; ++thread) {
            State* state = states + (is_shared_by_block<State> ? block : block * threads + thread);
            draw_into<Function>(output, count, first + thread, state, arguments);
        }
    }
}

#else

template <class Action>
__global__ void __launch_bounds__(max_threads) move_kernel(Action action) {
    action(blockIdx.x * blockDim.x + threadIdx.x);
}

// All threads of a block draw equally often, because mtgp32's draws contain barriers.
template <class Function, class State, class T>
TUNE_DEVICE void draw_in_turn(State* state, T* output, size_t count, Arguments arguments) {
    const size_t stride = size_t{gridDim.x} * blockDim.x;
    for (size_t first = blockIdx.x * blockDim.x; first * Function::form < count; first += stride) {
        draw_into<Function>(output, count, first + threadIdx.x, state, arguments);
    }
}

template <class Function, class State, class T>
__global__ void __launch_bounds__(max_threads)
    draw_kernel(State* states, T* output, size_t count, Arguments arguments) {
    if constexpr (is_shared_by_block<State>) {
        __shared__ State state;
        rocrand_mtgp32_block_copy(states + blockIdx.x, &state);
        draw_in_turn<Function>(&state, output, count, arguments);
        rocrand_mtgp32_block_copy(&state, states + blockIdx.x);
    } else {
        const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
        State state = states[thread];
        draw_in_turn<Function>(&state, output, count, arguments);
        states[thread] = state;
    }
}

template <class Action>
void move_all(Action action, unsigned blocks, unsigned threads, hipStream_t stream) {
    move_kernel<<<blocks, threads, 0, stream>>>(action);
    check(hipGetLastError(), "kernel launch");
}

template <class Function, class State, class T>
void draw_all(State* states, T* output, size_t count, Arguments arguments, unsigned blocks,
              unsigned threads, hipStream_t stream) {
    draw_kernel<Function><<<blocks, threads, 0, stream>>>(states, output, count, arguments);
    check(hipGetLastError(), "kernel launch");
}

#endif

// Holds the C API's Sobol direction vectors and scrambling constants in device memory.
template <class State, class Word>
struct SobolTables {
    static constexpr size_t dimensions = 20000;
    DeviceArray<Word> vectors{dimensions * 8 * sizeof(Word)}, constants{dimensions};

    SobolTables() {
        const Word *host_vectors = nullptr, *host_constants = nullptr;
        check_status(find_sobol_tables<State>(&host_vectors, &host_constants), "Sobol tables");
        if (!host_vectors) throw std::runtime_error("rocRAND gave another set's direction vectors");
        copy(vectors, host_vectors);
        copy(constants, host_constants);
    }

    static void copy(DeviceArray<Word>& to, const Word* from) {
        check(hipMemcpy(to.data(), from, to.size() * sizeof(Word), hipMemcpyHostToDevice), "copy");
    }
};

template <class State, class Word, unsigned Skips, class... Functions>
class DeviceApi {
public:
    static constexpr bool has_uint64 = sizeof(Word) == 8;
    static constexpr bool takes_offset = !is_shared_by_block<State>;

    DeviceApi(u64 seed, u64 offset, unsigned blocks, unsigned threads)
        : blocks_(blocks),
          threads_(threads),
          states_(blocks * (is_shared_by_block<State> ? 1 : threads)) {
        if constexpr (is_sobol<State>) tables_ = std::make_unique<SobolTables<State, Word>>();
        move(Move::init, seed, 0, offset);
    }

    void move(Move move, u64 seed, u64 subsequence, u64 offset) {
        if constexpr (is_shared_by_block<State>) {
            mtgp32_fast_params* parameters = mtgp32_parameters();
            check_status(rocrand_make_state_mtgp32(states_.data(), parameters, blocks_, seed),
                         "rocrand_make_state_mtgp32");
        } else {
            const Word* vectors = tables_ ? tables_->vectors.data() : nullptr;
            const Word* constants = tables_ ? tables_->constants.data() : nullptr;
            const Mover<State, Word, Skips> mover{states_.data(), vectors,     constants, move,
                                                  seed,           subsequence, offset};
            move_all(mover, blocks_, threads_, stream_);
        }
    }

    static const char* state_report() {
        static const std::string text = StateReport<State, Word>().text;
        return text.c_str();
    }

    void set_stream(hipStream_t stream) { stream_ = stream; }
    void expect(const Request& request) {
        form_ = request.form;
        draws_ = request.draws;
    }
    void set_table(rocrand_discrete_distribution table) { table_ = table; }

    template <class T>
    Layout layout(Distribution) const {
        return {form_ * sizeof(T), form_ * sizeof(T) * threads_ * blocks_};
    }

    template <class T>
    void uniform(T* output, size_t count) {
        draw<Distribution::uniform>(output, count, {0, 1, nullptr});
    }

    template <class T>
    void normal(T* output, size_t count, double mean, double deviation) {
        draw<Distribution::normal>(output, count, {mean, deviation, nullptr});
    }

    template <class T>
    void log_normal(T* output, size_t count, double mean, double deviation) {
        draw<Distribution::log_normal>(output, count, {mean, deviation, nullptr});
    }

    void poisson(u32* output, size_t count, double lambda) {
        draw<Distribution::poisson>(output, count, {lambda, 1, table_});
    }

private:
    template <Distribution D, class T>
    void draw(T* output, size_t count, Arguments arguments) {
        arguments.draws = draws_;
        if (!(draw_with<Functions, D>(output, count, arguments) || ...)) {
            throw std::invalid_argument("the device API has no such function");
        }
    }

    template <class Function, Distribution D, class T>
    bool draw_with(T* output, size_t count, Arguments arguments) {
        if constexpr (Function::distribution == D && std::is_same_v<typename Function::Value, T>) {
            if (Function::form == form_ && Function::has_table == (arguments.table != nullptr)) {
                draw_all<Function>(states_.data(), output, count, arguments, blocks_, threads_,
                                   stream_);
                return true;
            }
        }
        return false;
    }

    unsigned blocks_, threads_, form_ = 1, draws_ = 1;
    DeviceArray<State> states_;
    std::unique_ptr<SobolTables<State, Word>> tables_;
    hipStream_t stream_ = nullptr;
    rocrand_discrete_distribution table_ = nullptr;
};

}  // namespace tune::rocrand

TUNE_EXPORT const char* tune_interface() { return "device API"; }

// Reports whether the Poisson method of lfsr113, mtgp32, Threefry and Sobol terminates at this
// lambda. A child process makes one draw as host code. The draw should take microseconds, and the
// child is stopped after 20 ms of CPU time.
TUNE_EXPORT tune::Error tune_poisson_ends(double lambda, bool* ends) {
    return tune::guarded([&] {
        const pid_t child = fork();
        if (child == 0) {
            const itimerval limit{{0, 0}, {0, 20000}};
            std::signal(SIGVTALRM, SIG_DFL);
            setitimer(ITIMER_VIRTUAL, &limit, nullptr);
            rocrand_state_lfsr113 state;
            [[maybe_unused]] const volatile unsigned drawn = rocrand_poisson(&state, lambda);
            _exit(0);
        }
        int status = 0;
        while (child < 0 || waitpid(child, &status, 0) < 0) {
            if (child < 0 || errno != EINTR) throw std::runtime_error(std::strerror(errno));
        }
        *ends = !WIFSIGNALED(status) || WTERMSIG(status) != SIGVTALRM;
    });
}

// A generated source expands this after it has defined `Generator`.
#define TUNE_DEVICE_API_EXPORTS                                                                \
    TUNE_EXPORT tune::Error tune_move(Generator* generator, tune::rocrand::Move move,          \
                                      tune::u64 seed, tune::u64 stream, tune::u64 offset) {    \
        return tune::guarded([&] { generator->move(move, seed, stream, offset); });            \
    }                                                                                          \
    TUNE_EXPORT tune::Error tune_state_report(const char** text) {                             \
        return tune::guarded([&] { *text = Generator::state_report(); });                      \
    }                                                                                          \
    TUNE_EXPORT tune::Error tune_set_table(Generator* generator,                               \
                                           rocrand_discrete_distribution table) {              \
        return tune::guarded([&] { generator->set_table(table); });                            \
    }
