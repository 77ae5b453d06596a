"""HTML pages that need no other file."""

import base64
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

TEMPLATES = Path(__file__).parents[2] / "resources" / "reports"


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill in one of the Jinja templates. Every value is escaped, so users' text stays text."""
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True)
    html = environment.get_template(template).render(values)
    path.write_text(html, encoding="utf-8", errors="replace")


def embed_png(image: np.ndarray) -> str:
    """A picture in blue, green and red, as a PNG in base 64."""
    _, png = cv2.imencode(".png", image)
    return base64.b64encode(png.tobytes()).decode()
