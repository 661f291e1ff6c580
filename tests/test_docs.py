"""Every `python`, `sh` and `toml` block of the manual runs, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from agents.cli import main
from agents.training.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])


@each_page
def test_code_blocks_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        assert language in ("python", "sh", "toml", "console", "text")
        if language == "python":
            exec(code, names)
        elif language == "toml":
            assert Settings.of(tomllib.loads(code)).tasks()
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
                assert sys.argv[0] == "tcvrp"
                with pytest.raises(SystemExit) as ended:
                    main()
                assert ended.value.code == 0, line


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
