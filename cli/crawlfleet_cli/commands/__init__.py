"""The commands, in one module for each group.

To add a command, write its function in a group's module and list it in `COMMANDS`. Its parameters are its
options, and its docstring is its help. Import what does the work inside the function: all of this package
is loaded at every start, even for `--help` and for the shell's completion.
"""

from collections.abc import Callable

from . import archives, changes, console, control, deploy, listing, project, queues, replay, results

# In the order of `--help`.
COMMANDS: tuple[Callable[..., None], ...] = (
    project.run,
    project.check,
    project.verify,
    deploy.deploy,
    deploy.rollback,
    listing.list_,
    listing.runs,
    results.watch,
    console.ui,
    results.items,
    changes.fields,
    changes.diff,
    archives.archive,
    replay.replay,
    control.push,
    queues.queue,
    queues.hosts,
    queues.drop,
    results.failures,
    results.stats,
    control.retry,
    results.logs,
    control.pause,
    control.resume,
    control.stop,
    control.rerun,
)
