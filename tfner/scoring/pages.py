"""Renders the report and the server's page. Each is one HTML file, and both mark entities with `page/shared.*`."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2

from tfner.core.messages import escape_controls

PAGE_FOLDER = Path(__file__).with_name("page")


def render_page(template: Path, **values: Any) -> str:
    """Returns the page. Users' text reaches it only through Jinja's escaping, or as JSON that is shown as text.

    The template also gets `script`, from the JavaScript file of the same name, and `script_hash` for its content
    security policy.
    """
    files = (PAGE_FOLDER / "shared.js", template.with_suffix(".js"))
    script = "\n".join(file.read_text(encoding="utf-8") for file in files)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, PAGE_FOLDER]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: escape_controls(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(template.name).render(script=script, script_hash=script_hash, **values)
