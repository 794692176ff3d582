"""Saves a picture of every page of the console, wide, narrow and dark, in the folder that is named."""

import sys
import tempfile
from pathlib import Path

from browsing import Visitor, chromium
from furnishing import furnish_all
from governance import Person
from harness.server import Server

LOOKS = {"wide": (1280, "light"), "narrow": (390, "light"), "dark": (1280, "dark")}

with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server, chromium() as browser:
    pages, _ = furnish_all(Person(server), "Kept by the sales team")
    for look, (width, scheme) in LOOKS.items():
        with Visitor(browser, server.url, viewport={"width": width, "height": 720}, color_scheme=scheme) as visitor:
            visitor.sign_in(Person(server))
            for name, (path, query) in pages.items():
                visitor.open(path, **query)
                visitor.page.screenshot(path=Path(sys.argv[1]) / f"{look}-{name}.png")
