"""Progress, on stderr: a bar on a terminal, and an occasional line in a log."""

import sys
from collections import deque
from datetime import timedelta
from time import monotonic
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from jurat_cli.exits import printable

_LINE_EVERY = 10
_RATE_OVER = 15


class Progress:
    def __init__(self, summary: dict[str, Any]) -> None:
        self._console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar = Bar(
            BarColumn(24),
            TextColumn("{task.description}"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=summary["progress"]["total"])
        self._said: set[str] = set()
        self._began = self._last_line = monotonic()
        self._recent = deque([(self._began, summary["progress"]["done"])])
        total, targets = summary["progress"]["total"], len(summary["targets"])
        kind = "pair" if summary["pairwise"] else "target"
        self._console.print(
            f"Run {summary['id']}: {total:,} trial{'s' * (total != 1)} on {targets} {kind}{'s' * (targets != 1)}."
        )

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def update(self, summary: dict[str, Any]) -> None:
        now, line = monotonic(), self._describe(summary)
        self._bar.update(self._task, completed=summary["progress"]["done"], description=line)
        if summary["decision"] is not None:
            return
        if not self._console.is_terminal and now - self._last_line > _LINE_EVERY:
            self._last_line = now
            self._console.print(line)
        # A run that is about to stop gives its reason once, at the end.
        for notice in [*summary["halted"], *(summary["waiting"] or "").splitlines()] if now - self._began > 2 else ():
            if notice not in self._said:
                self._said.add(notice)
                self._console.print(printable(notice), style="yellow")

    def _describe(self, summary: dict[str, Any]) -> str:
        now, done, total = monotonic(), summary["progress"]["done"], summary["progress"]["total"]
        self._recent.append((now, done))
        while now - self._recent[1][0] > _RATE_OVER:
            self._recent.popleft()
        then, before = self._recent[0]
        rate = max(done - before, 0) / max(now - then, 0.001)
        errors = sum(card["trials"]["ERROR"] for card in summary["targets"].values())
        left = timedelta(seconds=round((total - done) / rate)) if rate else "?"
        return f"{done:,}/{total:,}  {rate:,.{0 if rate >= 10 else 1}f}/s  {errors:,} errors  {left} left"
