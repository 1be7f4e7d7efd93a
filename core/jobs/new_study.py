"""New studies: a copy of the sample, or a commented start."""

from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from platformdirs import user_data_path

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.files import write_atomic, writing
from blindpane.core.storage.folder import StrPath

EXAMPLE_SESSIONS = ("example-careful.toml", "example-hasty.toml")


def _text(resource: Traversable) -> str:
    return resource.read_text(encoding="utf-8")


def _write_new(root: Path, texts: dict[str, str]) -> None:
    """Never replaces a file, so an interrupted copy can be run again."""
    for name, text in texts.items():
        path = root / name
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                write_atomic(path, text)


def copy_demo(folder: Path | None) -> Path:
    """The sample study with its example sessions. An earlier copy is left as it is."""
    root = folder or user_data_path("blindpane") / "demo"
    sample = files("blindpane.sample_cases")
    cases = {f"cases/{c.name}": _text(c) for c in (sample / "cases").iterdir()}
    is_copy = any((root / name).exists() for name in cases)
    if is_copy and (root / "study.toml").exists():
        return root
    if not is_copy and ((root / "cases").exists() or (root / "study.toml").exists()):
        raise BlindpaneError(f"{root}: holds another study; give the demo a folder of its own")
    sessions = {f"sessions/{n}": _text(files("blindpane.sessions") / n) for n in EXAMPLE_SESSIONS}
    settings = _text(sample / "study.toml").replace('"../sessions"', '"sessions"')
    # study.toml goes last, as it marks the copy as whole.
    last = {"key.toml": _text(sample / "key.toml"), "study.toml": settings}
    _write_new(root, cases | sessions | last)
    return root


def init(study: StrPath) -> None:
    """A commented study.toml and, unless the folder has cases already, an example and its key."""
    root = Path(study)
    if (root / "study.toml").exists():
        raise BlindpaneError(f"{root}: is a study already; choose another folder")
    names = {"study.toml": "study"}
    if not (root / "cases").exists():
        names |= {"cases/example.toml": "case", "key.toml": "key"}
    starters = files("blindpane.core.jobs")
    _write_new(root, {name: _text(starters / f"starter-{n}.toml") for name, n in names.items()})
