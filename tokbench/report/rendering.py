"""Render the templates, with the filters that they use."""

import base64
import hashlib
import json
import re
from functools import cache, partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from tokbench.display import counted, visible
from tokbench.report.columns import legible, shorten
from tokbench.report.numbers import extent, gap, megabytes, percent
from tokbench.version import __version__

_WIDEST_PIECE = 13


def render(template: str, **values: Any) -> str:
    return _open_environment().get_template(template).render(values)


def load_macros(template: str) -> Any:
    return _open_environment().get_template(template).module


def wrap_in_frame(page: str, height: int = 760) -> str:
    """A whole page for a notebook's cell. In a frame, neither's styles reach the other."""
    style = f"width:100%;height:{height}px;resize:vertical;border:1px solid #8884;border-radius:8px"
    frame = f'title="tokbench report" sandbox="allow-scripts" style="{style}"'
    return f'<iframe {frame} srcdoc="{escape(page)}"></iframe>'


def mark_code(text: str) -> Markup:
    """Text between backticks as code. The first character after one may be a backtick itself."""
    parts = re.split("`(.[^`]*)`", visible(text))
    return Markup().join(Markup("<code>{}</code>").format(p) if i % 2 else p for i, p in enumerate(parts))


def format_setting(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(format_setting, value))
    return visible(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


@cache
def _open_environment() -> Environment:
    def static(name: str) -> Markup:
        return Markup((files("tokbench.report") / "static" / name).read_text(encoding="utf-8"))

    environment = Environment(
        loader=PackageLoader("tokbench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = static("sort.js")
    environment.globals |= {
        "static": static,
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "version": __version__,
    }
    helpers = (visible, legible, counted, percent, gap, extent, megabytes, mark_code, format_setting)
    environment.filters |= {helper.__name__: helper for helper in helpers}
    environment.filters |= {"shorten": partial(shorten, cells=_WIDEST_PIECE), "commas": "{:,}".format}
    return environment
