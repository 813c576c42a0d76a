import os
import queue
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import samples
import uvicorn
from tabs import Tab

import icpath
from icpath.cli.main import run
from icpath.workbench import server
from icpath.workbench.api import Api, Question, warnings_by_request


@pytest.fixture(scope="module")
def loans():
    """The example's rows, and a model that leaves the income out and is at its budget."""
    rows = icpath.read_table(samples.EXAMPLES / "loans.csv")
    options = {"special_values": {"months_since_arrears": [-1]}, "directions": {"debt_ratio": "increasing"}}
    model = icpath.ICPRuleClassifier(pos_label="bad", max_rules=9, **options).fit(rows.drop("income"), "outcome").model_
    card = icpath.scorecard(model, rows)
    return SimpleNamespace(card=card, path=samples.EXAMPLES / "loans.csv", rows=rows, model=model)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Run ``icpath edit`` in the test's folder, and give its address. A thread starts far sooner than a process."""
    addresses, announced, servers, runs, real_serve = queue.Queue(), [], [], [], server.serve

    class Stoppable(uvicorn.Server):
        def run(self, sockets):
            servers.append(self)
            addresses.put(announced.pop())
            super().run(sockets)

    def start(*arguments):
        runs.append(pool.submit(run, ["edit", *map(str, arguments), "--no-browser"]))
        runs[-1].add_done_callback(lambda done: (done.exception() or done.result()) and addresses.put(None))
        address = addresses.get()
        assert address, "It did not start."
        return address

    def stop():
        for each in servers:
            each.should_exit = True
        assert all(each.result() == 0 for each in runs)

    start.stop = stop
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(uvicorn, "Server", Stoppable)
    monkeypatch.setattr(server, "serve", lambda bench, listener, _: real_serve(bench, listener, announced.append))
    with ThreadPoolExecutor() as pool:
        yield start
        stop()


# On Windows one process can send Ctrl+C to another only through a console. So this one raises it when a file appears.
INTERRUPTIBLE = """
import os, signal, sys, threading, time
from icpath.cli.main import main

def watch(cue):
    while not os.path.exists(cue):
        time.sleep(0.05)
    signal.raise_signal(signal.SIGINT)

threading.Thread(target=watch, args=[sys.argv.pop(1)], daemon=True).start()
main()
"""


@pytest.fixture
def serve_apart(tmp_path, tmp_path_factory):
    """In a process of its own, which can be interrupted or killed."""
    started = []

    def start(*arguments):
        cue = tmp_path_factory.mktemp("cue") / "interrupt"
        program = ["-c", INTERRUPTIBLE, cue] if os.name == "nt" else ["-m", "icpath"]
        line = [sys.executable, *program, "edit", *map(str, arguments), "--no-browser"]
        process = subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        started.append(process)
        address = process.stdout.readline().strip()
        assert address, process.stderr.read()
        interrupt = cue.touch if os.name == "nt" else lambda: process.send_signal(signal.SIGINT)
        return SimpleNamespace(address=address, process=process, interrupt=interrupt)

    yield start
    for process in started:
        process.kill()
        assert "Traceback" not in process.communicate()[1]


@pytest.fixture(scope="module")
def context(browser):
    with browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce") as context:
        context.set_default_timeout(20_000)
        yield context


@pytest.fixture
def open_tab(context):
    """No tab may write to the console, open a dialog, or ask for anything that is not under its address."""
    trouble = []

    def opened(address):
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda each: trouble.append(str(each)))
        page.on("request", lambda each: each.url.startswith((address, "blob:")) or trouble.append(each.url))
        page.goto(address)
        (tab := Tab(page)).settle()
        return tab

    opened.trouble = trouble
    yield opened
    for page in context.pages:
        page.close()
    assert not trouble


class Page:
    """Asks as the page does, without HTTP."""

    def __init__(self, bench):
        self.api = Api(bench)
        self.state = self.api.answer("state", Question())["result"]

    def ask(self, action, **fields):
        return self.api.answer(action, Question(self.state["revision"], **fields))

    def __call__(self, action, **fields):
        answer = self.ask(action, **fields)
        assert "refusal" not in answer, answer
        if action in ("change", "go", "bring", "save", "reason"):
            self.state = answer["result"]
        return answer["result"]


@pytest.fixture
def edit(command, monkeypatch):
    """Run the command, with a function of a `Page` in the place of the server."""
    monkeypatch.setenv("ICPATH_TRACEBACK", "1")

    def visited(visit, *arguments):
        def serve(bench, *_):
            with warnings_by_request():
                visit(Page(bench))

        monkeypatch.setattr(server, "serve", serve)
        return command("edit", *arguments)

    return visited
