import base64
import re
from html.parser import HTMLParser
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest


class Page(HTMLParser):
    """A report as a browser reads it: its tags, its text and the text of its figures."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.figures = set(), "", {}
        self.links, self.ids = [], set()
        self.feed(path.read_text(encoding="utf-8"))
        self.text = re.sub(r"\s+", " ", self.text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        attrs = dict(attrs)
        if "href" in attrs:
            assert not urlsplit(attrs["href"]).scheme
            self.links.append(attrs["href"])
        if "id" in attrs:
            self.ids.add(attrs["id"])
        if attrs.get("src", "").startswith("data:image/svg"):
            svg = base64.b64decode(attrs["src"].removeprefix("data:image/svg+xml;base64,"))
            texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
            self.figures[attrs["alt"]] = [each.text for each in texts]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="session")
def read_page():
    return lambda folder, name="report.html": Page(folder / name)
