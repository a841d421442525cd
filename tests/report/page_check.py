"""Uses the HTML report as a reader would. tools/check-page runs this."""

import shutil
import statistics
import subprocess
import time
import unittest
from pathlib import Path
from typing import Literal

import made_up
from playwright.sync_api import Page, expect, sync_playwright

BUILD = Path(__file__).resolve().parents[2] / "build"
FOLDER = BUILD / "page"
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def report(name: str, *arguments: str) -> Path:
    page = FOLDER / f"{name}.html"
    command = [str(BUILD / "bin" / "assay"), *arguments, "--html", str(page)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return page


def gated(size: int) -> made_up.Json:
    """A run against a baseline, in which one test in ten is broken and one in ten slower."""
    run = made_up.run(size) | {"baseline": made_up.run(size)}
    for number, test in enumerate(run["results"]):
        ratio = 1.3 if number % 10 == 4 else 1
        against = {"method": "PAIRED", "threshold_percent": 5, "pair_ratios": [ratio] * 8}
        timing = test["timing"]
        timing.update(ratio=ratio, ratio_low=ratio - 0.02, ratio_high=ratio + 0.02, against=against)
        if ratio > 1:
            timing.update(verdict="REGRESSION", cause="SLOWER")
            test.update(verdict="REGRESSION", cause="SLOWER", fails_run=True)
        if number % 10 == 7:
            made_up.break_test(test)
    return run


class PageTest(unittest.TestCase):
    def setUp(self) -> None:
        FOLDER.mkdir(exist_ok=True)
        playwright = sync_playwright().start()
        self.addCleanup(playwright.stop)
        self.browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        self.faults: list[str] = []

    def tearDown(self) -> None:
        self.assertEqual(self.faults, [])

    def open(self, file: Path, scheme: Literal["light", "dark"] = "light") -> Page:
        """An error, a dialog, or a request for anything but the file is a fault."""
        page = self.browser.new_page(
            offline=True, color_scheme=scheme, viewport={"width": 1280, "height": 720}
        )
        own = file.as_uri()
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        page.on(
            "request", lambda it: None if it.url.startswith(own) else self.faults.append(it.url)
        )
        page.goto(own)
        return page

    def test_a_failure_opens_on_its_heat_map_in_light_and_dark(self) -> None:
        plugin = str(BUILD / "tests" / "plugins" / "patterns.so")
        file = report("run", "--accuracy", "--plugin", plugin, "-k", "mul/*/f32/*")
        colours = []
        schemes: list[Literal["light", "dark"]] = ["light", "dark"]
        for scheme in schemes:
            page = self.open(file, scheme)
            expect(page.locator("h1")).to_contain_text("FAIL")
            expect(page.locator(".heat")).to_be_visible()
            colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            page.screenshot(path=FOLDER / f"run-{scheme}.png")
        self.assertNotEqual(*colours)

        file = report(
            "tail", "--accuracy", "--plugin", plugin, "-k", "*/tail/*", "--shape", "32x64"
        )
        page = self.open(file)
        expect(page.locator(".heat [data-level='9']")).to_have_count(3 * 32)
        expect(page.locator(".heat title").last).to_have_text("row 31, column 63: NaN, ∞")

    def test_filters_keys_and_addresses(self) -> None:
        page = self.open(report("gate", "report", made_up.write(FOLDER / "gate.json", gated(2000))))
        shown = page.locator("#shown")
        page.get_by_role("button", name="slower 200").click()
        expect(shown).to_have_text("200 of 2,000")
        page.fill("#search", "op1/*/7x768")
        expect(shown).to_have_text("1 of 2,000")
        page.fill("#search", "no such test")
        expect(page.locator("#board")).to_have_text("No test matches.")
        page.fill("#search", "")
        page.get_by_role("button", name="slower 200").click()

        page.get_by_title("op0/k3/f32/1x768").click()
        page.keyboard.press("ArrowRight")
        page.keyboard.press("ArrowDown")
        page.reload()
        expect(page.locator("h2")).to_have_text("op0/k4/f32/2x768")
        expect(page.locator("#detail")).to_contain_text("1.300× (1.280 to 1.320)")
        expect(page.locator(".samples .dot")).to_have_count(60)
        page.get_by_role("button", name="Ratios").click()
        expect(page.locator("#sheet .cell").first).to_have_text("1.300× (1.28 to 1.32)")
        expect(page.locator("#sheet .interval").first).to_be_attached()
        page.screenshot(path=FOLDER / "ratios.png")

    def test_kinds_of_hardware_stand_side_by_side(self) -> None:
        other = made_up.run(100, "Acme 2")
        made_up.break_test(other["results"][0])
        first = made_up.write(FOLDER / "a.json", made_up.run(100))
        page = self.open(report("two", "report", first, made_up.write(FOLDER / "b.json", other)))
        columns = page.locator("#sheet .column")
        self.assertEqual(columns.all_text_contents()[:3], ["k0Acme 1", "k0Acme 2", "k1Acme 1"])
        rows = page.locator("#detail tr", has_text="Acme")
        expect(rows).to_have_text(["Acme 1PASS1.00 µs0.2", "Acme 2FAIL MISMATCH0.2"])
        page.screenshot(path=FOLDER / "hardware.png")

    def test_text_stays_text(self) -> None:
        text = "</script><img src=x onerror=alert(1)><!--\"'&amp;\\ {{script}} ${alert(2)}"
        run = made_up.run(1, text) | {"notes": [text], "started": text}
        test = run["results"][0]
        made_up.break_test(test)
        for field in ["id", "op", "kernel", "case_name", "message", "repro", "config", "output"]:
            test[field] = text
        test.update(notes=[text], loose_traits=[text], counters={text: 1, "__proto__": 2})
        test["accuracy"]["outputs"][0].update(name=text, error="NaN")
        test["accuracy"]["outputs"][0]["error_map"]["lines"] = [text]
        page = self.open(report("text", "report", made_up.write(FOLDER / "text.json", run)))
        page.locator(".cell").click()
        expect(page.locator("h2")).to_have_text(text)
        expect(page.locator("#repro")).to_have_text(text)
        expect(page.locator("img")).to_have_count(0)
        expect(page.locator("script")).to_have_count(2)

    def test_twenty_thousand_tests(self) -> None:
        """The times are printed, and not judged."""
        file = report("large", "report", made_up.write(FOLDER / "large.json", gated(20000)))
        page = self.open(file)
        expect(page.locator("#shown")).to_have_text("20,000 of 20,000")
        loaded = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd")

        def milliseconds(script: str) -> float:
            start = time.perf_counter()
            page.evaluate(f"() => {{ {script}; return {NEXT_FRAME}; }}")
            return 1000 * (time.perf_counter() - start)

        typing = "search.value = '{}'; search.dispatchEvent(new Event('input'))"
        filters = [milliseconds(typing.format(word)) for word in ["o", "op1", "k4", "*x768", ""]]
        jumps = [milliseconds(f"board.scrollTop = {5000 * i}") for i in range(1, 14)]
        expect(page.get_by_title("op19/k0/f32/100x768")).to_be_in_viewport()
        self.assertLess(page.locator("#board *").count(), 1000)
        print(
            f"\n20,000 tests, {file.stat().st_size / 1e6:.1f} MB: opens in {loaded:.0f} ms, "
            f"filters in {statistics.median(filters):.0f} ms, "
            f"scrolls in {statistics.median(jumps):.0f} ms"
        )
