"""The `fdgen` command."""

import atexit
import gc
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import click

from fdgen.analyzer.collector import collector_paused
from fdgen.analyzer.errors import FdgenError
from fdgen.analyzer.files import NO_ROOM
from fdgen.analyzer.progress import reporting
from fdgen.cli.common import printable

# Each is `command` in the module of that name. Importing only the one in use keeps start-up short.
_COMMANDS = ("demo", "cost", "train", "explore", "generate", "verify", "synth", "run", "update", "reproduce")


class _Terminated(BaseException):
    """A signal to end, raised so that scratch files and child processes are cleared on the way out."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    @collector_paused()
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"fdgen.cli.{cmd_name}").command if cmd_name in _COMMANDS else None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="fdgen")
def cli() -> None:
    """From a trained canceller or codec to verified fixed-point C, HLS, Verilog and VHDL.

    Start with: fdgen demo
    """


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 1 for a failed check or an unreachable budget, and 2 for bad input."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    atexit.register(gc.freeze)  # or Python walks every object on the way out, several times
    try:
        with _unwinding_on_signals(), reporting(lambda line: click.echo(printable(line), err=True)):
            sys.exit(cli.main(arguments, "fdgen", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        sys.exit(0)
    except click.ClickException as error:
        _fail(f"{error.format_message()} (see --help)", 2)
    except FdgenError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        if error.errno in NO_ROOM:  # outputs report this themselves, which leaves scratch files and printing
            _fail(f"{error.strerror}; free some space in {tempfile.gettempdir()}, or set TMPDIR", 2)
        _fail(
            f"{error.filename or 'a file'}: {error.strerror or error}; check the path and its permissions", 2
        )
    except click.Abort:
        _fail("interrupted", 130)
    except _Terminated as error:
        _fail("terminated", 128 + error.args[0])


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """A signal that is ignored, as under nohup, or that the caller handles, stays so."""
    is_main = threading.current_thread() is threading.main_thread()
    ending = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")]
    caught = [s for s in ending if is_main and signal.getsignal(s) == signal.SIG_DFL]

    def unwind(number: int, _frame: object) -> None:
        for other in caught:
            signal.signal(other, lambda *_: None)  # a second signal must not cut the clearing up short
        raise _Terminated(number)

    try:
        for number in caught:
            signal.signal(number, unwind)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


def _fail(message: str, status: int) -> None:
    click.echo(f"error: {printable(message)}", err=True)
    sys.exit(status)
