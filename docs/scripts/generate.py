"""Write the files that are generated from the code: `make generated`. A test checks that they are current."""

import json
from pathlib import Path

from docs.scripts import commands, python, settings
from gcd_core.export import photos
from gcd_core.learn.registry import BUILT_IN, describe
from gcd_core.settings import catalogue
from gcd_core.support.files import assets

_REFERENCE = Path(__file__).resolve().parents[1] / "reference"
_NOTICE = "<!-- `make generated` writes this page from the code. Change the code, and not this file. -->\n\n"


def texts() -> dict[Path, str]:
    methods = {name: describe(name, method).model_dump(exclude={"code"}) for name, method in BUILT_IN.items()}
    return {
        catalogue.FILE: json.dumps(methods, indent=1, ensure_ascii=False) + "\n",
        _REFERENCE / "settings.md": _NOTICE + settings.page(),
        _REFERENCE / "command-line.md": _NOTICE + commands.page(),
        _REFERENCE / "python.md": _NOTICE + python.page(),
    }


if __name__ == "__main__":
    for path, text in texts().items():
        path.write_text(text, encoding="utf-8")
    (assets() / "demo/front-door.json").write_text(json.dumps(photos.front_door(), separators=(",", ":")), "utf-8")
