"""Shows a running reduction: a live display in a terminal, and plain lines elsewhere."""

from __future__ import annotations

import threading
import time
from types import TracebackType

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from reducer.cli.quantities import count, duration
from reducer.cli.terminal import print_wrapped, text
from reducer.events import Event, Note, Progress, Waiting

SEPARATOR = "  "
BAR_WIDTH = 40


class Lines:
    """A line for each note and each improvement; if `verbose`, also for each pass that begins."""

    def __init__(self, console: Console, *, quiet: bool = False, verbose: bool = False) -> None:
        self.console, self.quiet, self.verbose = console, quiet, verbose
        self.latest: Progress | None = None
        self.has_begun = False

    def __call__(self, event: Event) -> None:
        self.has_begun = True
        if isinstance(event, Note):
            if self.verbose or not event.verbose:
                self._print(text((event.text, "yellow")))
            return
        before, self.latest = self.latest, event
        begins = before is None or before.pass_name != event.pass_name
        if before is None or self._is_worth_a_line(event, before) or (self.verbose and begins):
            self._print(line(event))
        for each in event.waiting:
            if not before or each not in before.waiting:
                self._announce(each, event.seconds)

    def _announce(self, waiting: Waiting, seconds: float) -> None:
        self._print(text((f"[{duration(seconds):>6}] ", "dim"), wait_words(waiting, seconds)))

    def _is_worth_a_line(self, event: Progress, before: Progress) -> bool:
        return event.improved

    def _print(self, words: Text) -> None:
        if not self.quiet:
            print_wrapped(self.console, words)


class Display(Lines):
    """The state of the search, redrawn in place below the lines."""

    def __init__(self, console: Console, stop: threading.Event, *, verbose: bool = False) -> None:
        super().__init__(console, verbose=verbose)
        self._stop = stop
        self._first: Progress | None = None
        self._start = time.monotonic()
        self._spinner = Spinner("dots" if console.encoding.startswith("utf") else "line")
        self._live = Live(
            self,
            console=console,
            transient=True,
            refresh_per_second=8,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def show(self) -> None:
        self._live.start(refresh=True)

    def __enter__(self) -> Display:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._live.stop()

    def __call__(self, event: Event) -> None:
        self.show()
        if isinstance(event, Progress):
            self._first = self._first or event
            self._start = time.monotonic() - event.seconds
        super().__call__(event)

    def _is_worth_a_line(self, event: Progress, before: Progress) -> bool:
        return event.improved and (self.verbose or event.ops < before.ops)

    def _announce(self, waiting: Waiting, seconds: float) -> None:
        """It stands in the display instead."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        now, seconds = self.latest, time.monotonic() - self._start
        doing = now.pass_name if now else "checking the input"
        if self._stop.is_set():
            doing = "stopping; Ctrl-C again quits at once"
        spinner = self._spinner.render(time.monotonic())
        yield _row(Text.assemble(spinner, " ", text((doing, "bold"))))  # type: ignore[arg-type]
        facts = [
            text(
                duration(seconds),
                (f" of {duration(now.budget)}" if now and now.budget else "", "dim"),
            )
        ]
        if now and self._first:
            has_shrunk = now.ops < self._first.ops
            facts[:0] = [
                text(
                    (count(now.ops, "op"), "bold green"),
                    (f" of {self._first.ops:,}" * has_shrunk, "dim"),
                ),
                text(count(now.elements, "element")),
                text(count(now.calls, "call")),
                text(count(now.cache_hits, "cache hit")),
            ]
        yield from map(_row, _flowed(facts, options.max_width))
        for each in now.waiting if now else ():
            yield _row(text(SEPARATOR, wait_words(each, seconds)))
        if now and now.budget:
            width = min(BAR_WIDTH, options.max_width - len(SEPARATOR))
            bar = Table.grid()
            bar.add_row(SEPARATOR, ProgressBar(now.budget, seconds, width))
            yield bar


def _row(words: Text) -> Table:
    """One line at any width: a wrapped one would leave a trail when it is redrawn."""
    row = Table.grid()
    row.add_column(no_wrap=True, overflow="ellipsis")
    row.add_row(words)
    return row


def _flowed(facts: list[Text], width: int) -> list[Text]:
    rows = [Text()]
    for fact in facts:
        if rows[-1] and len(rows[-1]) + len(SEPARATOR) + len(fact) > width:
            rows.append(Text())
        rows[-1].append(SEPARATOR).append_text(fact)
    return rows


def wait_words(waiting: Waiting, seconds: float) -> str:
    left = waiting.ends_at - seconds
    when = f"about {duration(left)} to go" if left > 0 else "taking longer than expected"
    return f"A long compile ({waiting.purpose}): {when}"


def line(event: Progress) -> Text:
    step = ": ".join(filter(None, (event.pass_name, event.description * event.improved)))
    return text(
        (f"[{duration(event.seconds):>6}] ", "dim"),
        (count(event.ops, "op"), "green"),
        f", {count(event.elements, 'element')}, {count(event.calls, 'call')}",
        (f" ({step})", "dim"),
    )
