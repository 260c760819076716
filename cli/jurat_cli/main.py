"""The entry point. Commands import what they need late, so that `--help` is instant."""

import gc
import io
import logging
import signal
import sys
from collections.abc import Sequence
from itertools import chain

import click

from jurat import JuratError, __version__
from jurat_cli import (
    accounts,
    administering,
    calibrating,
    comparing,
    gathering,
    generating,
    inspecting,
    listing,
    pinging,
    reviewing,
    running,
    serving,
    signing,
    trying,
    upkeep,
    validating,
    versioning,
)
from jurat_cli.connection import server_option
from jurat_cli.exits import COULD_NOT_RUN, printable

SECTIONS: dict[str, Sequence[click.Command]] = {
    "Runs": (*running.COMMANDS, *inspecting.COMMANDS),
    "Pipelines and datasets": (
        *generating.COMMANDS,
        versioning.pipeline,
        validating.validate,
        pinging.target,
        trying.check,
        *listing.COMMANDS,
    ),
    "Cases without a dataset": gathering.COMMANDS,
    "Statistics": (*comparing.COMMANDS, *calibrating.COMMANDS),
    "Review": reviewing.COMMANDS,
    "Signatures": signing.COMMANDS,
    "A team": (*accounts.COMMANDS, *administering.COMMANDS),
    "Operations": (*serving.COMMANDS, *upkeep.COMMANDS),
}


class _InSections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                shown = [each for each in commands if not each.hidden]
                formatter.write_dl([(f"{each.name:14}", each.get_short_help_str(90)) for each in shown])


@click.group(
    cls=_InSections,
    commands=list(chain(*SECTIONS.values())),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="jurat")
@server_option
def jurat() -> None:
    """Evaluate LLM products: many targets, checks and judge panels, with honest intervals.

    Exit 0 is PASS or success, 1 is any other decision, and 2 means it could not run or is paused.
    """


def main() -> None:
    # A run makes millions of short-lived objects and few cycles, so frequent collection is wasted.
    gc.set_threshold(200_000, 5, 5)
    logging.basicConfig(format="%(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        status = jurat(standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = COULD_NOT_RUN
    except click.Abort:
        click.echo("Interrupted.", err=True)
        status = COULD_NOT_RUN
    except JuratError as error:
        click.echo(printable(str(error), keep="\n"), err=True)
        status = COULD_NOT_RUN
    except Exception:
        # Python's own exit status would be 1, which here means a decision.
        logging.exception("Jurat failed unexpectedly.")
        status = COULD_NOT_RUN
    gc.freeze()  # spares a last collection over every module
    sys.exit(status)
