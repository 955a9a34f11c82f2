"""How a report presents its results: the `report:` section of params.yaml."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from omrl_core.errors import OmrlError, unknown
from omrl_core.report.limits import MAX_NAME, is_name, spelling


@dataclass(frozen=True)
class Options:
    """Its keys are in the form that `limits.spelling` gives."""

    algos: tuple[str, ...] = ()  # those shown, in order; none means all
    names: Mapping[str, str] = field(default_factory=dict)  # of algorithms and families

    def name(self, own: str) -> str:
        return self.names.get(spelling(own), own)

    def check(self, algos: Collection[str], families: Collection[str]) -> None:
        """Refuse a name that is none of these, and one display name for two things."""
        for where, given, valid in (
            ("report.algos", self.algos, algos),
            ("report.names", self.names, [*algos, *families]),
        ):
            known = set(map(spelling, valid))
            if strange := [name for name in given if name not in known]:
                raise unknown(where, strange[0], set(valid))
        for kind in (algos, families):
            shown: dict[str, str] = {}
            for own in kind:
                if (other := shown.setdefault(self.name(own), own)) != own:
                    raise OmrlError(
                        f"report.names: {other} and {own} would both be shown as "
                        f"'{self.name(own)}'. Give each its own name."
                    )


def parse(section: object) -> Options:
    if section in (None, "default"):
        return Options()
    if not isinstance(section, Mapping):
        raise OmrlError("report must hold the keys `algos` and `names`.")
    if strange := [key for key in section if key not in ("algos", "names")]:
        raise unknown("report", strange[0], ("algos", "names"))
    algos, names = (
        None if section.get(key) == "default" else section.get(key) for key in ("algos", "names")
    )
    if isinstance(algos, str):
        algos = [name for name in re.split(r"[+,]", algos) if name.strip()]
    if not isinstance(algos, list | tuple | None):
        raise OmrlError("report.algos must list algorithms, as in gcc+focal+blind.")
    if not isinstance(names, Mapping | None):
        raise OmrlError("report.names must give each its display name, as in {gcc: GCC}.")
    for own, name in (names or {}).items():
        if not isinstance(name, str) or not is_name(name):
            raise OmrlError(
                f"report.names.{own} must be text of 1 to {MAX_NAME} printable characters. "
                "Put it in quotes."
            )
    return Options(
        tuple(dict.fromkeys(spelling(str(name)) for name in algos or ())),
        {spelling(str(own)): name.strip() for own, name in (names or {}).items()},
    )
