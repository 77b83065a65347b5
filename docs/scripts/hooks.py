"""MkDocs' hooks. They bring in the files outside docs/ that the pages link to, so that a link works in both places."""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_ROOT = Path(__file__).resolve().parents[2]
_OUTSIDE = ("CHANGELOG.md", "examples/my_method.py", "examples/shop_survey.py", "assets/demo/LICENSE")
_SEARCH_WORKER = "web/node_modules/iframe-worker/shim/index.js"
"""It lets the search run from local files, with no network."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name in _OUTSIDE:
        text = (_ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    files.append(File.generated(config, "iframe-worker.js", abs_src_path=str(_ROOT / _SEARCH_WORKER)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return re.sub(rf"\.\./({'|'.join(map(re.escape, _OUTSIDE))})", r"\1", markdown)
