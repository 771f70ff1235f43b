// This program tests the parts of the algorithms that a generator's output cannot reach. It answers
// each command on standard input with one line of words. All numbers are hexadecimal.
//
//     cipher GENERATOR COUNTER... KEY...    the cipher's output under a full key
//     jump GENERATOR STEPS                  four words after a jump, and four after stepping
//     edges GENERATOR STATE...              an MRG's two new words and its output
#define TUNE_THREADS 32

#include <cstdio>
#include <vector>

#include "bundled/lfsr113.hpp"
#include "bundled/mrg.hpp"
#include "bundled/mt19937.hpp"
#include "bundled/philox.hpp"
#include "bundled/threefry.hpp"
#include "bundled/xorwow.hpp"

using namespace tune;
using namespace tune::bundled;

u64 read_number() {
    u64 number;
    if (std::scanf("%llx", &number) != 1) throw std::invalid_argument("a number is missing");
    return number;
}

template <class Word>
void print(const Word* words, u32 count) {
    for (u32 i = 0; i < count; ++i) std::printf("%llx ", u64{words[i]});
}

template <class Task>
struct RunOnce {
    using Shared = NoSharedMemory;
    Task* task;

    TUNE_DEVICE void operator()(Block<1> block, Shared&) const {
        block.each([&](u32) { task->run(); });
    }
};

// Call the task's run() on the device, and return the task as that left it.
template <class Task>
Task on_device(Task task) {
    DeviceArray<Task> copy(1);
    check(hipMemcpy(copy.data(), &task, sizeof task, hipMemcpyHostToDevice), "hipMemcpy");
    launch<1>(RunOnce<Task>{copy.data()}, 1, nullptr);
    check(hipMemcpy(&task, copy.data(), sizeof task, hipMemcpyDeviceToHost), "the kernel");
    return task;
}

struct PhiloxTask {
    u32 block[4];
    PhiloxCipher cipher;
    TUNE_DEVICE void run() { cipher(block); }
};

void philox() {
    u32 words[6];
    for (u32& word : words) word = u32(read_number());
    const PhiloxCipher cipher(join(words[4], words[5]));
    print(on_device(PhiloxTask{{words[0], words[1], words[2], words[3]}, cipher}).block, 4);
}

template <class Cipher>
struct ThreefryTask {
    typename Cipher::Word block[Cipher::words], key[Cipher::words];
    TUNE_DEVICE void run() { Cipher::encrypt(block, key); }
};

template <class Cipher>
void threefry() {
    ThreefryTask<Cipher> task;
    for (auto& word : task.block) word = read_number();
    for (auto& word : task.key) word = read_number();
    print(on_device(task).block, Cipher::words);
}

template <class Engine>
struct JumpTask {
    Engine engine;
    typename Engine::Jump jump;
    TUNE_DEVICE void run() { engine = jump(engine); }
};

template <class Engine>
void jump() {
    const u64 steps = read_number();
    Engine stepped = Engine::seeded(7);
    Engine jumped = on_device(JumpTask<Engine>{stepped, Engine::Jump::steps(steps)}).engine;
    for (u64 i = 0; i < steps; ++i) stepped.step();
    print(jumped.next().word, 4);
    print(stepped.next().word, 4);
}

void jump_mt19937() {
    using Twister = Mt19937Twister;
    constexpr u32 size = Twister::state_words;
    const u64 steps = read_number();
    const Twister twister(7, 1);
    const DeviceArray<u32> target(size);
    launch<size>(Twister::Leap{Twister::Jump::steps(steps), twister.states(), target.data()}, 1,
                 nullptr);
    const auto print_after = [](const u32* state, u64 skipped) {
        // A whole further state is made first, so that every word of this one matters.
        std::vector<u32> x(3 * size + skipped);
        check(hipMemcpy(x.data(), state, size * sizeof(u32), hipMemcpyDeviceToHost), "the kernel");
        for (u64 i = size; i < x.size(); ++i) x[i] = Twister::next_word(&x[i - size]);
        u32 sums[4] = {};
        for (u32 i = 0; i < 2 * size; ++i) sums[i % 4] += x[skipped + size + i];
        print(sums, 4);
    };
    print_after(target.data(), 0);
    print_after(twister.states(), steps);
}

template <class Engine>
struct StepTask {
    Engine engine;
    u32 output;
    TUNE_DEVICE void run() { output = engine.step(); }
};

template <class Engine>
void edges() {
    StepTask<Engine> task{};
    for (u32& word : task.engine.first.x) word = u32(read_number());
    for (u32& word : task.engine.second.x) word = u32(read_number());
    task = on_device(task);
    const u32 words[] = {task.engine.first.x[2], task.engine.second.x[2], task.output};
    print(words, 3);
}

void run_command(const std::string& command) {
    if (command == "cipher philox4_32_10") return philox();
    if (command == "cipher threefry2_32_20") return threefry<Threefry2x32Cipher>();
    if (command == "cipher threefry2_64_20") return threefry<Threefry2x64Cipher>();
    if (command == "cipher threefry4_32_20") return threefry<Threefry4x32Cipher>();
    if (command == "cipher threefry4_64_20") return threefry<Threefry4x64Cipher>();
    if (command == "jump lfsr113") return jump<Lfsr113Engine>();
    if (command == "jump mrg31k3p") return jump<Mrg31k3pEngine>();
    if (command == "jump mrg32k3a") return jump<Mrg32k3aEngine>();
    if (command == "jump mt19937") return jump_mt19937();
    if (command == "jump xorwow") return jump<XorwowEngine>();
    if (command == "edges mrg31k3p") return edges<Mrg31k3pEngine>();
    if (command == "edges mrg32k3a") return edges<Mrg32k3aEngine>();
    throw std::invalid_argument("no such command: " + command);
}

int main() {
    for (char operation[16], generator[32]; std::scanf("%15s %31s", operation, generator) == 2;) {
        run_command(std::string(operation) + " " + generator);
        std::printf("\n");
        std::fflush(stdout);
    }
}
