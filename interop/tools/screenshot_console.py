"""Saves a picture of every page of the console, wide, narrow and dark, in FOLDER.

LAKEBINDER_BINARY=... PYTHONPATH=interop python interop/tools/screenshot_console.py FOLDER
"""

import sys
import tempfile
from pathlib import Path

from harness.server import Server
from support.browser import ConsoleSession, chromium
from support.callers import Caller
from support.sample_catalog import populate_everything

LOOKS = {"wide": (1280, "light"), "narrow": (390, "light"), "dark": (1280, "dark")}

with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server, chromium() as browser:
    pages, _ = populate_everything(Caller(server), "Kept by the sales team")
    for look, (width, scheme) in LOOKS.items():
        with ConsoleSession(
            browser, server.url, viewport={"width": width, "height": 720}, color_scheme=scheme
        ) as console:
            console.sign_in(Caller(server))
            for name, (path, query) in pages.items():
                console.open(path, **query)
                console.page.screenshot(path=Path(sys.argv[1]) / f"{look}-{name}.png")
