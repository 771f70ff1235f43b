// Checks that on a machine with several kinds of GPU, each gets the launches that it gets alone.
#pragma once

#include <array>
#include <iterator>

#include "script.hpp"

namespace tune::application {

// Any two of these may share a config, but rocRAND gives no generator one config for all of them.
inline const char* const architectures[] = {"gfx942", "gfx90a", "gfx908", "gfx1030", "gfx1100"};
constexpr int device_count = std::size(architectures);

struct Launches {
    stub::Call calls[4 * max_steps];
    size_t count = 0;
};

// Records the kernels of half the script under the dynamic ordering, without running them.
inline void record_launches(const Kind& kind, hipStream_t stream, Launches& launches) {
    static Launches* log;
    log = &launches;
    tune_stub_control.should_fail = [](const stub::Call& call) {
        const bool has_room = log->count < std::size(log->calls);
        if (call.kind == stub::Call::kernel && has_room) log->calls[log->count++] = call;
        return false;
    };
    Player player(kind, stream);
    player.create();
    // Sobol and mt19937 refuse this ordering, but later versions still pick a kernel for each GPU.
    (void)rocrand_set_ordering(player.generator(), ROCRAND_ORDERING_PSEUDO_DYNAMIC);
    for (size_t step = 0; step < half_of_script(); ++step) {
        player.queue(step);
        player.wait();
    }
    player.destroy();
}

inline void compare_launches(const Launches& among_others, const Launches& alone) {
    const auto config = [](const stub::Call& call) {
        return std::to_string(call.threads) + " x " + std::to_string(call.blocks);
    };
    // A library may launch some kernels only for its first generator, so this starts at the end.
    for (size_t back = 1; back <= std::min(among_others.count, alone.count); ++back) {
        const stub::Call& actual = among_others.calls[among_others.count - back];
        const stub::Call& wanted = alone.calls[alone.count - back];
        if (config(actual) != config(wanted)) {
            throw Failure{"launch", "it launches " + config(actual) + ", not the " + config(wanted) +
                                        " that it launches if that GPU is the only one"};
        }
        if (actual.code != wanted.code) {
            throw Failure{"launch", "it launches another kernel than if that GPU is the only one"};
        }
    }
}

// `picks_by_stream` leaves the first device current, so that only the stream names the device.
inline void visit_devices(const Kind& kind, const Launches* alone, bool picks_by_stream) {
    tune_stub_control.architectures = architectures;
    tune_stub_control.device_count = device_count;
    for (int device = 0; device < device_count; ++device) {
        describe(std::string("when a generator uses ") + (picks_by_stream ? "a stream of " : "") +
                 "device " + std::to_string(device) + ", a " + architectures[device] +
                 ", and device 0 is a " + architectures[0]);
        check(hipSetDevice(device), "hipSetDevice");
        const hipStream_t stream = picks_by_stream ? new_stream() : nullptr;
        if (picks_by_stream) check(hipSetDevice(0), "hipSetDevice");
        Launches launches;
        record_launches(kind, stream, launches);
        compare_launches(launches, alone[device]);
    }
}

inline void check_devices(const Kind& kind) {
    begin_check("devices");
    trial_of(kind, [&] {
        tune_stub_control.skips_kernels = true;
        auto& alone = shared<std::array<Launches, device_count>>();
        for (int device = 0; device < device_count; ++device) {
            tune_stub_control.architectures = &architectures[device];
            describe(std::string("when a generator uses a ") + architectures[device]);
            if (!trial([&] { record_launches(kind, nullptr, alone[device]); })) return;
        }
        for (const bool picks_by_stream : {false, true}) {
            trial([&] { visit_devices(kind, alone.data(), picks_by_stream); });
        }
    });
}

// Ends a trial as many applications end. Unlike `_exit`, this runs the static destructors.
inline void check_reset_before_exit(const Kind& kind) {
    begin_check("reset");
    describe("at an exit that follows hipDeviceReset, after " + kind.generator() +
             " was destroyed");
    trial([] {
        check(hipDeviceReset(), "hipDeviceReset");
        std::exit(0);
    });
}

}  // namespace tune::application
