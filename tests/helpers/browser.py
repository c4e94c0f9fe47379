"""Real JupyterLab under headless Chromium, for the tests of widgets."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import nbformat
import pytest

from bbias_helpers import cli

PATIENCE = 300  # seconds; only a failing test waits this long
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LAB = [
    *("--no-browser", "--ip=127.0.0.1", "--port-retries=0", "--allow-root", "--expose-app-in-browser"),
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.news_url=None",
]
SETTINGS = {"apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False}}
KERNEL_IS_READY = """() => {
    const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
    return kernel?.connectionStatus === "connected" && kernel.status === "idle";
}"""
OPEN = "path => jupyterapp.commands.execute('docmanager:open', {path}).then(() => null)"
CLOSE_ALL = """async () => {
    await jupyterapp.serviceManager.sessions.shutdownAll();
    for (const widget of [...jupyterapp.shell.widgets("main")]) widget.dispose();
}"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, log, environment):
    """Run a server until the block ends, and give its address once it listens."""
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=os.environ | environment, stdout=output, stderr=subprocess.STDOUT, cwd=log.parent
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while True:
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        try:
            server.wait(60)
        except subprocess.TimeoutExpired:
            server.kill()


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright  # not needed to collect the other tests

    found = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    program = os.environ.get("BBIAS_CHROMIUM") or next(filter(None, found), None)
    assert program, "Install Chromium, or set BBIAS_CHROMIUM to its path."
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        # Chromium can look up no name, so it reaches nothing but the address of the test's own server.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        with playwright.chromium.launch(executable_path=program, args=[*QUIET, offline]) as browser:
            yield browser


def new_page(browser, width, height):
    context = browser.new_context(viewport={"width": width, "height": height})
    context.set_default_timeout(PATIENCE * 1000)
    # Label Studio's server would fetch these tips from the internet.
    context.route(lambda url: "heidi-tips" in urlsplit(url).path, lambda route: route.abort())
    return context.new_page()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A copy of the workbook, as `bbias init` makes it."""
    cli.init(folder := tmp_path_factory.mktemp("lab"))
    return folder


@pytest.fixture(scope="module")
def page(home):
    """JupyterLab on that copy."""
    port, token = free_port(), secrets.token_hex()
    for plugin, settings in SETTINGS.items():
        (file := home / f"settings/@jupyterlab/{plugin}.jupyterlab-settings").parent.mkdir(parents=True)
        file.write_text(json.dumps(settings))
    folders = ["JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME", "JUPYTERLAB_WORKSPACES"]
    environment = {f"{name}_DIR": str(home / name) for name in folders} | {
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "IPYTHONDIR": str(home / "ipython"),
        "JUPYTER_TOKEN": token,
    }
    command = [sys.executable, "-m", "jupyterlab", *LAB, f"--port={port}"]
    with serving(command, port, home / "lab.log", environment) as address, chromium() as browser:
        page = new_page(browser, 1200, 1000)
        page.goto(f"{address}/lab?token={token}")
        page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        yield page


@pytest.fixture
def lab(home, page):
    """Opens a notebook, runs all its cells, and gives it. With parameters, it is a copy that sets them."""
    from playwright.sync_api import expect

    def run_all(number, *, to_the_end=True, **parameters):
        (path,) = (home / "notebooks").glob(f"{number}_*.ipynb")
        if parameters:
            edited = nbformat.read(path, 4)
            (cell,) = [cell for cell in edited.cells if "parameters" in cell.metadata.get("tags", [])]
            cell.source += "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
            nbformat.write(edited, path := path.with_name(f"{secrets.token_hex(4)}.ipynb"))
        page.evaluate(OPEN, f"notebooks/{path.name}")
        page.wait_for_function(KERNEL_IS_READY, polling=200)
        running = "jupyterapp.commands.execute('notebook:run-all-cells')"
        page.evaluate(f"{running}.then(() => null)" if to_the_end else f"void {running}")
        notebook = page.locator("#" + page.evaluate("jupyterapp.shell.currentWidget.id"))
        if to_the_end:
            expect(notebook.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
        return notebook

    yield run_all
    page.evaluate(CLOSE_ALL)
    (home / "notebooks" / "my_data.yml").unlink(missing_ok=True)


def errors(notebook):
    return notebook.locator('[data-mime-type="application/vnd.jupyter.stderr"]')
