"""The checks of a generator's output.

The driver counts and sums on the device, and these modules turn its figures into verdicts. A suite
is a class with `run(case)` and `close()` that groups the checks of one candidate.

These terms are used throughout:

- A *word* is a raw 32-bit or 64-bit output of a generator's engine.
- A *lane* is the part of the output that one thread writes with one store.
- A *round* is one lane from every thread. Bytes that are a round apart come from the same thread.
- *Twins* are two generators with the same seed, which must give the same output.
- *Poison* is the byte that fills a buffer before a call, so that unwritten elements can be found.
"""
