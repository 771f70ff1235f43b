// This file has two combined multiple recursive generators of order 3. MRG32k3a is from L'Ecuyer,
// "Good parameters and implementations for combined multiple recursive random number generators".
// MRG31k3p is from L'Ecuyer and Touzin, "Fast combined multiple recursive generators with
// multipliers of the form a = +-2^q +-2^r".
//
// Every modulus is just under a power of two, so a reduction folds the upper bits of a product
// onto the lower ones and never divides.
#pragma once

#include "state_streams.hpp"

namespace tune::bundled {

// This is the state of x[n] = (A0 x[n-3] + A1 x[n-2] + A2 x[n-1]) mod M. Its oldest word is first.
template <u32 M, int A0, int A1, int A2>
struct Recurrence {
    static constexpr u32 modulus = M;
    u32 x[3];

    static Recurrence seeded(u64 seed, u32 first_word) {
        Recurrence state;
        for (u32 i = 0; i < 3; ++i) {
            state.x[i] = u32(1 + (u64{12344} + seed_word(seed, first_word + i)) % (M - 1));
        }
        return state;
    }

    TUNE_ANYWHERE void push(u32 word) { *this = {{x[1], x[2], word}}; }

    // A jump is the matrix of some number of steps. Its columns are the images of the unit states.
    struct Jump {
        u32 columns[3][3];

        static Jump steps(u64 count) {
            constexpr auto residue = [](int a) { return a < 0 ? M - u32(-a) : u32(a); };
            const Jump one_step{{{0, 0, residue(A0)}, {1, 0, residue(A1)}, {0, 1, residue(A2)}}};
            Jump power{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
            for (u32 bit = 64; bit-- > 0;) {
                power = power.twice();
                if (count >> bit & 1) power = one_step.after(power);
            }
            return power;
        }

        Jump twice() const { return after(*this); }

        Jump after(const Jump& other) const {
            Jump product;
            for (u32 i = 0; i < 3; ++i) apply(other.columns[i], product.columns[i]);
            return product;
        }

        TUNE_ANYWHERE void apply(const u32 (&from)[3], u32 (&to)[3]) const {
            for (u32 row = 0; row < 3; ++row) {
                u64 sum = 0;
                for (u32 i = 0; i < 3; ++i) sum = (sum + u64{columns[i][row]} * from[i]) % M;
                to[row] = u32(sum);
            }
        }
    };
};

// This engine combines two recurrences; state_streams.hpp describes its interface. `Rule` provides
// the recurrences First and Second, next(recurrence), the difference of two words, output_bits, and
// stream_doublings, which is log2 of the distance between streams.
template <class Rule>
struct alignas(8) MrgEngine {
    using First = typename Rule::First;
    using Second = typename Rule::Second;
    static constexpr u32 vector_steps = Rule::output_bits == 32 ? 4 : 5;
    First first;
    Second second;

    static MrgEngine seeded(u64 seed) { return {First::seeded(seed, 0), Second::seeded(seed, 3)}; }

    // Return the next output, in [0, m1). The papers' output is the same, but has m1 in place of 0.
    TUNE_ANYWHERE u32 step() {
        first.push(Rule::next(first));
        second.push(Rule::next(second));
        return Rule::difference(first.x[2], second.x[2]);
    }

    TUNE_ANYWHERE Vector next() {
        Vector bits{{step(), step(), step(), step()}};
        if constexpr (Rule::output_bits == 31) {
            // Scaling 31 bits to 32 would bias the lowest bit, so a fifth step supplies that bit.
            const u32 spare = step();
            TUNE_UNROLL
            for (u32 i = 0; i < 4; ++i) bits.word[i] = bits.word[i] << 1 | (spare << (i + 1)) >> 31;
        }
        return bits;
    }

    struct Jump {
        typename First::Jump first;
        typename Second::Jump second;

        static Jump steps(u64 count) {
            return {First::Jump::steps(count), Second::Jump::steps(count)};
        }
        Jump twice() const { return {first.twice(), second.twice()}; }

        TUNE_ANYWHERE MrgEngine operator()(const MrgEngine& engine) const {
            MrgEngine result;
            first.apply(engine.first.x, result.first.x);
            second.apply(engine.second.x, result.second.x);
            return result;
        }
    };

    static Jump stream_jump() { return long_jump<Jump>(1, Rule::stream_doublings); }
};

struct Mrg32k3aRule {
    static constexpr u32 output_bits = 32, stream_doublings = 76;
    static constexpr u32 m1 = 4294967087, m2 = 4294944443;
    using First = Recurrence<m1, -810728, 1403580, 0>;
    using Second = Recurrence<m2, -1370589, 0, 527612>;

    static TUNE_ANYWHERE u32 next(const First& state) {
        return reduce<m1>(u64{1403580} * state.x[1] + u64{810728} * (m1 - state.x[0]));
    }

    static TUNE_ANYWHERE u32 next(const Second& state) {
        const u64 sum = u64{527612} * state.x[2] + u64{1370589} * (m2 - state.x[0]);
        return reduce<m2>(sum - u64{u32(sum >> 32)} * m2);  // This shrinks 53 bits to 36 first.
    }

    static TUNE_ANYWHERE u32 difference(u32 a, u32 b) { return a - b + (a < b ? m1 : 0); }

private:
    // Return value mod M. (upper word + 1) * (2^32 - M) must be below 2^32. This subtracts M (upper
    // word + 1) times, and adds one M back unless the lower word carried.
    template <u32 M>
    static TUNE_ANYWHERE u32 reduce(u64 value) {
        const u32 low = u32(value), folded = low + (u32(value >> 32) + 1) * (0 - M);
        return folded < low ? folded : folded + M;
    }
};

struct Mrg31k3pRule {
    static constexpr u32 output_bits = 31, stream_doublings = 72;
    static constexpr u32 m1 = 2147483647, m2 = 2147462579;
    using First = Recurrence<m1, 129, 1 << 22, 0>;
    using Second = Recurrence<m2, 32769, 0, 1 << 15>;

    static TUNE_ANYWHERE u32 next(const First& state) {
        return reduce<m1>(u64{2 * 129} * state.x[0] + u64{2 << 22} * state.x[1]);
    }

    static TUNE_ANYWHERE u32 next(const Second& state) {
        return reduce<m2>(u64{2 * 32769} * state.x[0] + u64{2 << 15} * state.x[2]);
    }

    static TUNE_ANYWHERE u32 difference(u32 a, u32 b) { return smaller(a - b, a - b + m1); }

private:
    // Pick the correct one of two results that are a modulus apart. The wrong one is either too
    // large or has wrapped around, so it is always the larger.
    static TUNE_ANYWHERE u32 smaller(u32 a, u32 b) { return a < b ? a : b; }

    // Return value mod M, given twice the value. Doubling moves bit 31 and above to the upper word.
    template <u32 M>
    static TUNE_ANYWHERE u32 reduce(u64 doubled) {
        const u32 folded = (u32(doubled) >> 1) + u32(doubled >> 32) * (0x80000000 - M);
        return smaller(folded, folded - M);
    }
};

using Mrg32k3aEngine = MrgEngine<Mrg32k3aRule>;
using Mrg31k3pEngine = MrgEngine<Mrg31k3pRule>;
using Mrg32k3a = StateGenerator<Mrg32k3aEngine>;
using Mrg31k3p = StateGenerator<Mrg31k3pEngine>;

}  // namespace tune::bundled
