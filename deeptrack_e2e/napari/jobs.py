"""Long work on another thread, with a bar, a Cancel button and a line for what happened."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from threading import Event, Thread
from typing import Any

from qtpy.QtCore import QCoreApplication, Qt, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QWidget

from deeptrack_e2e.errors import InputError

type Progress = Callable[[int, int], None]


class Cancelled(Exception):
    """Raised in the work, by its next report of progress."""


class JobBar(QWidget):
    """Runs one job at a time."""

    busy = Signal(bool)
    _advanced, _ended = Signal(int, int), Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self.bar, self.cancel, self.message = QProgressBar(), QPushButton("Cancel"), QLabel()
        self.message.setWordWrap(True)
        self.message.setTextFormat(Qt.TextFormat.PlainText)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.message, 0, 0, 1, 2)
        layout.addWidget(self.bar, 1, 0)
        layout.addWidget(self.cancel, 1, 1)
        self.running, self._cancelled, self._thread = False, Event(), Thread()
        self._advanced.connect(self._advance)
        self._ended.connect(self._end)
        self.cancel.clicked.connect(self._cancelled.set)
        self.destroyed.connect(self._cancelled.set)
        QCoreApplication.instance().aboutToQuit.connect(self._cancelled.set)
        self._set_running(False)

    def say(self, text: str) -> None:
        self.message.setText(text[:1].upper() + text[1:])

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show what is refused or warned of, in place of a traceback or a line in the terminal."""
        log, warnings = logging.getLogger("deeptrack_e2e"), BufferingHandler(100)
        warnings.setLevel(logging.WARNING)
        log.addHandler(warnings)
        try:
            yield
            self.say(
                " ".join([self.message.text(), *(each.getMessage() for each in warnings.buffer)]).strip()
            )
        except (InputError, OSError) as error:
            self.say(str(error))
        finally:
            log.removeHandler(warnings)

    def start[Result](
        self, doing: str, work: Callable[[Progress], Result], then: Callable[[Result], None]
    ) -> None:
        """`work` tells its argument how much is done of how much, or 0 of 0. `then` runs on this thread."""

        def progress(done: int, total: int) -> None:
            if self._cancelled.is_set():
                raise Cancelled
            self._advanced.emit(done, total)

        def run() -> None:
            try:
                outcome: Any = work(progress)
            except Exception as error:
                outcome = error
            self._ended.emit(then, outcome)

        self._cancelled.clear()
        self._advance(0, 0)
        self._set_running(True)
        self.say(doing)
        self._thread = Thread(target=run)
        self._thread.start()

    def _advance(self, done: int, total: int) -> None:
        # Linking follows the last frame, and can't say how far it is.
        self.bar.setRange(0, total if done < total else 0)
        self.bar.setValue(done)

    def _end(self, then: Callable[[Any], None], outcome: Any) -> None:
        self._set_running(False)
        self.say("")
        with self.reporting():
            if self._cancelled.is_set():
                self.say("Cancelled.")
            elif isinstance(outcome, Exception):
                raise outcome
            else:
                then(outcome)

    def _set_running(self, running: bool) -> None:
        self.running = running
        for widget in (self.bar, self.cancel):
            widget.setVisible(running)
        self.busy.emit(running)
