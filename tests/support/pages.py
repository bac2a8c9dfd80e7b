"""Opening reports in a browser, and reading what they show."""

import base64
import gzip
import json
import re

import pytest

import cascabel_metric as cm


def analysis(*rows, **options):
    """From the words, gold tags and predicted tags of each sentence, as three strings."""
    test = [(words.split(), gold.split()) for words, gold, _ in rows]
    return cm.Cascabel.from_sentences(test, prediction=[row[2].split() for row in rows], **options)


@pytest.fixture
def visit(page, tmp_path):
    """Saves a result's page and opens it, as a user would."""

    def visit(result, fragment="", **options):
        result.to_html(tmp_path / "report.html", **options)
        page.goto("about:blank")
        page.goto((tmp_path / "report.html").as_uri() + fragment)
        page.wait_for_selector("[data-ready]")
        return page

    return visit


def status(page):
    return page.text_content("#status")


def sentence_numbers(page):
    return [int(text.replace(",", "")) for text in page.locator(".place").all_text_contents()]


def totals_behind(page, selector):
    """Clicks each link, and gives its text with the number of hits that the browser then shows."""
    return page.locator(selector).evaluate_all(
        """links => links.map((link) => {
            link.click();
            const status = document.getElementById("status").textContent;
            return [link.textContent.trim(), parseInt(status.replaceAll(",", ""))];
        })"""
    )


def words_under(page, selector):
    """For each span's bracket, the words that stand within its width on the screen."""
    return page.locator(f"#rows {selector}").evaluate_all(
        """spans => spans.map((span) => {
            const { left, right } = span.getBoundingClientRect();
            return [...span.parentNode.querySelectorAll(".words")]
                .filter((words) => {
                    const box = words.getBoundingClientRect();
                    return box.left > left - 1 && box.right < right + 1;
                })
                .map((words) => words.textContent).join("");
        })"""
    )


def unpacked(html):
    """The data in a page, which a search of the file would not see."""
    packed = re.search(r'<script id="data"[^>]*>(.*?)</script>', html)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))
