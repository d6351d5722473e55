"""Drives a report's page in headless Chromium, as a reader would."""

import contextlib
import json
import re
import shutil

from conftest import lacks

UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


@contextlib.contextmanager
def start_chromium():
    driver_path = shutil.which("chromedriver") or lacks("Chromium and its driver")
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError:
        lacks("Selenium")
    options = webdriver.ChromeOptions()
    for argument in (
        "--headless=new",
        "--no-sandbox",  # It cannot be had as root.
        "--disable-dev-shm-usage",
        "--disable-gpu",
        "--disable-smooth-scrolling",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1280,900",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(driver_path), options=options) as driver:
        driver.set_script_timeout(120)
        driver.get("about:blank")
        yield driver


def seconds_in(text):
    """The first time in a text such as "120 ms matched"."""
    match = re.search(r"([-+]?[\d.,]+) ([mµn]?s)\b", text)
    return float(match[1].replace(",", "")) * UNITS[match[2]] if match else 0


class Page:
    def __init__(self, driver, path, fragment=""):
        self.driver = driver
        self.url = path.as_uri()
        driver.get("about:blank")  # Or else a new fragment would not load the file again.
        driver.get_log("performance")
        driver.get(self.url + (fragment and f"#{fragment}"))
        self._wait_until_open()

    def _wait_until_open(self):
        self.driver.execute_async_script(
            """const note = () => document.getElementById("loading")?.innerText ?? "";
               const look = () => /^Opening/.test(note()) ? setTimeout(look) : arguments[0]();
               look();"""
        )

    def reload(self):
        self.driver.refresh()
        self._wait_until_open()

    def go(self, entries):
        """Through the history: back if negative."""
        self.driver.execute_async_script(
            """const [entries, done] = arguments;
               addEventListener("popstate", () => done(), {once: true});
               history.go(entries);""",
            entries,
        )

    @property
    def fragment(self):
        return self.driver.current_url.partition("#")[2]

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).get_attribute("textContent")

    def click(self, selector, text=""):
        """The first that holds the text."""
        element = self.script(
            """const [selector, text] = arguments;
               const found = [...document.querySelectorAll(selector)]
                 .find((e) => e.textContent.includes(text));
               found.scrollIntoView({block: "center"});
               return found;""",
            selector,
            text,
        )
        element.click()

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def press(self, *keys):
        """Characters, or the names of Selenium's keys."""
        from selenium.webdriver import Keys

        self.actions().send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def search(self, pattern):
        self.click("#search")
        self.script("document.getElementById('search').select()")
        self.press("BACKSPACE", *pattern)

    def enter(self, selector, text):
        self.click(selector)
        self.script("document.querySelector(arguments[0]).select()", selector)
        self.press(*text, "ENTER")

    def _move(self, actions, selector, share, y):
        box = self.script(
            """const element = document.querySelector(arguments[0]);
               element.scrollIntoView({block: "center"});
               return element.getBoundingClientRect().toJSON();""",
            selector,
        )
        actions.w3c_actions.pointer_action.move_to_location(
            box["x"] + share * box["width"], box["y"] + y
        )
        actions.w3c_actions.key_action.pause()
        return actions

    def point_at(self, selector, share, y):
        """A share of the way across, and pixels down."""
        return self._move(self.actions(), selector, share, y)

    def drag(self, selector, from_share, to_share):
        held = self.point_at(selector, from_share, 30).click_and_hold()
        self._move(held, selector, to_share, 30).release().perform()

    @property
    def total_s(self):
        return seconds_in(self.text("#total"))

    def table(self, title):
        """Each row's name and cells, in order."""
        self.click("#tabs button", title)
        if self.find("#more-rows").is_displayed():
            self.click("#more-rows")
        return self.rows()

    def rows(self):
        rows = self.script(
            """return [...document.querySelectorAll("#table tbody tr")].map((row) => [
                 row.lastChild.title.split("\\n")[0],
                 [...row.cells].map((cell) => cell.textContent)]);"""
        )
        first_of_each = {}
        for name, cells in rows:
            first_of_each.setdefault(name, cells)
        return first_of_each

    def colour_at(self, share, y):
        return self.script(
            """const [share, y] = arguments, canvas = document.getElementById("flame");
               const pixel = new OffscreenCanvas(1, 1).getContext("2d");
               pixel.drawImage(canvas, -Math.floor(share * canvas.width), -y);
               return [...pixel.getImageData(0, 0, 1, 1).data];""",
            share,
            y,
        )[:3]

    def assert_quiet(self):
        """No console message, and no request but for the file itself."""
        messages = self.driver.get_log("browser")
        assert messages == [], messages
        events = [
            json.loads(each["message"])["message"] for each in self.driver.get_log("performance")
        ]
        urls = {
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        }
        assert urls - {"data:,"} == {self.url}
