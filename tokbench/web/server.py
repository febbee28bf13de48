"""Start the playground."""

import errno
import gc
import socket
from collections.abc import Callable
from ipaddress import ip_address
from pathlib import Path

from tokbench.errors import TokbenchError
from tokbench.extras import require
from tokbench.files import PathLike
from tokbench.progress import log
from tokbench.tokenizers import TokenizersLike, load_named
from tokbench.web.store import TokenizerStore


def serve(
    tokenizers: TokenizersLike = (),
    *,
    folder: PathLike = "models",
    host: str = "127.0.0.1",
    port: int = 8765,
    pattern: str | None = None,
    ready: Callable[[str], object] = print,
) -> None:
    """Serve the page until Ctrl-C. It offers `tokenizers` and those in `folder`; `ready` gets its address."""
    require("starlette", "web")
    require("python_multipart", "web")
    uvicorn = require("uvicorn", "web")
    from tokbench.web.app import create_app

    with _listen(host, port) as listener:
        store = TokenizerStore(load_named(tokenizers, pattern=pattern), Path(folder))
        gc.freeze()  # Or every full collection would walk the vocabularies, and hold up a keystroke.
        app = create_app(store, host)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", lifespan="on", timeout_graceful_shutdown=1
        )
        ready(_format_address(listener))
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise TokbenchError(
                f"Port {port} is in use, perhaps by another playground. Stop that, or choose another with "
                "--port; --port 0 takes any free one."
            ) from None
        reason = getattr(error, "strerror", error)
        raise TokbenchError(
            f"Can't listen on {host}, port {port}: {reason}. Check --host and --port."
        ) from None
    # asyncio sets this only on sockets of its own making. Without it, small replies wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not ip_address(listener.getsockname()[0]).is_loopback:
        log.warning("The playground has no password: anyone who can reach this machine can use it.")
    return listener


def _format_address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
