// Examines a state type of rocRAND's device API in host code: its bytes, and its member functions.
//
// The report has one line for each result, with a label, a tab and a list of numbers.
// checks/device_on_host.py reads it.
#pragma once

#include <new>
#include <string>
#include <vector>

#include "device_functions.hpp"
#include "device_moves.hpp"

namespace tune::rocrand {

// The parameter table is slow to compile, so only mtgp32's generated source defines this.
mtgp32_fast_params* mtgp32_parameters();

// Reports the values after a call of a member function, if the type has one with these arguments.
#define TUNE_TRY_MEMBER(label, ...) \
    try_member(label, [&](auto& state) -> decltype(state.__VA_ARGS__) { return state.__VA_ARGS__; })

template <class State, class Word>
class StateReport {
public:
    std::string text;

    StateReport() {
        for (size_t index = 0; index < 64; ++index) {
            vectors_[index] = Word(0x9E3779B97F4A7C15 * (index + 1));
        }
        if constexpr (is_shared_by_block<State>) make_parameter_table();
        add("type", {sizeof(State), alignof(State), std::is_trivially_copyable_v<State>});
        report_bytes();
        report_initial_values("zeros", 0);
        report_initial_values("a pattern", pattern);
        report_members();
    }

private:
    using Numbers = std::vector<u64>;
    static constexpr int pattern = 0xA5;
    static constexpr bool is_lfsr113 = std::is_same_v<State, rocrand_state_lfsr113>;
    // These arguments make the words of a counter differ from each other.
    static constexpr u64 seed = 0x01A345E789ABCDEF, offset = 0x7000003E9;
    static constexpr u64 stream = is_lfsr113 ? 5 : 0x300000005;

    void add(const std::string& label, const Numbers& numbers) {
        text += label + '\t';
        for (const u64 number : numbers) text += std::to_string(number) + ' ';
        text += '\n';
    }

    // Fills the state's memory. The barrier keeps the compiler from dropping these stores, which
    // it may do in front of a constructor.
    void* filled_memory(int byte) {
        std::memset(memory_, byte, sizeof memory_);
        barrier();
        return memory_;
    }

    void barrier() { asm volatile("" : : "r"(memory_) : "memory"); }

    static auto seed_argument() {
        if constexpr (is_lfsr113) {
            return uint4{1001, 2002, 3003, 4004};
        } else {
            return seed;
        }
    }

    // `rocrand_init` would copy a temporary, whose unset bytes cannot be told from the others.
    State& construct(int byte = pattern) {
        void* memory = filled_memory(byte);
        if constexpr (is_shared_by_block<State>) {
            mtgp32_state words;
            words.offset = 3, words.id = 5;
            for (u32 index = 0; index < std::size(words.status); ++index) {
                words.status[index] = 0x9E3779B9 * (index + 1);
            }
            return *new (memory) State(words, table_.data(), 7);
        } else if constexpr (is_scrambled<State>) {
            return *new (memory) State(vectors_, Word(seed), u32(offset));
        } else if constexpr (is_sobol<State>) {
            return *new (memory) State(vectors_, u32(offset));
        } else {
            return *new (memory) State(seed_argument(), stream, offset);
        }
    }

    void add_bytes(const std::string& label) {
        barrier();
        u32 words[(sizeof(State) + 3) / 4]{};
        std::memcpy(words, memory_, sizeof(State));
        add(label, Numbers(std::begin(words), std::end(words)));
    }

    static Numbers next_values(State& state) {
        Numbers values;
        while (values.size() < 8) values.push_back(state.next());
        return values;
    }

    void report_bytes() {
        filled_memory(pattern);
        add_bytes("bytes: the pattern");
        State& state = construct();
        add_bytes("bytes: the constructor");
        if constexpr (!is_shared_by_block<State>) {  // mtgp32 draws only in device code.
            (void)rocrand_normal(&state);
            add_bytes("bytes: rocrand_normal");
            (void)rocrand_normal_double(&state);
            add_bytes("bytes: rocrand_normal_double");
        }
    }

    // Reports the first values of new states, which must not depend on what their memory held.
    void report_initial_values(const std::string& contents, int byte) {
        Numbers values;
        const auto draw = [&](State& state) {
            if constexpr (!is_shared_by_block<State>) {
                const double reals[] = {rocrand_normal(&state), rocrand_normal_double(&state)};
                for (const double real : reals) {
                    std::memcpy(&values.emplace_back(), &real, sizeof real);
                }
            }
            for (const u64 word : next_values(state)) values.push_back(word);
        };
        draw(construct(byte));
        // The default constructors of the other types are not meant to give a usable state.
        if constexpr (!is_shared_by_block<State> && !is_sobol<State>) {
            draw(*new (filled_memory(byte)) State);
        }
        add("over " + contents, values);
    }

    template <class Call>
    void try_member(const std::string& label, Call call) {
        if constexpr (std::is_invocable_v<Call, State&>) {
            State& state = construct();
            if constexpr (std::is_void_v<std::invoke_result_t<Call, State&>>) {
                call(state);
                add("member: " + label, next_values(state));
            } else {
                add("member: " + label, {u64(call(state))});
            }
        }
    }

    void report_members() {
        add("member: the constructor", next_values(construct()));
        State& stepped = construct();
        next_values(stepped);
        add("member: 8 calls of next()", next_values(stepped));
        TUNE_TRY_MEMBER("next()", next());
        TUNE_TRY_MEMBER("operator()", operator()());
        TUNE_TRY_MEMBER("current()", current());
        TUNE_TRY_MEMBER("next_single()", next_single());
        TUNE_TRY_MEMBER("discard()", discard());
        TUNE_TRY_MEMBER("discard(8)", discard(8u));
        TUNE_TRY_MEMBER("discard_stride(8)", discard_stride(8u));
        TUNE_TRY_MEMBER("restart(3, 1001)", restart(3u, 1001u));
        TUNE_TRY_MEMBER("seed() with its defaults", seed(seed_argument()));
        try_member("seed() with the constructor's arguments",
                   [](auto& state) -> decltype(state.seed(seed_argument(), stream, offset)) {
                       next_values(state);
                       state.seed(seed_argument(), stream, offset);
                   });
        if constexpr (is_shared_by_block<State>) report_parameters(construct());
    }

    void make_parameter_table() {
        DeviceArray<mtgp32_params> on_device(1);
        check_status(rocrand_make_constant(mtgp32_parameters(), on_device.data()),
                     "rocrand_make_constant");
        table_.resize(1);
        check(hipMemcpy(table_.data(), on_device.data(), sizeof table_[0], hipMemcpyDeviceToHost),
              "copy");
    }

    // Reports mtgp32's table of parameters beside the sets that it was made from.
    void report_parameters(State& state) {
        const mtgp32_params& table = table_[0];
        const mtgp32_fast_params* sets = mtgp32_parameters();
        Numbers made{table.mask[0]}, given{sets[0].mask};
        for (size_t id = 0; id < std::size(table.pos_tbl); ++id) {
            const mtgp32_fast_params& set = sets[id];
            made.insert(made.end(), {table.pos_tbl[id], table.sh1_tbl[id], table.sh2_tbl[id]});
            given.insert(given.end(), {u64(set.pos), u64(set.sh1), u64(set.sh2)});
            for (size_t k = 0; k < std::size(set.tbl); ++k) {
                made.insert(made.end(), {table.param_tbl[id][k], table.temper_tbl[id][k],
                                         table.single_temper_tbl[id][k]});
                given.insert(given.end(), {set.tbl[k], set.tmp_tbl[k], set.flt_tmp_tbl[k]});
            }
        }
        add("member: rocrand_make_constant", made);
        add("member: the parameter sets", given);
#if defined(TUNE_ROCRAND_ON_HOST)
        rocrand_mtgp32_set_params(&state, table_.data());
#else
        state.set_params(table_.data());  // The free function exists only in device code.
#endif
        add_bytes("member: rocrand_mtgp32_set_params");
    }

    alignas(State) unsigned char memory_[sizeof(State)];
    Word vectors_[64];
    std::vector<mtgp32_params> table_;
};

#undef TUNE_TRY_MEMBER

}  // namespace tune::rocrand
