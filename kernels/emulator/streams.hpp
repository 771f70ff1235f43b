// Streams that hold their work until the host waits for it.
//
// If all work were done at once, a kernel that went to the wrong stream would still run in the
// right order. Here the stream that has been busy for the shortest time goes next, so streams
// overtake each other as they do on a GPU.
#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <list>
#include <vector>

#include "launch.hpp"

namespace tune::emulator {

struct Queue;

// A point in a queue: it is reached when that many steps are done.
struct Mark {
    const Queue* queue = nullptr;
    size_t steps = 0;

    bool is_reached() const;
};

struct Queue {
    struct Step {
        Work work;
        Mark after;
    };
    std::deque<Step> steps;
    std::vector<Work>* capture = nullptr;  // while it is set, work goes there instead
    size_t done = 0;
    std::chrono::steady_clock::duration busy{};

    Mark end() const { return {this, done + steps.size()}; }
    bool can_go_on() const { return !steps.empty() && steps.front().after.is_reached(); }
};

inline bool Mark::is_reached() const { return !queue || queue->done >= steps; }

class Streams {
public:
    Queue& default_queue() { return queues_.front(); }
    Queue& new_queue() { return queues_.emplace_back(); }

    // A step waits only for earlier ones, so some queue can always go on.
    void wait_for(Mark mark) {
        for (Queue& queue : queues_) queue.busy = {};
        while (!mark.is_reached()) {
            Queue* next = nullptr;
            for (Queue& queue : queues_) {
                if (queue.can_go_on() && (!next || queue.busy < next->busy)) next = &queue;
            }
            const Queue::Step step = std::move(next->steps.front());
            next->steps.pop_front();
            const auto start = std::chrono::steady_clock::now();
            if (step.work) step.work();
            if (step.after.queue) next->busy = std::max(next->busy, step.after.queue->busy);
            next->busy += std::chrono::steady_clock::now() - start;
            ++next->done;
        }
    }

    void wait_for_all() {
        for (Queue& queue : queues_) wait_for(queue.end());
    }

private:
    std::list<Queue> queues_{1};
};

}  // namespace tune::emulator
