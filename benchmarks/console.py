"""What the console adds: dealing and recovering over its HTTP interface, beside the Python API on the same cluster."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import kofn

_CHUNK = 1 << 20


class _Page:
    """Makes the calls that the page makes, over one kept-alive connection."""

    def __init__(self, connection: HTTPConnection, root: str) -> None:
        self._connection, self._root = connection, root

    def call(self, path: str, name: str = "", stream: bytes = b"") -> dict[str, object]:
        line = json.dumps({"name": name}).encode() + b"\n"
        body = [line, stream] if len(stream) > _CHUNK else line + stream
        self._connection.request(
            "POST", f"{self._root}api/{path}", body, {"Content-Length": str(len(line) + len(stream))}
        )
        answer: dict[str, object] = json.load(self._connection.getresponse())
        assert "error" not in answer, answer
        return answer

    def recover(self, name: str) -> bytes:
        self._connection.request("GET", f"{self._root}secret/{self.call('recover', name)['ticket']}")
        return self._connection.getresponse().read()

    def reconnect(self) -> None:
        """The server drops a connection that idles while the API has its turn."""
        self._connection.close()
        self._connection.connect()


@contextmanager
def _console(*args: str) -> Iterator[_Page]:
    with subprocess.Popen(
        [sys.executable, "-m", "kofn", "console", *args], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout is not None
            url = urlsplit(next(line for line in server.stdout if line.startswith("http")).strip())
            with closing(HTTPConnection(url.netloc)) as connection:
                yield _Page(connection, url.path)
        finally:
            server.terminate()


def _rows(client: kofn.Client, page: _Page, size: int, rounds: int) -> Iterator[dict[str, object]]:
    secret = os.urandom(size)
    ways = {
        "API": (lambda name: client.deal(name, secret), client.recover),
        "console": (lambda name: page.call("deal", name, secret), page.recover),
    }
    times: dict[tuple[str, str], list[float]] = {(step, way): [] for step in ("deal", "recover") for way in ways}
    for turn in range(rounds + 1):  # The first warms up.
        for way in sorted(ways, reverse=turn % 2 == 1):
            (deal, recover), name = ways[way], f"{way} {size} {turn}"
            page.reconnect()
            started = time.perf_counter()
            deal(name)
            dealt = time.perf_counter()
            recovered = recover(name)
            times["recover", way].append(time.perf_counter() - dealt)
            times["deal", way].append(dealt - started)
            assert recovered == secret
            client.delete(name)
    for step in ("deal", "recover"):
        api, console = (1000 * statistics.median(times[step, way][1:]) for way in ways)
        yield {"step": step, "bytes": size, "API ms": api, "console ms": console, "console / API": console / api}


def _demo_start() -> dict[str, object]:
    started = time.perf_counter()
    with _console("--demo") as page:
        page.call("overview")
        usable = time.perf_counter() - started
        while isinstance(demo := page.call("session")["demo"], dict) and demo["dealing"]:
            time.sleep(0.1)
        assert isinstance(demo, dict) and not demo["failed"], demo
        return {"usable": usable, "all schemes dealt": time.perf_counter() - started}


def run(quick: bool) -> dict[str, object]:
    sizes = {32: 10, 32 << 20: 1} if quick else {32: 50, 1 << 20: 20, 256 << 20: 3}
    with (
        tempfile.TemporaryDirectory(prefix="kofn-bench-") as folder,
        kofn.LocalCluster.create(folder) as cluster,
        cluster.client() as client,
        _console("--profile", cluster.user()) as page,
    ):
        rows = [row for size, rounds in sizes.items() for row in _rows(client, page, size, rounds)]
    return {"3 of 5, medians": rows, "kofn console --demo, seconds": _demo_start()}
