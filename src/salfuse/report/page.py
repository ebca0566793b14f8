"""Rendering a page. Its template extends `base.html` and imports `parts.html`."""

import base64
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from salfuse import __version__
from salfuse._utils.wording import percent
from salfuse.report.links import NAVIGATION, PAGES, run_link, viewer_link

MINUS = "\N{MINUS SIGN}"
_MEDIA_TYPES = {".svg": "image/svg+xml", ".png": "image/png", ".jpg": "image/jpeg"}


def shown(value: Any, spec: str = "") -> str:
    """Format a number or a text for a reader. `spec` is Python's, `p`, or `%` as in a sentence.

    >>> shown(0.5), shown(1200), shown(0.25, ".0%"), shown(-0.001), shown(1e-5, "p")
    ('0.50', '1,200', '25%', '0.00', '< .001')
    """
    if isinstance(value, str):
        return value
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if spec == "%":
        return percent(value).replace("-", MINUS)
    if spec == "p":
        return "< .001" if value < 0.001 else f"{value:.3f}".removeprefix("0")
    spec = spec or (",.2f" if isinstance(value, float) else ",")
    text = format(value, spec)
    return text.replace("-", MINUS) if text.strip("+-0.,%") else text.lstrip("+-")


def p_text(p: float) -> str:
    """Write a p value in a sentence, with the digits that the tables give it.

    >>> p_text(1 / 1001), p_text(0.0234)
    ('p < .001', 'p = .023')
    """
    return f"p {'= ' * (not p < 0.001)}{shown(p, 'p')}"


def _data_address(path: Path) -> str:
    return f"data:{_MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"


def write_page(
    template: str, path: Path, context: Mapping[str, Any], package: str = "salfuse.report"
) -> None:
    """Render a file of the package's `templates/` to `path`. Every value is escaped.

    A page that lies deeper in its result folder has the way back up as `top` in its context.
    """
    own = {"version": __version__, "page": path.name}
    text = _templates(package).get_template(template).render(context, **own)
    path.write_text(text, encoding="utf-8", newline="\n")


@cache
def _templates(package: str) -> Environment:
    """One for all pages, as compiling the parts that they share takes longer than filling them."""
    pages = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"shown": shown, "data_address": _data_address}
    pages.globals |= {"viewer_link": viewer_link, "run_link": run_link}
    pages.globals |= {"all_pages": PAGES, "navigation": NAVIGATION, "top": ""}
    return pages
