"""Run every ``sh`` and ``python`` block of the manual, in order, in one folder for each page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_documented_commands_run(page, shell, tmp_path):
    # What a page installs goes beside it, and leaves the environment as it was.
    site = str(tmp_path / "site")
    pip = {"PIP_TARGET": site, "PYTHONPATH": site, "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "false"}
    (tmp_path / "page.sh").write_text("set -eo pipefail\n" + "".join(blocks(page, "sh")))
    shell("bash page.sh > output", **pip)
    if examples := blocks(page, "python"):
        (tmp_path / "page.py").write_text("".join(examples))
        shell("python page.py", **pip)
    assert len(list(tmp_path.iterdir())) > 2 or (tmp_path / "output").stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]
