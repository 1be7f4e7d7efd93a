"""A study: a folder of cases, with its settings and key."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from blindpane.core.case import DEFAULT_CLAIMS, MAX_CASE_BYTES, MAX_RECORDS, Case
from blindpane.core.conditions import Condition
from blindpane.core.errors import BlindpaneError
from blindpane.core.files import parse_toml, read_text, read_toml, reading
from blindpane.core.key import Key, read_key
from blindpane.core.schema import parse, suggest
from blindpane.core.settings import Settings
from blindpane.core.text import encodable
from blindpane.core.views import View, alias_of, make_view

StrPath = str | os.PathLike[str]


def toml_files(folder: Path) -> dict[str, str]:
    """File names by stem, in order. Hidden files are editors' and operating systems' litter."""
    if not folder.exists():
        return {}
    with reading(folder):
        names = sorted(os.listdir(folder))  # noqa: PTH208 (10,000 Paths would slow the start)
    return {encodable(n[:-5]): n for n in names if n[-5:].lower() == ".toml" and n[0] != "."}


class Study:
    """Reads study.toml at once, and each case only when it is asked for."""

    def __init__(self, root: StrPath) -> None:
        self.root = Path(root)
        self.settings_path = self.root / "study.toml"
        self.cases_dir = self.root / "cases"
        self.key_path = self.root / "key.toml"
        with reading(self.root):
            has_settings = self.settings_path.exists()
            if not has_settings and not self.cases_dir.is_dir():
                raise BlindpaneError(
                    f"{self.root}: not a study (no study.toml and no cases folder); "
                    "make one with `blindpane init` or `blindpane import`"
                )
        data = read_toml(self.settings_path) if has_settings else {}
        self.settings = parse(Settings.model_validate, data, self.settings_path, Settings)
        self.sessions_dir = self.root / os.path.expanduser(self.settings.sessions)  # noqa: PTH111

    def __fspath__(self) -> str:
        return os.fspath(self.root)

    @cached_property
    def _files(self) -> dict[str, str]:
        return toml_files(self.cases_dir)

    @cached_property
    def case_ids(self) -> list[str]:
        return list(self._files)

    @cached_property
    def practice(self) -> tuple[str, ...]:
        """Ids of the cases that come first and never count."""
        for case_id in self.settings.practice:
            if case_id not in self._files:
                raise BlindpaneError(
                    f"{self.settings_path}: practice: no case `{case_id}`; "
                    "give the name of a file in cases/, without .toml"
                )
        return tuple(dict.fromkeys(self.settings.practice))

    @cached_property
    def key(self) -> Key:
        return read_key(self.key_path)

    @property
    def conditions(self) -> dict[str, Condition]:
        return self.settings.all_conditions

    def condition_name(self, name: str | None = None) -> str:
        """The named condition or, by default, the one that gives the final labels."""
        if name is None:
            plain = (name for name, condition in self.conditions.items() if condition.is_plain)
            return next(plain, next(iter(self.conditions)))
        if name not in self.conditions:
            remedy = suggest(name, self.conditions)
            raise BlindpaneError(f"{self.settings_path}: no condition `{name}`; {remedy}")
        return name

    def case_path(self, case_id: str) -> Path:
        return self.cases_dir / self._files.get(case_id, f"{case_id}.toml")

    def alias(self, case_id: str) -> str:
        return alias_of(self.settings.seed, case_id)

    def case(self, case_id: str) -> Case:
        """Read a case afresh, with the study's claims and acceptance rule where it has none."""
        path = self.case_path(case_id)
        with reading(path):
            if path.stat().st_size > MAX_CASE_BYTES:
                raise BlindpaneError(f"{path}: over the limit of 64 MiB for a case; split it")
        text = read_text(path)
        # Counted first, as parsing a million tiny records takes gigabytes.
        if text.count("\n[[evidence]]") > MAX_RECORDS:
            raise BlindpaneError(f"{path}: over the limit of {MAX_RECORDS:,} records; split it")
        data = parse_toml(text, path)
        data["claims"] = data.get("claims") or self.settings.claims or DEFAULT_CLAIMS
        data.setdefault("acceptance", self.settings.acceptance)
        case = parse(Case.model_validate, data, path, Case)
        claims = [claim.id for claim in case.claims]
        for claim in case.report.says:
            if claim not in claims:
                remedy = suggest(claim, claims)
                raise BlindpaneError(f"{path}: report.says.{claim}: no such claim; {remedy}")
        return case

    def cases(
        self, on_error: Callable[[str, BlindpaneError], object]
    ) -> Iterator[tuple[str, Case]]:
        """Every readable case with its id, one in memory at a time."""
        for case_id in self.case_ids:
            try:
                case = self.case(case_id)
            except BlindpaneError as error:
                on_error(case_id, error)
            else:
                yield case_id, case

    def view(self, case_id: str, condition: str | None = None, case: Case | None = None) -> View:
        """What a reviewer gets of a case. Pass `case` if it is already read."""
        shown = self.conditions[self.condition_name(condition)]
        return make_view(case or self.case(case_id), self.alias(case_id), shown)
