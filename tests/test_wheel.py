import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = ("core", "tui", "cli", "sample_cases", "sessions")


def test_the_wheel_holds_every_source_file_and_no_users_session(tmp_path):
    source = tmp_path / "source"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests")
    shutil.copytree(ROOT, source, symlinks=True, ignore=litter)
    (source / "sessions" / "mine.toml").write_text("", encoding="utf-8")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    wanted = {
        f"blindpane/{path.relative_to(source)}"
        for folder in FOLDERS
        for path in (source / folder).rglob("*")
        if path.is_file() and (folder != "sessions" or path.name.startswith("example-"))
    }
    assert wanted <= names
    assert "blindpane/sessions/mine.toml" not in names
    assert {name.split("/")[0].split("-")[0] for name in names} == {"blindpane"}
    # With no terminal, the demo is copied and then says that it needs one.
    demo = [sys.executable, "-m", "blindpane", "demo", "copy"]
    env = {"PYTHONPATH": str(tmp_path / "site")}
    result = subprocess.run(demo, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "needs a terminal" in result.stderr
    assert len(list((tmp_path / "copy" / "cases").iterdir())) >= 16
