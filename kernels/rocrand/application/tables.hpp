// Checks the functions that create tables for discrete distributions, with guarded arrays and with
// allocations that fail.
#pragma once

#include "failures.hpp"

namespace tune::application {

// `create` takes the address of the result, and returns a status.
template <class Create>
void check_table(const std::string& name, Create create) {
    trial([&] {
        const u64 held_before = heap->held_bytes();
        rocrand_discrete_distribution table = nullptr;
        const auto create_and_destroy = [&] {
            require_success(create(&table), "the call");
            require_success(rocrand_destroy_discrete_distribution(table), "destroying the table");
            check_for_leak(held_before, "once a table is created and destroyed");
        };
        describe("in " + name);
        if (trial(create_and_destroy)) {
            fail_each_call(name, [&] { return create(&table); }, create_and_destroy);
        }
    });
}

inline void check_tables() {
    begin_check("memory");
    situation->generator = "";
    // A whole page of weights touches the guards at both of its ends.
    const unsigned page_of_weights = sysconf(_SC_PAGESIZE) / sizeof(double);
    for (const unsigned count : {1u, 9u, page_of_weights}) {
        const size_t bytes = count * sizeof(double);
        auto* weights =
            static_cast<double*>(heap->allocate(bytes, sizeof(double), GuardedHeap::Owner::caller));
        if (!weights) throw std::bad_alloc();
        for (unsigned index = 0; index < count; ++index) weights[index] = 1 + index % 7;
        check_table("rocrand_create_discrete_distribution", [&](auto* table) {
            return rocrand_create_discrete_distribution(weights, count, 0, table);
        });
    }
    for (const double lambda : {0.5, 4500.0}) {
        check_table("rocrand_create_poisson_distribution", [&](auto* table) {
            return rocrand_create_poisson_distribution(lambda, table);
        });
    }
}

}  // namespace tune::application
