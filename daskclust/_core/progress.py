"""A progress bar for terminals and notebooks. It is silent in logs, and for work that ends quickly."""

import html
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

Advance = Callable[[float], None]

_DELAY = 0.5  # Seconds before the bar appears.
_INTERVAL = 0.1


class Progress:
    def __init__(self) -> None:
        self._due = time.monotonic() + _DELAY
        self._title, self._thread = "", threading.get_ident()
        self._bar: _Terminal | _Notebook | None = None

    def start(self, title: str) -> None:
        self._title = title
        self.advance(0.0)

    def advance(self, done: float) -> None:
        """Show that the share `done` of the current step is finished."""
        if time.monotonic() < self._due or threading.get_ident() != self._thread:
            return
        self._due = time.monotonic() + _INTERVAL
        self._bar = self._bar or _choose()
        if self._bar:
            self._bar.show(self._title, done)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.close()


def _choose() -> "_Terminal | _Notebook | None":
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _Notebook()
    return _Terminal() if sys.stderr and sys.stderr.isatty() else None


class _Terminal:
    def __init__(self) -> None:
        from rich import console, progress

        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bars.add_task("", total=1.0)
        self._bars.start()

    def show(self, title: str, done: float) -> None:
        if title != self._bars.tasks[0].description:
            self._bars.reset(self._task, description=title)
        self._bars.update(self._task, completed=done)

    def close(self) -> None:
        self._bars.stop()


class _Notebook:
    def __init__(self) -> None:
        from IPython.display import display

        self._handle: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, title: str, done: float) -> None:
        markup = f'<progress value="{done:.3f}"></progress> {html.escape(title)}'
        self._handle.update({"text/html": markup, "text/plain": f"{title}: {done:.0%}"}, raw=True)

    def close(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)
