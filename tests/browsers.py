"""Chromium and Firefox behind one small interface.

Playwright can't drive a stock Firefox ESR, so Selenium does, with geckodriver.
"""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

SIZE = {"width": 1280, "height": 720}
QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    # As users have it, so that each file has its own storage.
    "security.fileuri.strict_origin_policy": True,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.folderList": 2,
}


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on PATH")


@contextmanager
def chromium(downloads):
    """Gives a maker of tabs."""
    path = program("chromium", "chromium-browser")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET_CHROMIUM)
        yield lambda: ChromiumTab(browser.new_context(offline=True, viewport=SIZE), downloads)


@contextmanager
def firefox(downloads):
    path, driver = program("firefox-esr", "firefox"), program("geckodriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.FirefoxOptions()
    # Debian's is a link.
    options.binary_location, options.enable_bidi = str(Path(path).resolve()), True
    options.add_argument("-headless")
    options.preferences.update(QUIET_FIREFOX | {"browser.download.dir": str(downloads)})
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        faults = []
        browser.script.add_javascript_error_handler(lambda error: faults.append(error.text))
        browser.browsing_context.set_viewport(browser.current_window_handle, SIZE)
        yield lambda: FirefoxTab(browser, downloads, faults)


class Tab:
    """A report that is open in a browser. `faults` are its errors, and its requests for other files."""

    def ask(self, expression):
        """The value of some JavaScript, once the page has been drawn."""
        return self.evaluate(f"ready.then(async app => (await app.viewer.draw(), {expression}))")

    def wait(self, condition):
        self.ask(
            f"new Promise((done, fail) => {{ setTimeout(fail, 25000, new Error({json.dumps(condition)}));"
            f"const look = () => ({condition}) ? done() : setTimeout(look, 20); look(); }})"
        )

    def each(self, selector, value="innerText"):
        return self.ask(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.{value})")

    def text(self, selector):
        return self.each(selector)[0]

    def boxes(self, selector):
        return self.each(selector, "getBoundingClientRect().toJSON()")

    def seek(self, time):
        self.ask(f"byId('scrubber').value = {time}, byId('scrubber').dispatchEvent(new Event('input'))")

    def place(self, y, x):
        """Where a pixel of the video is in the window."""
        (centre_x, centre_y), scale = self.ask("[app.viewer.centre, app.viewer.scale]")
        [box] = self.boxes("#marks")
        return (
            box["x"] + box["width"] / 2 + (x - centre_x) * scale,
            box["y"] + box["height"] / 2 + (y - centre_y) * scale,
        )

    def choose(self, y, x):
        self.click_at(*self.place(y, x))

    def pixel(self, canvas, y, x):
        (left, top), [box] = self.place(y, x), self.boxes("#marks")
        at = f"{left - box['x']}, {top - box['y']}"
        return self.ask(f"[...byId('{canvas}').getContext('2d').getImageData({at}, 1, 1).data]")

    def warns_on_leaving(self):
        return self.ask("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")


class ChromiumTab(Tab):
    def __init__(self, context, downloads):
        self.context, self.downloads, self.faults, self.page = context, downloads, [], None

    def open(self, path):
        if self.page:
            self.page.close()
        self.page, own = self.context.new_page(), ("data:", "blob:", path.as_uri())
        self.page.on("pageerror", self.faults.append)
        self.page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        self.page.on(
            "request", lambda request: request.url.startswith(own) or self.faults.append(request.url)
        )
        self.page.goto(path.as_uri())

    def close(self):
        self.context.close()

    def evaluate(self, expression):
        return self.page.evaluate(expression)

    def click(self, selector):
        self.page.click(selector)

    def click_at(self, x, y):
        self.page.mouse.click(x, y)

    def scroll_at(self, x, y, distance):
        self.page.mouse.move(x, y)
        self.page.mouse.wheel(0, distance)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def download(self, selector):
        with self.page.expect_download() as download:
            self.click(selector)
        download.value.save_as(path := self.downloads / download.value.suggested_filename)
        return path

    def upload(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.click("#open")
        chooser.value.set_files(path)


class FirefoxTab(Tab):
    def __init__(self, browser, downloads, faults):
        from selenium.webdriver import ActionChains, Keys

        self.browser, self.downloads, self.faults = browser, downloads, faults
        self.actions, self.keys = lambda: ActionChains(browser, duration=0), Keys
        faults.clear()

    def open(self, path):
        self.browser.get(path.as_uri())

    def close(self):
        self.browser.get("about:blank")

    def evaluate(self, expression):
        # In the page's own scope, which WebDriver's classic scripts don't share.
        text = f"Promise.resolve({expression}).then(value => JSON.stringify(value ?? null))"
        target = {"context": self.browser.current_window_handle}
        answer = self.browser.script.evaluate(expression=text, target=target, await_promise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def click_at(self, x, y):
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y)).click()
        actions.perform()

    def scroll_at(self, x, y, distance):
        actions = self.actions()
        actions.w3c_actions.wheel_action.scroll(round(x), round(y), 0, distance)
        actions.perform()

    def press(self, *keys):
        for key in keys:
            *held, last = (getattr(self.keys, n.removeprefix("Arrow").upper(), n) for n in key.split("+"))
            actions = self.actions()
            for each in held:
                actions.key_down(each)
            actions.send_keys(last)
            for each in held:
                actions.key_up(each)
            actions.perform()

    def download(self, selector):
        from selenium.webdriver.support.wait import WebDriverWait

        for old in self.downloads.iterdir():
            old.unlink()
        self.click(selector)

        def whole(_):
            files = list(self.downloads.iterdir())
            return len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size and files[0]

        return WebDriverWait(self.browser, 25, 0.05, [FileNotFoundError]).until(whole)

    def upload(self, path):
        self.browser.find_element("id", "file").send_keys(str(path))
