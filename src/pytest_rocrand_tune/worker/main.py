"""The worker's entry point: `python -m pytest_rocrand_tune.worker.main SOCKET PARENT IS_SPARE`.

SOCKET is the file descriptor of the connection, and PARENT is the parent's process id. IS_SPARE is
1 for a worker that was started before it is needed, which then also imports the checks.

The parent sends `process.Call`s. The first creates the service, and the others are its methods.
Each answer is a pair: ("ok", the result), (a config's status, the reason) or ("bug", a traceback).
"""

import os
import resource
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection


def _exit_with_parent(parent_pid: int) -> None:
    """Exit once the parent has. This needs a thread, because a hung kernel blocks the main one."""
    while os.getppid() == parent_pid:
        time.sleep(0.1)
    os._exit(1)


def _serve(connection: Connection, is_spare: bool) -> None:
    """Answer the parent's calls until it closes the connection."""
    # These imports are slow, so they wait until the parent is being watched.
    from ..device.library import DeviceError
    from .process import VariantError
    from .service import import_suites

    if is_spare:
        import_suites()
    connection.send("imported")
    service = None
    while True:
        try:
            function, arguments, keywords = connection.recv()
        except EOFError:
            return
        try:
            if service is None:
                service = function(*arguments, **keywords)
                connection.send(("ok", None))
            else:
                connection.send(("ok", function(service, *arguments, **keywords)))
        except DeviceError as error:
            connection.send(("launch_error", str(error)))
        except VariantError as error:  # The base's worker, which this one started, has failed.
            connection.send((error.status, str(error)))
        except Exception:
            connection.send(("bug", traceback.format_exc()))


def main() -> None:
    """Run the worker with the arguments of the command line."""
    socket, parent_pid, is_spare = map(int, sys.argv[1:])
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    # Variants are expected to crash now and then, so write no core dumps.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _serve(Connection(socket), bool(is_spare))
    # Skip the variants' static destructors, which abort if the HIP runtime is unloaded first.
    os._exit(0)


if __name__ == "__main__":
    main()
