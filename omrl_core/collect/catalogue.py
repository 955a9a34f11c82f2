"""The built-in data qualities and collectors, by name."""

QUALITIES = ("expert", "medium", "mixed", "replay", "random")
COLLECTORS = {
    "sac": "collect.sac:sac",
    "shared-sac": "collect.shared_sac:shared_sac",
    "stored": "collect.stored:stored",
    "generalist": "collect.generalist:generalist",
    "scripted": "collect.scripted:scripted",
    "uniform": "collect.uniform:uniform",
}
