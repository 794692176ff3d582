"""Times pages of the console, on a store that another part has filled."""

import re
import statistics
import time

import urllib3

from harness.server import KEY_ID, SECRET, Server
from timing import figure, print_table

ROUNDS = 11


def time_pages(title: str, server: Server, pages: dict[str, str]) -> None:
    """Each page comes with a pattern that it must hold."""
    pool, url = urllib3.PoolManager(), f"{server.url}/console"
    fields = {"form": "sign-in", "key": KEY_ID, "secret": SECRET}
    entered = pool.request("POST", f"{url}/sign-in", fields=fields, encode_multipart=False, redirect=False)
    cookie = {"Cookie": entered.headers["Set-Cookie"].partition(";")[0]}

    def milliseconds(page: str) -> float:
        started = time.monotonic()
        reply = pool.request("GET", f"{url}/{page}", headers=cookie)
        took = time.monotonic() - started
        assert reply.status == 200 and re.search(pages[page], reply.data.decode()), page
        return took * 1000

    rows = [[f"`{page}`", figure(statistics.median(map(milliseconds, [page] * ROUNDS)))] for page in pages]
    print_table(f"The console: {title}", [["Page", "Median, ms"], *rows])
