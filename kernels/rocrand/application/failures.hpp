// Makes each allocation and each launch fail in turn, and checks how the library recovers.
#pragma once

#include "script.hpp"

namespace tune::application {

// Counts the kernels that are launched, and makes one chosen call fail.
struct Injector {
    static inline unsigned kernels = 0;
    static inline int calls_before_failure = -1;  // It is negative if no call is to fail.
    static inline stub::Call* failed = nullptr;   // The call that fails is copied here.

    static bool should_fail(const stub::Call& call) {
        const bool can_fail = call.kind != stub::Call::other && calls_before_failure >= 0;
        if (!can_fail || calls_before_failure-- > 0) {
            kernels += call.kind == stub::Call::kernel;
            return false;
        }
        *failed = call;
        char what[80] = "a kernel cannot be launched";
        situation->check = "failed_launch";
        situation->event = "failed kernel";
        if (call.kind == stub::Call::allocation) {
            print_to(what, "%s cannot allocate %zu bytes", call.name, call.bytes);
            situation->check = "failed_allocation";
            situation->event = "failed allocation";
        } else if (call.kind == stub::Call::host_function) {
            print_to(what, "%s", "a host function cannot be launched");
            situation->event = "failed host function";
        }
        const Situation before = *situation;
        print_to(situation->doing, "after %s %s", what, before.doing);
        return true;
    }
};

inline void check_status_of_failure(const stub::Call& failed, int status) {
    const bool is_allocation = failed.kind == stub::Call::allocation;
    const int stated = is_allocation ? ROCRAND_STATUS_ALLOCATION_FAILED : ROCRAND_STATUS_LAUNCH_FAILURE;
    // rocrand.h states no status for a host function that is not a kernel.
    if (failed.kind == stub::Call::host_function && status == ROCRAND_STATUS_INTERNAL_ERROR) return;
    if (status == stated) return;
    throw Failure{"status", "the call returns " + status_name(status) + ", not " + status_name(stated)};
}

// Runs one trial for each allocation and launch that `attempt` makes, in which that one fails.
// `attempt` returns a status, and `recover` then goes on as an application would.
template <class Attempt, class Recover>
void fail_each_call(const std::string& name, Attempt attempt, Recover recover) {
    stub::Call& failed = shared<stub::Call>();
    for (int number = 0;; ++number) {
        failed.kind = stub::Call::other;
        trial([&] {
            describe("in " + name);
            Injector::failed = &failed;
            Injector::kernels = 0;
            Injector::calls_before_failure = number;
            int status = 0;
            try {
                status = attempt();
            } catch (const std::bad_alloc&) {
                throw Failure{"status", "std::bad_alloc escapes from the C API"};
            }
            if (failed.kind == stub::Call::other) return;
            check_status_of_failure(failed, status);
            if (hipGetLastError() != hipSuccess) {
                report("pending error",
                       "HIP's error is left behind, so the thread's next launch seems to fail too");
            }
            recover();
        });
        if (failed.kind == stub::Call::other) return;  // The attempt makes no further call.
    }
}

inline void check_for_leak(u64 allowed_bytes, const char* when) {
    if (heap->held_bytes() <= allowed_bytes) return;
    const u64 leaked = heap->held_bytes() - allowed_bytes;
    report("leak", std::to_string(leaked) + " bytes stay allocated " + when, leaked);
}

// Fails the calls of one step. Afterwards the generator is either destroyed at once or retried.
inline void fail_step(const Kind& kind, Player& player, size_t step) {
    const bool is_restart = step && script[step].restarts;
    const auto destroy = [&] {
        player.destroy();
        // What a restart leaks even without a failure belongs to the check "leak".
        if (!is_restart) check_for_leak(kind.reference.kept_bytes, "once the generator is destroyed");
    };
    const auto recover = [&] {
        player.wait();
        trial(destroy);
        require_success(player.try_generate(step), "a retry");
        player.wait();
        player.compare(step, "without a failure");
        if (!kind.gives_values && Injector::kernels < kind.reference.kernels[step]) {
            report("values", "a retry leaves out a kernel that the call launches otherwise");
        }
        destroy();
    };
    const std::string name = script[step].name + " on " + kind.generator();
    fail_each_call(is_restart ? name + " that was restarted" : name,
                   [&] { return player.try_generate(step); }, recover);
}

inline void check_failures(const Kind& kind) {
    begin_check("failed_launch");
    begin_check("failed_allocation");
    trial_of(kind, [&] {
        heap->places_at_start = true;
        Player player(kind, new_stream());
        const auto create_again = [&] {
            situation->event = "failed creation";
            player.create();
            player.destroy();
        };
        fail_each_call("the creation of " + kind.generator(), [&] { return player.try_create(); },
                       create_again);

        describe("when " + kind.generator() + " is created");
        player.create();
        for (size_t step = 0; step < half_of_script(); ++step) {
            player.prepare(step);
            fail_step(kind, player, step);
            describe("in " + script[step].name + " on " + kind.generator());
            require_success(player.try_generate(step), "the call");
            player.wait();
        }
        player.prepare(half_of_script());
        fail_step(kind, player, half_of_script());
    });
}

}  // namespace tune::application
