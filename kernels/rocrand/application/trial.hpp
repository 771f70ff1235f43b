// Runs trials in processes of their own, and prints what they find for checks/conditions.py.
//
// A new process keeps a crash from ending the other trials, and gives each trial a library whose
// static variables are untouched.
#pragma once

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "../../platform/interface.hpp"

namespace tune::application {

template <size_t Size, class... Arguments>
void print_to(char (&text)[Size], const char* format, Arguments... arguments) {
    std::snprintf(text, Size, format, arguments...);
}

// What a trial is doing. Its parent reads this after a crash. A process and its children have
// string literals at the same addresses.
struct Situation {
    const char* check = "";
    const char* generator = "";  // The kind of generator, such as "host".
    const char* event = "";      // This is a value of `TrialFailure.event` in model/evidence.py.
    char doing[300] = "";        // This is a clause that can begin a sentence.
    char crash_cause[150] = "";
};

// Returns an object that this process shares with the children that it starts later.
template <class T>
T& shared() {
    const int flags = MAP_SHARED | MAP_ANONYMOUS;
    void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) throw std::runtime_error(std::strerror(errno));
    return *new (memory) T;
}

inline Situation* situation = nullptr;

// Announces a check, which passes unless a failure is reported under its name.
inline void begin_check(const char* name) {
    situation->check = name;
    situation->event = "";
    dprintf(STDOUT_FILENO, "\nbegun\t%s\n", name);
}

inline void describe(const std::string& doing) { print_to(situation->doing, "%s", doing.c_str()); }

inline void report(const char* symptom, const std::string& seen, u64 bytes = 0,
                   const Situation& where = *situation) {
    dprintf(STDOUT_FILENO, "\nfailed\t%s\t%s\t%s\t%s\t%llu\t%s, %s\n", where.check, where.generator,
            where.event, symptom, bytes, where.doing, seen.c_str());
}

// A failure of the library after which its trial cannot go on.
struct Failure {
    const char* symptom;
    std::string seen;
};

// Runs `action`, and reports what it throws. Returns false if it threw.
template <class Action>
bool reporting(Action action) {
    try {
        action();
        return true;
    } catch (const Failure& failure) {
        report(failure.symptom, failure.seen);
    } catch (const std::exception& error) {
        dprintf(STDOUT_FILENO, "\nerror\t%s: %s\n", situation->doing, error.what());
    }
    return false;
}

// Runs `action` in a child process, and reports a crash. Returns true if it ran to its end.
template <class Action>
bool trial(Action action) {
    constexpr int reported = 77;  // The child has said what went wrong.
    Situation& of_child = shared<Situation>() = *situation;
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        situation = &of_child;
        _exit(reporting(action) ? 0 : reported);
    }
    int status = 0;
    while (child < 0 || waitpid(child, &status, 0) < 0) {
        if (child < 0 || errno != EINTR) throw std::runtime_error(std::strerror(errno));
    }
    if (WIFSIGNALED(status)) {
        const std::string death = std::string("the process dies (") + strsignal(WTERMSIG(status));
        report("crash", *of_child.crash_cause ? of_child.crash_cause : death + ")", 0, of_child);
    } else if (status && WEXITSTATUS(status) != reported) {
        const std::string code = std::to_string(WEXITSTATUS(status));
        report("crash", "the process exits with status " + code, 0, of_child);
    }
    return status == 0;
}

}  // namespace tune::application
