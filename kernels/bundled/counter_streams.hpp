// A counter-based generator encrypts the counters 0, 1, 2, ... with the seed as its key, so its
// sequence does not depend on the launch config. A `Cipher` provides:
//
//     Word, words          the type and the number of the words in one cipher block
//     Cipher(seed)
//     operator()(block)    encrypts a block in place
#pragma once

#include "thread_sequence.hpp"

namespace tune::bundled {

// Write a 64-bit value into the first word of an array, or into the first two 32-bit words.
template <class Word>
TUNE_DEVICE void set_low_words(Word* words, u64 value) {
    words[0] = Word(value);
    if constexpr (sizeof(Word) < sizeof value) words[1] = Word(value >> 32);
}

// This class adapts a cipher to the `Streams` interface of thread_sequence.hpp.
template <class Cipher>
class CounterStreams {
public:
    using Word = typename Cipher::Word;
    static constexpr bool takes_offset = true;
    using State = u64;  // A thread's only state is the index of its next packet.
    // `block_words` is the size of a cipher block in 32-bit words. A packet is a whole number of
    // Vectors, so it takes several blocks of a narrow cipher.
    static constexpr u32 block_words = Cipher::words * sizeof(Word) / sizeof(u32);
    static constexpr u32 packet_blocks = block_words < 4 ? 4 / block_words : 1;
    using Packet = bundled::Packet<packet_blocks * block_words / 4>;

    struct View {
        Cipher cipher;
        u64 first_packet;

        TUNE_DEVICE State open(u32 lane) const { return first_packet + lane; }
        TUNE_DEVICE void close(u32, State) const {}

        TUNE_DEVICE Packet next(State& index, u32 lanes) const {
            Packet packet;
            TUNE_UNROLL
            for (u32 i = 0; i < packet_blocks; ++i) {
                Word block[Cipher::words] = {};
                set_low_words(block, index * packet_blocks + i);
                cipher(block);
                TUNE_UNROLL
                for (u32 j = 0; j < block_words; ++j) {
                    constexpr u32 parts = sizeof(Word) / sizeof(u32);
                    const u32 at = i * block_words + j;
                    packet.vector[at / 4].word[at % 4] = u32(block[j / parts] >> j % parts * 32);
                }
            }
            index += lanes;
            return packet;
        }
    };

    CounterStreams(u64 seed, u64, u32) : cipher_(seed) {}

    View view(u64 first_packet) const { return {cipher_, first_packet}; }

private:
    Cipher cipher_;
};

template <class Cipher>
using CounterGenerator = BasicGenerator<ThreadSequence<CounterStreams<Cipher>>>;

}  // namespace tune::bundled
