"""`hybridopt gui`."""

import threading
import webbrowser

import click

from hybridopt.cli.display import show
from hybridopt.i18n import tr


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
@click.option("--no-browser", is_flag=True, help="Print the address, but do not open it.")
def command(port: int, no_browser: bool) -> None:
    """Do the whole job in a browser. The page is served to this computer alone, until Ctrl-C."""
    from hybridopt.gui.server import serve

    def announce(address: str) -> None:
        show(tr(t"hybridopt is at {address}"))
        show(tr("Keep this window open. Ctrl-C ends it, and drops whatever you have not downloaded."))
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()  # it can block

    serve(port, announce)
