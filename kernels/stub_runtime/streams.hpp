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

#include "launch.hpp"

namespace tune::stub {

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
    hipGraph_t capture = nullptr;  // While this is set, new work is added to the graph instead.
    size_t done = 0;
    std::chrono::steady_clock::duration busy{};

    Mark end() const { return {this, done + steps.size()}; }
    bool is_ready() const { return !steps.empty() && steps.front().after.is_reached(); }
};

inline bool Mark::is_reached() const { return !queue || queue->done >= steps; }

class Streams {
public:
    Queue& default_queue() { return queues_.front(); }
    Queue& new_queue() { return queues_.emplace_back(); }

    // A step waits only for earlier ones, so some queue is always ready.
    void wait_for(Mark mark) {
        for (Queue& queue : queues_) queue.busy = {};
        while (!mark.is_reached()) {
            Queue* next = nullptr;
            for (Queue& queue : queues_) {
                if (queue.is_ready() && (!next || queue.busy < next->busy)) next = &queue;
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

}  // namespace tune::stub
