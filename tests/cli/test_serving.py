import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from http.cookiejar import CookieJar
from pathlib import Path

import nbformat
import psutil
import pytest
from voila.app import Voila

from banditlab.cli import main


@pytest.fixture
def launched(monkeypatch):
    """Voilà as the command configures it, and its notebook, in place of a server."""
    found = []

    def launch(arguments):
        (voila := Voila()).parse_command_line(arguments)
        found.extend([voila, nbformat.read(Path(arguments[0]), as_version=4)])

    monkeypatch.setattr(Voila, "launch_instance", launch)
    return found


def test_a_scenario_is_served_on_localhost(launched):
    assert main(["serve", "abrupt", "--replicates", "3", "--seed", "5", "--port=8890"]) == 0
    voila, page = launched
    assert (voila.ip, voila.port) == ("127.0.0.1", 8890)
    *setup, last = page.cells[-1].source.splitlines()
    exec("\n".join(setup), names := {})
    lab = eval(last, names)
    assert (lab.sim.replicates, lab.sim.seed, lab.sim.t) == (3, 5, 0)


def test_an_option_replaces_ours(launched):
    assert main(["serve", "abrupt", "--Voila.ip=localhost"]) == 0
    assert launched[0].ip == "localhost"


def test_bad_numbers_are_refused_before_serving(launched, capsys):
    assert main(["serve", "abrupt", "--replicates", "0"]) == 1
    assert "replicates" in capsys.readouterr().err and not launched


@pytest.mark.long
def test_only_the_token_starts_a_kernel_and_the_page_can_end_it():
    command = [sys.executable, "-m", "banditlab", "serve", "piecewise1", "--replicates=1"]
    command += ["--no-browser", "--port=18871"]
    cookies = CookieJar()
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(cookies)
    fetch = urllib.request.build_opener(*handlers).open
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            links = (re.match(r"(http://127\.0\.0\.1:\d+/)\S+", line) for line in server.stderr)
            link = next(filter(None, links))
            with fetch(link[1]) as reply:
                assert "/login" in reply.url
            with pytest.raises(urllib.error.HTTPError, match="403"):
                fetch(urllib.request.Request(link[0], headers={"Host": "other.example"}))
            assert not psutil.Process(server.pid).children()

            with fetch(link[0]) as reply:
                kernel = json.loads(re.search(rb'"kernelId": ("[\w-]+")', reply.read())[1])
            assert psutil.Process(server.pid).children()
            (xsrf,) = (cookie.value for cookie in cookies if cookie.name == "_xsrf")
            fetch(f"{link[1]}voila/api/shutdown/{kernel}", f"_xsrf={xsrf}".encode()).close()
            assert not psutil.Process(server.pid).children()
        finally:
            server.terminate()
