"""Every code block of the manual runs, and its links lead somewhere."""

import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest
from small_runs import shrink_training

from agents.cli import main
from agents.training.settings import Settings
from agents.training.start import environments

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])


@each_page
def test_code_blocks_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names, full_settings = {"__name__": "__main__"}, Settings.of
    shrink_training(monkeypatch)
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        assert language in ("python", "sh", "toml", "console", "text")
        if language == "python":
            exec(code, names)
        elif language == "toml":
            assert environments(full_settings(tomllib.loads(code)))
        elif language != "text":
            for line in code.replace("\\\n", "").splitlines():
                words = shlex.split(line, comments=True)
                if command := words if language == "sh" else shortened(words):
                    assert Path(command[0]).name == "tcvrp"
                    monkeypatch.setattr(sys, "argv", command)
                    with pytest.raises(SystemExit) as ended:
                        main()
                    assert ended.value.code == 0, line


def shortened(words):
    """A long command's `tcvrp` call, cut to one update. For the rest, that what they name is there.

    Those are run by `test_runs.py`, `test_experiments.py` and `make test-ecosystem`.
    """
    if words[0] == "make":
        recipe = subprocess.check_output([*words, "-n", "-C", ROOT], text=True)
        for call in re.findall(r"^\S*tcvrp train.*", recipe, re.M):
            own_folder = ["--out", tempfile.mkdtemp(dir=".")]
            return [*shlex.split(call), *own_folder, "--updates=1", "--no-compare"]
    elif "-m" in words:
        assert importlib.util.find_spec(words[words.index("-m") + 1])
    else:
        assert (ROOT / words[1]).is_file()
    return None


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / (file or page.name)).exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
