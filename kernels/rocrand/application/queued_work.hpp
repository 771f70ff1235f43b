// Checks that calls which are queued back to back give what they give with waits between them.
#pragma once

#include "script.hpp"

namespace tune::application {

// Queues the first `count` steps, destroys the generator, and only then waits for the stream.
inline void queue_and_destroy(const Kind& kind, size_t count, const char* event_of_destroy) {
    const hipStream_t stream = new_stream(hipStreamNonBlocking);
    Player player(kind, stream);
    player.create();
    const std::string queued = "with calls queued on the stream of " + kind.generator();
    for (size_t step = 0; step < count; ++step) {
        const bool is_restart = step && script[step].restarts;
        describe(queued + (is_restart ? " that is then restarted" : ""));
        if (script[step].waits_first) player.wait();
        if constexpr (!is_on_stub) {  // A real GPU would otherwise keep up with the host.
            check(hipLaunchHostFunc(stream, [](void*) { usleep(2000); }, nullptr), "a delay");
        }
        player.queue(step);
    }
    situation->event = event_of_destroy;
    describe("when " + kind.generator() + " is destroyed while " + script[count - 1].name +
             " is still queued");
    player.destroy();
    player.wait();

    describe(queued);
    for (size_t step = 0; step < count; ++step) {
        situation->event = script[step].returns_to_lambda ? "earlier lambda" : "";
        player.compare(step, "with a wait after each call");
    }
}

inline void check_queued_work(const Kind& kind) {
    begin_check("queue");
    trial_of(kind, [&] { queue_and_destroy(kind, script.size(), ""); });
    // A queued Poisson call uses more of its generator than other calls do.
    trial_of(kind, [&] { queue_and_destroy(kind, 2, "destroy after Poisson"); });
}

}  // namespace tune::application
