"""The manual's pages and their examples."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def text(page):
    return (ROOT / page).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)
