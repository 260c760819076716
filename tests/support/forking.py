"""Short commands, forked from an interpreter that has loaded the large libraries. Loading them is most of their time.

Each is still a process of its own, and imports Jurat afresh.
"""

import multiprocessing
import os
import sys
from contextlib import ExitStack
from tempfile import NamedTemporaryFile

_LIBRARIES = (
    "alembic.command flask httpx numpy psycopg pydantic.main pydantic.json_schema regex rich.table scipy.special"
)
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "sqlalchemy.dialects.sqlite", "yaml", *_LIBRARIES.split()])


def run(arguments, folder, env, given):
    """The exit status, stdout and stderr."""
    with ExitStack() as stack:
        files = [stack.enter_context(NamedTemporaryFile("w+", encoding="utf-8")) for _ in range(3)]
        files[0].write(given)
        files[0].flush()
        process = _CONTEXT.Process(target=_command, args=(arguments, folder, env, [each.name for each in files]))
        process.start()
        stack.callback(process.kill)
        process.join()
        return process.exitcode, files[1].read(), files[2].read()


def _command(arguments, folder, env, paths):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.stdin.close()
    for number, path in enumerate(paths):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin, sys.argv = os.fdopen(0, encoding="utf-8"), ["jurat", *arguments]
    from jurat_cli.main import main

    main()
