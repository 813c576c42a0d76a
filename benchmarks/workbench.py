"""The workbench in Chromium: the time from a change to the redrawn page, beside one fresh fit.

Without a folder of data sets, "adult" is a simulated table of its size.
"""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from simulated import mixed
from suites import in_turn, print_table, run_parts

import icpath

# In the page, so that the driver's own delays do not count. It ends once the new model has been painted.
TIMED = """async (control) => {
  const [before, start] = [document.body.dataset.revision, performance.now()];
  const done = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (document.body.getAttribute("aria-busy") === "false") resolve(observer.disconnect());
  }).observe(document.body, { attributes: true }));
  if (control.tagName === "BUTTON") control.click();
  else control.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  await done;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return document.body.dataset.revision === before ? null : performance.now() - start;
}"""
WATCH_FRAMES = """() => {
  let last = performance.now();
  window.longestFrame = 0;
  const frame = (now) => {
    [window.longestFrame, last] = [Math.max(window.longestFrame, now - last), now];
    requestAnimationFrame(frame);
  };
  requestAnimationFrame(frame);
}"""


@contextlib.contextmanager
def opened(model, frame):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        model.save(Path(folder, "model.json"))
        frame.write_parquet(Path(folder, "rows.parquet"))
        line = [sys.executable, "-m", "icpath", "edit", "model.json", "rows.parquet", "-o", "out.json", "--no-browser"]
        with subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"),
                    args=["--disable-background-networking", "--disable-component-update"],
                )
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.set_default_timeout(300_000)
                page.goto(server.stdout.readline())
                yield page
            finally:
                server.terminate()


def at_rest(page):
    """Once the audit and the ranking are done too."""
    page.wait_for_function(
        """() => document.body.getAttribute("aria-busy") === "false" && !document.querySelector(".working")
        && !document.querySelector("#ranking")?.textContent.startsWith("ranking")"""
    )


def changes(page, frame, name):
    """Each control by which this feature is changed, made ready."""
    if (cut := page.locator(".chip input").first).count() and frame[name].dtype.is_numeric():
        cut.fill(f"{float(cut.input_value()) + 1:g}")
        yield cut
        page.get_by_role("textbox", name="New cut").fill(f"{frame[name].quantile(0.55):g}")
        yield page.get_by_role("button", name="Add cut")
    if (value := page.locator("#lines input:not([value='0'])").first).count():
        value.fill(f"{0.9 * float(value.input_value()):.3f}")
        yield value
    yield page.get_by_role("button", name="Merge").first
    yield page.get_by_role("button", name="Drop")


def measure(name, frame, features):
    def fit():
        return icpath.ICPRuleClassifier().fit(frame, frame.columns[-1]).model_

    model, redrawn, reviewed = fit(), [], []
    (fitting,) = in_turn([fit], 9 if frame.height < 10**5 else 3)
    with opened(model, frame) as page:
        at_rest(page)
        page.evaluate(WATCH_FRAMES)
        for feature in model.importances()["feature"][:features]:
            page.locator("#columns").get_by_title(feature, exact=True).click()
            at_rest(page)
            for control in changes(page, frame, feature):
                start = time.perf_counter()
                if (taken := control.evaluate(TIMED)) is None:  # refused
                    continue
                at_rest(page)
                redrawn.append(taken)
                reviewed.append(1000 * (time.perf_counter() - start))
                page.get_by_role("button", name="Undo").click()
                at_rest(page)
        longest = page.evaluate("window.longestFrame")
    times = {"fresh fit": 1000 * fitting, "twice that + 100": 2000 * fitting + 100}
    times |= {"median to redraw": np.median(redrawn), "slowest": max(redrawn), "median to audit": np.median(reviewed)}
    row = {"table": name, "rows": f"{frame.height:,}", "columns": frame.width - 1, "changes": len(redrawn)}
    print_table([row | {f"{key}, ms": f"{value:,.0f}" for key, value in (times | {"longest frame": longest}).items()}])


def adult(given):
    if given.data:
        measure("adult", icpath.read_table(Path(given.data, "adult.csv")), 8)
    else:
        measure("simulated", mixed(48_842, 6, 8), 8)


def long(_):
    measure("simulated", mixed(1_000_000, 14, 6), 1)


def wide(_):
    measure("simulated", mixed(20_000, 450, 50), 2)


if __name__ == "__main__":
    run_parts(__doc__, [adult, long, wide])
