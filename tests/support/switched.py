"""Plant many changes in one build, and let each test switch one of them on at run time.

The build cache then serves every test after the first. A change is (file, old text, new text). The
new text must behave like the old unless `CHOSEN` is true, and must keep the old text if another
change looks for it. `WITH_LAST` is true if the previous change is chosen, which lets one change
span two places.
"""

import os

from .runs import changed_kernels, plant

_SWITCH = """#ifndef PLANTED
#define PLANTED {number}
#include <unistd.h>
#include <cstdlib>
static const int number_in_environment = std::atoi(std::getenv("PLANTED") ?: "-1");
#endif
"""


def plant_switched(root, changes, chosen, *, at_run_time=True):
    """Plant all the named `changes`, and switch on the one named `chosen`, if any.

    GPU code cannot read the environment, so with `at_run_time=False` the choice is compiled in. The
    `workplace` fixture restores the environment afterwards.
    """
    number = -1 if chosen is None else list(changes).index(chosen)
    os.environ["PLANTED"] = str(number)
    for index, (name, old, new) in enumerate(changes.values()):
        text = new.replace("WITH_LAST", f"({index - 1} == PLANTED)")
        plant(root, name, old, text.replace("CHOSEN", f"(PLANTED == {index})"))
    switch = _SWITCH.format(number="number_in_environment" if at_run_time else number)
    for name in {name for name, _, _ in changes.values()}:
        (root / name).write_text(switch + (root / name).read_text())


def switched_kernels(folder, changes, chosen, *, at_run_time=True):
    """Return the --tune-kernels option for a copy with these changes to files in bundled/."""
    option = changed_kernels(folder)
    plant_switched(folder / "my kernels/bundled", changes, chosen, at_run_time=at_run_time)
    return option
