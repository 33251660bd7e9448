"""The `opconform` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import os
import signal
import sys
import time

from ..errors import BadInput, CannotRun

STARTED = time.time()


def main() -> None:
    # Before NumPy is imported: the workers fill the cores already.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for ending in (signal.SIGINT, signal.SIGTERM):  # a shell starts background jobs deaf to the first
        signal.signal(ending, signal.default_int_handler)
    try:
        from .app import app

        app(prog_name="opconform")
    except KeyboardInterrupt:
        sys.exit(130)
    except BadInput as error:
        _leave(str(error), 2)
    except CannotRun as error:
        _leave(str(error), 3)
    except OSError as error:
        _leave(f"{error.filename or 'cannot go on'}: {error.strerror or error}", 3)
    except Exception:
        import traceback

        _leave(f"this is a bug in opconform.\n{traceback.format_exc()}", 3)


def _leave(message: str, status: int) -> None:
    print(f"opconform: {message}", file=sys.stderr)
    sys.exit(status)
