// Checks that two threads, each with a generator of its own, get what one thread gets alone.
//
// Left to the scheduler, the threads would rarely be at the same line together. So each waits for
// the other at every call of the library, and on the stub also at every `new`, every call of the
// runtime and its first store to an output. If the library keeps something in a static variable
// across such a point, both threads have stored theirs before either goes on.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

#include <thread>

#include "script.hpp"

namespace tune::application {

class Lockstep {
public:
    void join(int index) {
        self_ = &members_[index];
        other_ = &members_[1 - index];
        self_->id = syscall(SYS_gettid);
    }

    // The library may pass different numbers of points in two calls, so each call counts anew.
    static void meet_at_next_call() { meet_at((self_->position | points_per_call) + 1); }

    static void meet_at_next_point() {
        if (self_) meet_at(self_->position + 1);
    }

    static void leave() {
        self_->position = UINT64_MAX;
        self_ = nullptr;
    }

private:
    static constexpr u64 points_per_call = 0xFFFFFFFF;
    static constexpr int poll_microseconds = 100, polls_until_blocked = 20, max_polls = 100000;

    struct Member {
        std::atomic<u64> position{0};
        std::atomic<bool> is_waiting{false};
        std::atomic<long> id{0};
        int polls_asleep = 0;  // The other thread has seen this one asleep so many times in a row.
    };

    // Waits for the other thread, unless that is blocked: it may need a lock that this one holds.
    // A thread that spins on such a lock does not look blocked, so the wait is also limited.
    static void meet_at(u64 position) {
        self_->is_waiting = true;
        self_->position = position;
        for (int polls = 0; other_->position < position && !has_given_up_; ++polls) {
            const bool is_asleep = !other_->is_waiting && is_sleeping(other_->id);
            other_->polls_asleep = is_asleep ? other_->polls_asleep + 1 : 0;
            if (other_->polls_asleep >= polls_until_blocked) break;
            if (polls == max_polls) has_given_up_ = true;
            usleep(poll_microseconds);
        }
        self_->is_waiting = false;
    }

    // This runs inside `new` and in a signal handler, so it allocates nothing.
    static bool is_sleeping(long id) {
        char path[64], status[128] = "";
        print_to(path, "/proc/self/task/%ld/stat", id);
        const int file = open(path, O_RDONLY);
        if (file < 0) return false;
        const bool was_read = read(file, status, sizeof status - 1) > 0;
        close(file);
        return was_read && std::strstr(status, ") S ");
    }

    Member members_[2];
    static inline thread_local Member *self_ = nullptr, *other_ = nullptr;
    static inline std::atomic<bool> has_given_up_{false};
};

// Lets each of two threads create a generator and make one half of the script with it.
inline void play_in_two_threads(const Kind& kind, bool stores_in_calling_thread) {
    const size_t half = half_of_script();
    Player players[] = {{kind, new_stream()}, {kind, new_stream()}};
    Lockstep lockstep;
    std::atomic<bool> is_complete{true};
    const auto play = [&](int index) {
        Player& player = players[index];
        lockstep.join(index);
        const bool has_ended = reporting([&] {
            check(hipSetDevice(options.device), "hipSetDevice");
            Lockstep::meet_at_next_call();
            player.create();
            for (size_t step = index * half; step < (index + 1) * half; ++step) {
                if (stores_in_calling_thread) heap->watch(player.output(step));
                Lockstep::meet_at_next_call();
                player.queue(step);
                player.wait();
            }
            Lockstep::meet_at_next_call();
            player.destroy();
        });
        if (!has_ended) is_complete = false;
        Lockstep::leave();
    };
    std::thread second(play, 1);
    play(0);
    second.join();
    for (size_t step = 0; is_complete && step < script.size(); ++step) {
        players[step / half].compare(step, "in one thread alone");
    }
}

inline void check_threads(const Kind& kind, bool stores_in_calling_thread) {
    begin_check("threads");
    trial_of(kind, [&] {
        describe("while two threads each use " + kind.generator() + " of their own");
        if constexpr (is_on_stub) {
            heap->on_first_touch = Lockstep::meet_at_next_point;
            tune_stub_control.should_fail = [](const stub::Call&) {
                Lockstep::meet_at_next_point();
                return false;
            };
        }
        // A real runtime has no points to meet at, so it gets several chances to show a race.
        for (int round = 0; round < (is_on_stub ? 1 : 8); ++round) {
            play_in_two_threads(kind, stores_in_calling_thread);
        }
    });
}

}  // namespace tune::application
