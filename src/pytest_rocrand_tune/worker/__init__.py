"""The worker process, which alone loads compiled variants, and the client that talks to it.

A variant can crash or hang, so pytest's own process never loads one. In pytest's process,
`client.Worker` sends requests through a `process.Process`. In the worker, `main` runs each request
as a method of `service.Service`.

If the two sides of a comparison need different HIP runtimes, the worker starts a second worker for
the base through `remote`. That one runs a `sides.SideService`.
"""
