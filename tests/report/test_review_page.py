from pathlib import Path

from PIL import Image

from custom_components.report.review_page import write_review_page
from tests.browser import open_page


def titles(page):
    return page.locator("#cards h2").all_text_contents()


def test_order_filters_and_awkward_names(tmp_path):
    awkward = '</script><b>"Zoë" & co</b>'
    overlay = Path("overlays") / "eye #1 100%.jpg"
    (tmp_path / "overlays").mkdir()
    Image.new("RGB", (40, 20)).save(tmp_path / overlay)
    rows = [
        {"input": "sure", "status": "ok", "uncertainty": 0.01, "vcdr": 0.8, "patient": "P-17"},
        {"input": "less sure", "status": "ok", "uncertainty": "0.2", "vcdr": "0.3", "reason": ""},
        {"input": "black", "status": "failed", "reason": "no <i>disc</i>", "vcdr": None, "uncertainty": float("nan")},
        {"input": "cut", "status": "review", "uncertainty": 0.1, "vcdr": 0.5},
        {"input": awkward, "status": "review", "uncertainty": 0.6, "vcdr": 0.456, "overlay": overlay},
    ]
    with open_page(write_review_page(rows, tmp_path)) as page:
        assert titles(page) == [awkward, "cut", "black", "less sure", "sure"]
        assert "vCDR 0.46" in page.locator("article").first.inner_text()
        page.wait_for_function("document.querySelector('#cards img').naturalWidth === 40")
        assert page.locator("#order option").all_text_contents() == ["doubt", "largest vCDR"]

        page.select_option("#order", "vcdr")
        assert titles(page) == ["sure", "cut", awkward, "less sure", "black"]
        page.select_option("#status", "failed")
        assert page.locator(".reason").all_text_contents() == ["no <i>disc</i>"]
        assert "vCDR" not in page.inner_text("#cards")
        page.fill("#search", "p-17")
        assert page.inner_text("#shown") == "No photograph matches"
        page.select_option("#status", "")
        assert titles(page) == ["sure"]


def test_fifty_thousand_rows_are_shown_a_page_at_a_time(tmp_path):
    rows = ({"input": f"{index}.jpg", "status": "ok", "uncertainty": index // 5 / 10_000} for index in range(50_000))
    with open_page(write_review_page(rows, tmp_path)) as page:
        assert page.inner_text("#shown") == "1–60 of 50,000"
        assert titles(page)[0] == "49995.jpg"
        assert page.locator("article").count() == 60
        assert page.is_disabled("#previous")
        page.click("#next")
        page.keyboard.press("ArrowRight")
        assert page.inner_text("#shown") == "121–180 of 50,000"
        page.fill("#page", "9999")
        page.keyboard.press("Enter")
        assert titles(page)[-1] == "4.jpg"
        assert page.is_disabled("#next")
        page.fill("#search", "31337")
        assert titles(page) == ["31337.jpg"]
