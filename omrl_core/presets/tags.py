"""The words that select the layers of a preset."""

from dataclasses import dataclass

from omrl_core.envs.base import TaskFamily

PRESETS, PROTOCOLS = ("fast", "paper"), ("gcc", "retro")


@dataclass(frozen=True)
class Tags:
    preset: str
    family: str
    group: str
    protocol: str
    quality: str
    smoke: bool = False
    horizon: int = 0  # 0 where there is no family to ask

    @staticmethod
    def of(
        family: TaskFamily | None, quality: str, preset: str, protocol: str, smoke: bool = False
    ) -> "Tags":
        """Both papers use Meta-World, so there `protocol` chooses. Others have their own."""
        if family is None:
            return Tags(preset, "", "custom", protocol, quality, smoke)
        protocol = protocol if family.group == "metaworld" else family.protocol
        horizon = family.spec.horizon
        return Tags(preset, family.name, family.group, protocol, quality, smoke, horizon)

    def words(self) -> set[str]:
        named = {self.preset, self.family, self.group, self.protocol, self.quality}
        return named | ({"smoke"} if self.smoke else set())
