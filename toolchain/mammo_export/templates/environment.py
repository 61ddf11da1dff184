"""Render the templates. HTML ones escape every value; Markdown ones must pass users' text through `plain`."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markdown_it import MarkdownIt

from mammo_export.templates.tables import SET_TITLES, header, number, plain, show


def _markdown(text: str) -> str:
    """As HTML that is safe in a page: this preset has tables, and escapes raw HTML."""
    return MarkdownIt("js-default").render(str(text))  # Jinja's own subclass of str would escape it a second time


_ENVIRONMENT = Environment(
    loader=PackageLoader("mammo_export"),
    autoescape=select_autoescape(["html.j2"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters |= {"markdown": _markdown, "number": number, "plain": plain, "show": show}
_ENVIRONMENT.globals.update(header=header, SET_TITLES=SET_TITLES)


def render(template: str, /, **values: object) -> str:
    return _ENVIRONMENT.get_template(template).render(values)
