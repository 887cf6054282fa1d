"""The page in headless Chromium. After every test, its console must be clean and it must have asked for nothing."""

import json
import shutil

import pytest
from conftest import unavailable
from made_up import Side, audited
from reports import AWKWARD, CRIPPLED, sides_named, write_cases
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from fairstep.report.formats import duration, figure
from fairstep.report.outputs.html import render_html
from fairstep.stats.intervals import Estimate
from fairstep.suite import values

pytestmark = pytest.mark.long

FLAGS = ("--headless", "--no-sandbox", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        unavailable("Debian's chromium and chromium-driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*FLAGS, "--disable-dev-shm-usage", f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # Given a driver, Selenium never starts its manager, which is the part that downloads and reports.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Step times whose texts would sort wrongly, an unfair arm, and names of every kind."""
    folder = tmp_path_factory.mktemp("runs")
    cases = [
        ("first", {}, [Side("b10", 900), Side("b9", 12_000), Side("a", 1_500), Side("unfair", 95, probe=CRIPPLED)]),
        ("second", {}, sides_named(AWKWARD)),
    ]
    write_cases(folder, cases, prices_per_hour={"laptop": 0.4})
    (folder / "report.html").write_text(render_html(audited(folder), folder), encoding="utf-8")
    return folder


@pytest.fixture
def page(browser, runs):
    resize(browser, 1200)
    browser.get("about:blank")
    browser.get_log("browser"), browser.get_log("performance")
    address = (runs / "report.html").as_uri()
    browser.get(address)
    yield browser
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in asked if not url.startswith("data:")} == {address}


def resize(browser, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)


def table(page, label):
    return page.find_element(By.CSS_SELECTOR, f'[aria-label="{label}"] table')


def button(of, heading):
    return of.find_element(By.XPATH, f'.//th/button[normalize-space() = "{heading}"]')


def column(of, index):
    """With the group rows, each of which starts with a #."""
    script = """return [...arguments[0].querySelectorAll("tbody tr")].map((row) => row.classList.contains("group")
        ? "#" + row.innerText.trim().split(/\\s/)[0]
        : row.cells[arguments[1]].innerText.trim().replace("\\xa0", " "))"""
    return of.parent.execute_script(script, of, index)


def enter(page, field, text):
    box = page.find_element(By.ID, field)
    box.send_keys(Keys.CONTROL, "a")
    box.send_keys(Keys.DELETE, text)


def test_a_column_sorts_by_value_and_rows_stay_under_their_group(page):
    steps = table(page, "Step times")
    before = column(steps, 0)
    button(steps, "Mean step").click()
    rising = column(steps, 0)
    assert rising[:2] == ["#second", "=1+1"]
    assert rising[-5:] == ["#first", "unfair\nfailed a check", "b10", "a", "b9"]
    assert " s\n" in column(steps, 3)[-1]
    button(steps, "Mean step").click()
    assert column(steps, 0)[:5] == ["#first", "b9", "a", "b10", "unfair\nfailed a check"]
    button(steps, "Mean step").click()
    assert column(steps, 0) == before


def test_the_keyboard_sorts_too_and_names_go_in_their_natural_order(page):
    steps = table(page, "Step times")
    page.execute_script("arguments[0].focus()", steps.find_element(By.XPATH, ".."))
    heading, orders = steps.find_element(By.TAG_NAME, "th"), []
    for keys in (Keys.TAB + Keys.ENTER, Keys.SPACE):
        ActionChains(page).send_keys(keys).perform()
        names = column(steps, 0)
        orders.append((heading.get_attribute("aria-sort"), names[names.index("#first") + 1 :][:3]))
    assert orders == [("ascending", ["a", "b9", "b10"]), ("descending", ["unfair\nfailed a check", "b10", "b9"])]


def test_an_unfair_comparison_sorts_last_either_way(page):
    ratios = table(page, "Ratios")
    for _ in range(2):
        button(ratios, "Candidate against baseline").click()
        cells = column(ratios, 4)
        assert cells[cells.index("#first") + 3] == "–"
        assert column(ratios, 6)[cells.index("#first") + 3].startswith("unfair")


@pytest.mark.parametrize(("items", "price"), [("3e9", "3.67"), ("3B", "$0.5"), ("3,029,577,143", "12,50 €"), ("", "")])
def test_a_typed_projection_is_that_of_the_command(page, runs, fairstep, items, price):
    enter(page, "items", items)
    enter(page, "price", price)
    flags = ["--items", items, "--price", price] if items else []
    rows = json.loads(fairstep("project", runs, *flags, "--json")[1])["projections"]
    assert len(rows) == (12 if items else 8)
    shown = table(page, "Your projection")
    for index, key, rounded in ((1, "seconds", duration), (2, "cost", figure)):
        figures = [rounded(Estimate(**row[key])) for row in rows]
        assert [cell for cell in column(shown, index) if "\n" in cell] == [f"{f.value}\n{f.interval}" for f in figures]


def test_what_cannot_be_read_gets_a_message_and_no_figure(page):
    shown = table(page, "Your projection")
    enter(page, "items", "3B")
    enter(page, "price", "cheap")
    assert page.find_element(By.ID, "items-said").text == "Read as 3,000,000,000."
    assert "not a price" in page.find_element(By.ID, "price-said").text
    assert set(column(shown, 2)) == {"#first", "#second", "–"}
    enter(page, "items", "<img src=x>")
    assert page.find_element(By.ID, "items").get_attribute("aria-invalid") == "true"
    assert set(column(shown, 1)) == {"#first", "#second", "–"}


def test_the_page_reads_and_rounds_numbers_as_python_does(page):
    def read(parse, text):
        try:
            return parse(text)
        except ValueError:
            return None

    typed = ["3e9", "3b", " 3 B ", "1.5k", "2.5 million", "3,029,577,143", "3 029 577", "3.029.577", "3_000", "1'000"]
    typed += [
        "3,02",
        "1,000.5",
        "1.000",
        "1.5",
        "0",
        "-4",
        "1e999",
        "nan",
        "3 constructor",
        "$3.67/h",
        "3,67 €",
        ".5",
        "1.",
    ]
    for name, parse in (("readCount", values.count), ("readPrice", values.price)):
        script = f"return arguments[0].map({name}).map((number) => (Number.isNaN(number) ? null : number))"
        assert page.execute_script(script, typed) == [read(parse, text) for text in typed]
    ends = [(1.37**power, spread) for power in range(-30, 70) for spread in (1, 1.0007, 1.03, 1.9, 70, None)]
    estimates = [Estimate(x, x / spread, x * spread) if spread else Estimate(x) for x, spread in ends]
    shown = page.execute_script("return arguments[0].map(duration)", [[e.value, e.low, e.high] for e in estimates])
    assert shown == [[f.value, f.interval or "no interval"] for f in map(duration, estimates)]


@pytest.mark.parametrize("width", [375, 1200])
def test_nothing_overruns_the_screen_or_its_cell(page, width):
    resize(page, width)
    enter(page, "items", "3B")
    page.execute_script('document.querySelectorAll("details").forEach((part) => (part.open = true))')
    assert page.execute_script("return innerWidth") == width
    assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth") is True
    scrollable = '.scroll:not([aria-label="The answer"])' if width < 500 else "nothing"
    overrun = """return [...document.querySelectorAll("td, th, pre, p, li, h1, h4, .scroll")]
        .filter((part) => !part.matches(arguments[0]) && part.scrollWidth > part.clientWidth + 1)
        .map((part) => part.tagName + part.textContent.trim().slice(0, 60))"""
    assert page.execute_script(overrun, scrollable) == []
    assert page.execute_script("return [...document.images].every((image) => image.naturalWidth > 0)")


def test_names_stay_text_and_no_other_script_can_run(page):
    assert all(name in page.find_element(By.ID, "setup").text for name in AWKWARD[-3:])
    inject = """const script = document.createElement("script"); script.textContent = "window.ran = true";
        document.body.append(script); return window.ran"""
    assert page.execute_script(inject) is None
    (refusal,) = page.get_log("browser")
    assert "Content Security Policy" in refusal["message"]
