// PCG32 (XSH RR) is from O'Neill, "PCG: a family of simple fast space-efficient statistically good
// algorithms for random number generation". Each thread has its own increment.
#include <cstdint>

class Pcg32 {
public:
    // Streams that differ only in their increment are correlated, and would fail the checks. Each
    // stream therefore also starts from its own hash of the seed.
    __device__ Pcg32(uint64_t seed, uint64_t stream)
        : state_(hash(hash(seed) + stream)), increment_(2 * stream + 1) {}

    __device__ uint32_t operator()() {
        const uint32_t mixed = (state_ >> 18 ^ state_) >> 27, rotation = state_ >> 59;
        state_ = state_ * multiplier + increment_;
        return mixed >> rotation | mixed << (32 - rotation) % 32;
    }

    // This method is optional, and lets the generator take an offset. Each iteration doubles the
    // length of the step x -> a x + c.
    __device__ void discard(uint64_t words) {
        for (uint64_t a = multiplier, c = increment_; words != 0; words /= 2, c *= a + 1, a *= a) {
            if (words % 2) state_ = state_ * a + c;
        }
    }

private:
    // This is SplitMix64's finaliser.
    __device__ static uint64_t hash(uint64_t x) {
        x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
        x = (x ^ x >> 27) * 0x94d049bb133111eb;
        return x ^ x >> 31;
    }

    static constexpr uint64_t multiplier = 6364136223846793005u;
    uint64_t state_, increment_;
};
