"""What Windows, Excel, LaTeX and proxies need. Windows's behaviour is imitated."""

import codecs
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from gcd_core import jobs
from gcd_core.cli import commands, main
from gcd_core.support import files
from gcd_core.support.files import ROOTS_VARIABLE
from gcd_core.support.text import to_csv, to_latex


def test_a_reader_that_holds_a_file_ends_nothing(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [True, True]

    def while_read(scratch, path):
        if path.name == "progress.json" or (refusals and refusals.pop()):
            raise PermissionError(13, "Access is denied")
        return replace(scratch, path)

    monkeypatch.setattr(Path, "replace", while_read)
    monkeypatch.setattr(files.time, "sleep", lambda seconds: None)
    files.write_bytes(tmp_path / "a", b"whole")
    jobs.ProgressFile(tmp_path / "progress.json")("Training", 1, 2)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"whole"}


def test_commands_and_jobs_on_windows(monkeypatch):
    for name, flag in {
        "DETACHED_PROCESS": 0x8,
        "CREATE_NEW_PROCESS_GROUP": 0x200,
        "CREATE_NO_WINDOW": 0x8000000,
    }.items():
        monkeypatch.setattr(subprocess, name, flag, raising=False)
    assert jobs._windows_flags() == 0x8000200
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        shown = commands.shown(["train", "C:\\My photos\\", "--out=C:\\runs\\a", "--hide=R&D"])
    assert shown == 'gcd-explorer train "C:\\My photos\\\\" --out C:\\runs\\a --hide "R&D"'


def test_excel_gets_a_byte_order_mark_where_it_needs_one():
    table = pd.DataFrame({"a": ["Möwe"]})
    assert to_csv(table) == codecs.BOM_UTF8 + "a\nMöwe\n".encode()
    assert to_csv(table, for_excel=False) == "a\nMöwe\n".encode()


def test_a_long_wide_table_is_cut_to_the_page_and_loses_no_cell():
    table = pd.DataFrame({"epoch": range(100), **{f"measure{at}": range(at * 100, at * 100 + 100) for at in range(10)}})
    text = to_latex(table).decode()
    assert re.findall(r"\\begin\{longtable\}\{(\w+)\}", text) == ["rrrrrr", "rrrrrr"]
    rows = [line.removesuffix(r" \\").split(" & ") for line in text.splitlines() if line[:1].isdecimal()]
    assert sorted(int(cell) for row in rows for cell in row[1:]) == list(range(1000))


def test_a_proxys_name_is_let_in_and_then_only_named_folders_are_read(tmp_path, monkeypatch):
    launched = []
    monkeypatch.setattr(
        os, "execve", lambda _, words, environment: launched.extend([*words, environment[ROOTS_VARIABLE]])
    )
    assert main(["app", f"--runs={tmp_path}", "--proxy-host=https://Hub.example:8443/user/"]) == 0
    wanted = {"--server.address=127.0.0.1", "--server.allowedHosts=hub.example", "--server.allowedHosts=localhost"}
    assert wanted | {str(tmp_path)} < set(launched)
