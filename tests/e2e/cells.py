"""Locators and actions for the chromosomes of a karyogram."""

from playwright.sync_api import expect


def get_tile(page, chromosome):
    return page.locator(f".cell-tile[data-id='{chromosome}']")


def relabel(page, chromosome, key):
    get_tile(page, chromosome).click()
    page.keyboard.press(key)
    assert_answer(page, chromosome, key.upper())


def assert_answer(page, chromosome, answer):
    expect(get_tile(page, chromosome)).to_have_attribute("data-answer", answer)
