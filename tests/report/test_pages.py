"""The real reports, in a real browser that may fetch nothing."""

import shutil
import subprocess
import sys

import pytest

from perfkit import __version__, render_report
from perfkit.report.notebooks import REPORT_NAMES, find_notebook

pytestmark = pytest.mark.xdist_group("report")
AWKWARD_NAMES = ("<script>document.title='ran'</script>", "$x^$", "=1+1")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return folder, render_report(out=folder)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if program is None:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def opened(browser, path, width=1200):
    page = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page()
    faults = []
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.goto(path.as_uri())
    assert faults == []
    return page


def test_the_index_states_each_finding_and_links_to_its_page(report):
    folder, pages = report
    index = (folder / "index.html").read_text("utf-8")
    assert pages["name"].tolist() == list(REPORT_NAMES)
    assert not pages["finding"].any()
    assert index.count('class="answer"') == len(REPORT_NAMES)
    for name, answer in zip(pages["name"], pages["answer"], strict=True):
        assert f'href="{name}.html"' in index
        assert any(basis in answer.lower() for basis in ("published", "measured", "modelled"))
        page = (folder / f"{name}.html").read_text("utf-8")
        assert f"perfkit {__version__}" in page
        assert all(f"{parameter} = " in page for parameter in find_notebook(name).defaults)
        assert "<img" in page
        assert "import perfkit" not in page


@pytest.mark.parametrize("name", ["index", *REPORT_NAMES])
def test_a_page_loads_offline_and_fits_a_phone(report, browser, name):
    page = opened(browser, report[0] / f"{name}.html", width=375)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("[...document.images].every(image => image.x + image.width <= 375)")


def test_a_regression_exits_1_and_its_names_stay_text(cli, write, tmp_path, browser):
    def side(name, ms):
        rows = (f"{label},{ms + run / 100}\n" for label in AWKWARD_NAMES for run in range(8))
        return write("name,ms\n" + "".join(rows), name)

    sides = ["-p", "base", side("base.csv", 1), "-p", "new", side("new.csv", 2)]
    assert cli("report", "regressions", "--out", tmp_path / "out", *sides).code == 1
    opened(browser, tmp_path / "out" / "index.html")
    page = opened(browser, tmp_path / "out" / "regressions.html")
    assert all(name in page.inner_text("main") for name in AWKWARD_NAMES)
    assert page.locator("script").count() == 0


def test_a_notebook_runs_under_plain_papermill(write, tmp_path):
    sizes = write("size\n7\n7\n4093\n")
    notebook, executed = find_notebook("dynamic-shapes").path, tmp_path / "executed.ipynb"
    command = [sys.executable, "-m", "papermill", notebook, executed, "-p", "sizes", sizes]
    subprocess.run(command, check=True, capture_output=True)
    assert any(size in executed.read_text("utf-8") for size in (">4093<", ">4,093<"))
