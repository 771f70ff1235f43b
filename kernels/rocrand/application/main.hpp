// An application that uses rocRAND's C API under the conditions that real ones create: threads,
// queued work, failures and several GPUs. It is linked into the C API's library, and includes none
// of rocRAND's headers, so one object serves every generator and every version.
//
// TUNE_ON_STUB is defined on the stub runtime. A real GPU allows only the threads and the queue.
#pragma once

#include "failures.hpp"
#include "queued_work.hpp"
#include "threads.hpp"
#if defined(TUNE_ON_STUB)
#include "devices.hpp"
#include "tables.hpp"
#endif

namespace tune::application {

// Plays the script with a wait after each call. Returns false if even that fails.
inline bool record_reference(const Kind& kind) {
    begin_check(is_on_stub ? "memory" : "queue");
    return trial_of(kind, [&] {
        describe("when " + kind.generator() + " is created");
        Player player(kind, new_stream());
        player.create();
        for (size_t step = 0; step < script.size(); ++step) {
            describe("in " + script[step].name + " on " + kind.generator());
            Injector::kernels = 0;
            player.queue(step);
            kind.reference.kernels[step] = Injector::kernels;
            player.wait();
            player.read(step, kind.reference.output[step]);
        }
        describe("when " + kind.generator() + " is destroyed");
        player.destroy();
#if defined(TUNE_ON_STUB)
        kind.reference.kept_bytes = heap->held_bytes();
        check_reset_before_exit(kind);
#endif
    });
}

#if defined(TUNE_ON_STUB)

inline void run_checks(const Kind& device) {
    guard_all_memory();
    tune_stub_control.defers_work = true;
    tune_stub_control.skips_kernels = !options.runs_kernels;
    tune_stub_control.should_fail = Injector::should_fail;
    check_tables();
    if (record_reference(device)) {
        if (device.gives_values) check_threads(device, false);
        check_queued_work(device);
        check_failures(device);
        check_devices(device);
    }
    const Kind host{"host", rocrand_create_generator_host, true, shared<Reference>()};
    if (options.runs_host_generators && record_reference(host)) {
        // The stub runs one host function at a time, so only blocking generators can race.
        const auto create_blocking = rocrand_create_generator_host_blocking;
        check_threads({"blocking host", create_blocking, true, host.reference}, true);
        check_queued_work(host);
        check_failures(host);
    }
}

#else

// Only the trials call the runtime, because a process must not fork once it has opened a GPU.
inline void run_checks(const Kind& device) {
    if (!record_reference(device)) return;
    check_threads(device, false);
    check_queued_work(device);
}

#endif

}  // namespace tune::application

// Runs all the checks and prints their results. It needs a process that has not used the library.
TUNE_EXPORT void tune_run_application(const char* arguments) {
    using namespace tune::application;
    static Situation first;
    situation = &first;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    reporting([&] {
        read_options(arguments);
        write_script();
        run_checks({"device", rocrand_create_generator, options.runs_kernels, shared<Reference>()});
    });
    _exit(0);
}
