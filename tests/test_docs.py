import re
import runpy
import sys
from pathlib import Path

import pytest
from studies import make_study

import blindpane

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_page_lists_every_public_name_and_its_example_runs(tmp_path, monkeypatch, capsys):
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in blindpane.__all__ if f"`{name}" not in text] == []
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert "undefined" in capsys.readouterr().out


def test_the_scripted_team_gives_every_claim_a_final_label(tmp_path, monkeypatch):
    make_study(tmp_path, 40, reviewers=["r1", "r2", "r3"], overlap=2, reveal="end")
    bases = []
    for step in ("review", "adjudicate"):
        monkeypatch.setattr(sys, "argv", ["", str(tmp_path), step])
        runpy.run_path(ROOT / "docs" / "examples" / "scripted_team.py", run_name="__main__")
        bases.append({row["basis"] for row in blindpane.export(tmp_path, "final")})
    assert bases == [{"unanimous", "disputed"}, {"unanimous", "ruling"}]
