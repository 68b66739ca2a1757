"""Renders Typst templates. Only the bundled fonts are used, so that the output is the same on every machine."""

import json
import re
import textwrap
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any, Literal, cast

import typst
from noto_cjk_sans_jp_regular import FONT_PATH

TEMPLATE_DIRECTORY = Path(__file__).parent
# Characters that XML cannot hold, and the bidirectional controls that would reverse the surrounding text.
UNPRINTABLE_PATTERN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")


def sanitize_text(text: str) -> str:
    return UNPRINTABLE_PATTERN.sub(" ", unicodedata.normalize("NFC", text.replace("\r\n", "\n")))


class _Wrapper(textwrap.TextWrapper):
    wordsep_re = re.compile(r"(\s+|(?<=,))")  # an ISCN string breaks after a comma, never inside a term


def wrap_text(text: str, column_count: int) -> list[str]:
    """Break `text` into lines, which SVG does not do. Non-Latin scripts can be twice as wide, and get fewer columns."""
    width = column_count if max(text, default="") < "\u0900" else column_count // 2
    return _Wrapper(width).wrap(sanitize_text(text))


@cache
def _load_fonts() -> typst.Fonts:
    font_directories = [TEMPLATE_DIRECTORY / "fonts", Path(str(FONT_PATH)).parent]
    return typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=font_directories)


def render_template(template_name: str, data: Any, file_format: Literal["pdf", "png"], **options: Any) -> bytes:
    """Compile a template. It receives `data` as JSON, so Typst never interprets the strings as markup."""
    inputs = {"data": json.dumps(_sanitize_data(data), ensure_ascii=False)}
    return cast(
        bytes,
        typst.compile(
            TEMPLATE_DIRECTORY / template_name,
            font_paths=_load_fonts(),
            format=file_format,
            sys_inputs=inputs,
            **options,
        ),
    )


def _sanitize_data(data: Any) -> Any:
    match data:
        case str():
            return sanitize_text(data)
        case dict():
            return {key: _sanitize_data(value) for key, value in data.items()}
        case list() | tuple():
            return [_sanitize_data(value) for value in data]
    return data
