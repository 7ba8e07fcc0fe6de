"""The manual's pages, and a terminal in which to follow them."""

import os
import re
import subprocess
import sys
from pathlib import Path

from served import address_in
from services import wait_for

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
ENDLESS = re.compile(r"&$|tickwise (watch|serve)|--serve|pace=|curl -N|tw\.subscribe")
FEED = re.compile(r"(alpaca|binance|coinbase):")


def blocks_of(page):
    """The language and text of each example."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


class Terminal:
    """Runs lines one by one, keeps their variables, and leaves the endless ones running.

    ``stand_ins`` maps what the manual writes, such as a host, to what there is here.
    """

    def __init__(self, folder, variables, stand_ins):
        self.folder, self.stand_ins, self.running = folder, stand_ins, []
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = variables | {"PATH": path, "PYTHONUNBUFFERED": "1", "no_proxy": "*"}

    def type(self, line):
        for written, local in self.stand_ins.items():
            line = line.replace(written, local)
        assert not FEED.search(line), f"A test must not reach an exchange: {line}"
        if ENDLESS.search(line):
            self._start(line.removesuffix("&"))
        else:
            self._run(line)

    def close(self):
        for process, _ in self.running:
            process.kill()
            process.wait()
        for _, log in self.running:
            assert "Traceback" not in log.read_text()

    def _bash(self, launch, script, **options):
        return launch(["bash", "-c", script], cwd=self.folder, env=self.variables, **options)

    def _run(self, line):
        script = f"{line} && env -0 >variables"
        done = self._bash(subprocess.run, script, capture_output=True, text=True, timeout=150)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        assert not done.stdout.startswith('{"error"'), f"{line}\n{done.stdout}"
        variables = (self.folder / "variables").read_text().split("\0")[:-1]
        self.variables = dict(each.split("=", 1) for each in variables)

    def _start(self, line):
        output, log = (self.folder / f"{len(self.running)}.{kind}" for kind in ("out", "log"))
        with output.open("w") as stdout, log.open("w") as stderr:
            process = self._bash(subprocess.Popen, f"exec {line}", stdout=stdout, stderr=stderr)
        self.running.append((process, log))
        is_role = re.match("tickwise (learner|pricer|streamer|serve)", line)

        def has_begun():
            ended_badly = process.poll()
            assert not ended_badly, f"{line}\n{log.read_text()}"
            return "http://" in log.read_text() if is_role else output.stat().st_size

        wait_for(has_begun)
        if "--serve" in line:
            self.stand_ins["http://127.0.0.1:8000"] = address_in(log.read_text)
