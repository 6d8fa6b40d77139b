"""How soon the page is up, and how long the example takes there and from the command line.

python tests/benchmarks/gui.py [ROUNDS] [EFFORT]

Each round starts a new server and a new command. Chromium must be on PATH.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time

from playwright.sync_api import sync_playwright

HYBRIDOPT = sys.executable, "-m", "hybridopt"
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def on_the_page(page, effort):
    began = time.perf_counter()
    with subprocess.Popen([*HYBRIDOPT, "gui", "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[-1])
            up = time.perf_counter() - began
            page.click("[data-do=example]")
            page.click("#file a[href=optimize]")
            page.select_option("[name=effort]", effort)
            began = time.perf_counter()
            page.click("[data-do=start]")
            page.wait_for_selector("#finished", timeout=0)
            result = time.perf_counter() - began
            run = float(page.inner_text("#finished .soft").split()[-2])
            page.click("#finished a[href=results]")
            page.wait_for_selector("#figures")
            return up, run, result, time.perf_counter() - began
        finally:
            server.terminate()


def from_the_command(effort):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        words = [*HYBRIDOPT, "combine", "--effort", effort, "--json"]
        done = subprocess.run(words, cwd=folder, check=True, capture_output=True)
        return json.loads(done.stdout)["seconds"], time.perf_counter() - began


def main(rounds="3", effort="normal"):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
        page = browser.new_page(locale="en")
        for _ in range(int(rounds)):
            line = "page: up {:.2f} s, run {:.1f} s, Start to scores {:.1f} s, to figures {:.1f} s"
            print(line.format(*on_the_page(page, effort)), flush=True)
            page.goto("about:blank")
            print("command: run {:.1f} s, in all {:.1f} s".format(*from_the_command(effort)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
