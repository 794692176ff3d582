"""Stands in front of an S3 store on loopback, and answers 503 when it is told to."""

import contextlib
import http.client
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


class FailingStore:
    """`fails` is asked with each request's method and path."""

    def __init__(self, url: str) -> None:
        self.fails: Callable[[str, str], bool] = lambda method, path: False
        store = self

        class Handler(BaseHTTPRequestHandler):
            def relay(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, content = 503, [("Content-Length", str(len(SLOW_DOWN)))], SLOW_DOWN
                if not store.fails(self.command, self.path):
                    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as behind:
                        behind.request(self.command, self.path, body, dict(self.headers))
                        reply = behind.getresponse()
                        status, headers, content = reply.status, reply.getheaders(), reply.read()
                # The server may have been killed.
                with contextlib.suppress(ConnectionError):
                    self.send_response_only(status)
                    for name, value in headers:
                        if name.lower() not in ("transfer-encoding", "connection"):
                            self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

            def log_message(self, *_: Any) -> None:
                pass

        ThreadingHTTPServer.request_queue_size = 128
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.server.serve_forever).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()
