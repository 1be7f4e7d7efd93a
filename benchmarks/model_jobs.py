"""How close 16 jobs come to the ideal throughput, against a loopback server with 200 ms latency.

Runs `blindpane review` as a user would, with the real SDK and every event synced to disk. The
server's clock runs from the first request to the command's exit.
"""

import asyncio
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from blindpane.core.base.files import to_toml

JOBS = 16
LATENCY = 0.2
CASES = 480
TARGET = 0.8


def _reply(request: dict) -> bytes:
    """A valid answer, in a body that suits both APIs."""
    alias = json.loads(request["messages"][-1]["content"].splitlines()[1])["case"]
    said = {"finding": "verified", "cites": ["E1"], "note": "It is shown.", "says": "asserts"}
    items = [{"claim": claim} | said for claim in ("state", "action")]
    text = json.dumps({"case": alias, "findings": items, "comparisons": items})
    body = json.dumps(
        {
            "choices": [{"message": {"content": text}, "finish_reason": "stop"}],
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
        }
    )
    head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


async def _review(study: Path, provider: str) -> dict[str, float]:
    arrivals = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                length = int(head.partition(b"content-length:")[2].split()[0])
                request = json.loads(await reader.readexactly(length))
                arrivals.append(time.monotonic())
                await asyncio.sleep(LATENCY)
                writer.write(_reply(request))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        started = time.monotonic()
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "blindpane", "review", study, "--as", provider, "--plain"),
            *("--model", f"{provider}:scripted", "--base-url", url, "--jobs", str(JOBS)),
            stderr=asyncio.subprocess.PIPE,
        )
        _, said = await process.communicate()
        ended = time.monotonic()
    if process.returncode or len(arrivals) != 2 * CASES:
        raise RuntimeError(said.decode()[-1000:])
    ideal = len(arrivals) * LATENCY / JOBS
    return {
        f"{provider}_requests_per_second": len(arrivals) / (ended - arrivals[0]),
        f"{provider}_share_of_ideal": ideal / (ended - arrivals[0]),
        f"{provider}_start_seconds": arrivals[0] - started,
    }


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder)
        (study / "cases").mkdir()
        for number in range(CASES):
            evidence = [
                {"id": f"E{n}", "kind": "tool_response", "text": "one line of a log\n" * 20}
                for n in range(1, 9)
            ]
            case = {"task": f"Task {number}.", "evidence": evidence, "report": {"text": "Done."}}
            (study / "cases" / f"{number}.toml").write_text(to_toml(case), encoding="utf-8")
        return asyncio.run(_review(study, "openai")) | asyncio.run(_review(study, "anthropic"))


if __name__ == "__main__":
    figures = measure()
    for name, value in figures.items():
        print(f"{name:32}{value:8.2f}")
    sys.exit(any(v < TARGET for name, v in figures.items() if name.endswith("share_of_ideal")))
