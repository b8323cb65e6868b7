"""The `logitkit` command."""

import signal
import sys

from logitkit.runtime.startup import start_blas_serial

__all__ = ["main"]

_INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    """Run a command. Ctrl-C ends it without a traceback, even while it is loading."""
    start_blas_serial()
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if watching := signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        from logitkit.cli.app import run

        run()
    except BaseException as error:  # an extension that is loading turns Ctrl-C into any error
        if not (interrupted or isinstance(error, KeyboardInterrupt)):
            raise
        sys.exit(_INTERRUPTED)
    finally:
        if watching:
            signal.signal(signal.SIGINT, signal.default_int_handler)
