"""`serve`."""

from typing import Annotated

import typer

from tokbench.cli.common import Models, Pattern


def serve(
    models: Models = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8765,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. The default is this machine alone.")
    ] = "127.0.0.1",
    folder: Annotated[
        str, typer.Option("--models", metavar="DIR", help="Offer the tokenizers saved in this folder.")
    ] = "models",
    open_page: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    pattern: Pattern = None,
) -> None:
    """Start the playground: type, and see how tokenizers cut it."""
    from tokbench.web import server

    def ready(address: str) -> None:
        print(f"The playground is at {address} (Ctrl-C stops it)", flush=True)
        if open_page:
            typer.launch(address)

    server.serve(models or (), folder=folder, host=host, port=port, pattern=pattern, ready=ready)
