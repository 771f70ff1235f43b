"""The worker process: `python -m pytest_rocrand_tune.worker.main SOCKET PARENT AHEAD`.

With AHEAD at 1 it was started before it is needed, and makes all its imports at once.
"""

import os
import resource
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection


def _end_with_parent(parent: int) -> None:
    """A thread of its own, since a hung kernel keeps the main thread from noticing."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _serve(connection: Connection, is_ahead: bool) -> None:
    from ..device.library import DeviceError
    from .process import VariantError
    from .service import Service, suites

    if is_ahead:
        suites()
    connection.send("imported")
    service = None
    while True:
        try:
            method, arguments = connection.recv()
        except EOFError:
            return
        try:
            if service is None:
                service = Service(*arguments)
                connection.send(("ok", None))
            else:
                connection.send(("ok", method(service, *arguments)))
        except DeviceError as error:
            connection.send(("launch_error", str(error)))
        except VariantError as error:  # of the base's own worker
            connection.send((error.status, str(error)))
        except Exception:
            connection.send(("bug", traceback.format_exc()))


def main() -> None:
    socket, parent, is_ahead = map(int, sys.argv[1:])
    threading.Thread(target=_end_with_parent, args=(parent,), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a variant that crashes is no surprise
    _serve(Connection(socket), bool(is_ahead))
    os._exit(0)  # without the variants' destructors, which abort once the runtime is gone


if __name__ == "__main__":
    main()
