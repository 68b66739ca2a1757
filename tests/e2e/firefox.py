"""The system's Firefox, driven by Selenium. Playwright needs its own build, or a BiDi command that Firefox lacks."""

from contextlib import contextmanager

from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.services import find_program

TIMEOUT_SECONDS = 60
# Without DNS or a proxy, Firefox's background services reach nothing. The tests use a loopback address.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "ui.prefersReducedMotion": 1}


@contextmanager
def launch_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = find_program("firefox", "firefox-esr"), True
    for argument in ("--headless", "--width=1280", "--height=860"):
        options.add_argument(argument)
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(find_program("geckodriver"))) as driver:
        yield driver


class FirefoxPage:
    """The current tab of `driver`. Each method waits for its element."""

    def __init__(self, driver, url):
        self.driver, self.url = driver, url

    def wait_until(self, condition, description):
        transient_errors = [StaleElementReferenceException, ElementClickInterceptedException]
        return WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.1, transient_errors).until(
            lambda _: condition(), description
        )

    def open_path(self, path):
        self.driver.get(self.url + path)

    def replace_tab(self):
        """Close the current tab, and switch to a new one."""
        self.driver.execute_script("open('about:blank', '_blank', 'noopener')")
        self.wait_until(lambda: len(self.driver.window_handles) == 2, "no tab opened")
        self.driver.close()
        self.driver.switch_to.window(self.driver.window_handles[0])

    def set_offline(self, is_offline):
        self.driver.emulation.set_network_conditions(offline=is_offline, user_contexts=["default"])

    def find_element(self, selector, text=""):
        """Return the first element that matches `selector` and contains `text`."""

        def find_match():
            elements = self.driver.find_elements(By.CSS_SELECTOR, selector)
            return next((element for element in elements if text in element.text), None)

        return self.wait_until(find_match, f"no element matches selector={selector!r} and text={text!r}")

    def click_control(self, name):
        """Click the enabled button or link whose text or label is `name`."""
        path = f'//*[self::button or self::a][not(@disabled)][normalize-space()="{name}" or @aria-label="{name}"]'
        self.wait_until(
            lambda: self.driver.find_element(By.XPATH, path).click() or True, f"no control has name={name!r}"
        )

    def press_keys(self, keys, modifier=None):
        actions = webdriver.ActionChains(self.driver)
        (actions.key_down(modifier).send_keys(keys).key_up(modifier) if modifier else actions.send_keys(keys)).perform()

    def drag_element(self, source, target):
        actions = webdriver.ActionChains(self.driver).click_and_hold(source).move_by_offset(10, 0)
        actions.move_to_element(target).release().perform()

    def upload_files(self, paths):
        self.find_element("input[type=file]").send_keys("\n".join(map(str, paths)))
