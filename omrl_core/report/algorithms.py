"""The algorithms that reports know by name: their order, and the colour that each prefers."""

# Okabe and Ito's palette, then Paul Tol's. Algorithms that a paper plots together are far apart
# under colour blindness, and markers tell the rest apart.
COLOURS = {
    "gcc": "#D55E00",
    "gcc-plus": "#661100",
    "recall": "#117755",
    "focal-online": "#56B4E9",
    "macaw-online": "#DDCC77",
    "borel": "#AA4499",
    "uncertainty": "#CC79A7",
    "focal": "#0072B2",
    "macaw": "#999933",
    "retro": "#009E73",
    "classifier": "#E69F00",
    "unicorn": "#332288",
    "csro": "#882255",
    "corro": "#EE99AA",
    "retro-focal": "#88CCEE",
    "retro-unicorn": "#CC6677",
    "pearl": "#B5A000",
    "gentle": "#40B0A6",
    "er-trl": "#DC267F",
    "spc": "#4B0092",
    "prompt-dt": "#7F4F24",
    "meta-dt": "#648FFF",
    "meta-dt-zero-shot": "#2F4B9C",
    "meta-dt-offline": "#A0B8FF",
    "gentle-one-shot": "#1B7F79",
    "spc-online": "#8E5BD0",
    "spc-zero-shot": "#C08CF0",
    "gcc-cloned": "#FE9929",
    "focal-zero-shot": "#005A5A",
    "recall-offline": "#55AA55",
    "recall-zero-shot": "#99BB33",
    "recall-no-climbing": "#336633",
    "recall-unranked": "#6B8E23",
    "recall-no-search": "#2E8B57",
    "recall-plain": "#8FBC8F",
    "recall-shifted": "#77CCAA",
    "gcc-plus-5": "#A50F15",
    "gcc-plus-no-evidence": "#FB6A4A",
    "gcc-plus-greedy": "#8C6D31",
    "gcc-plus-offline": "#393B79",
    "gcc-initial-5": "#FEC44F",
    "gcc-initial-15": "#993404",
    "gcc-initial-19": "#442211",
    "gcc-candidates-1": "#C2A5CF",
    "gcc-candidates-10": "#9970AB",
    "gcc-candidates-20": "#762A83",
    "focal-online-prior": "#44AA99",
    "uncertainty-error": "#EE3377",
    "csro-random": "#117733",
    "retro-3": "#33BBEE",
    "retro-4": "#004488",
    "retro-8": "#AA3377",
    "classifier-half-lr": "#6F4C9B",
    "focal-shifted": "#6699CC",
    "retro-shifted": "#225522",
    "classifier-shifted": "#997700",
    "unicorn-shifted": "#9B8AC4",
    "csro-shifted": "#994455",
    "blind": "#999999",
    "oracle": "#000000",
}
SPARE_COLOURS = ("#0072B2", "#009E73", "#E69F00", "#AA4499", "#56B4E9", "#332288", "#DC267F")
CONTROLS = ("blind", "oracle")

_NEITHER_PAPER = (
    "gcc-plus",
    "recall",
    "recall-offline",
    "recall-zero-shot",
    "pearl",
    "gentle",
    "er-trl",
    "spc",
    "prompt-dt",
    "meta-dt",
    "meta-dt-zero-shot",
    "meta-dt-offline",
    "gentle-one-shot",
    "spc-online",
    "spc-zero-shot",
)
_PLACES = {algo: place for place, algo in enumerate(COLOURS)}


def rank(algo: str) -> tuple[bool, int, str]:
    """A sort key: the papers' algorithms, then the user's, then the controls."""
    return algo in CONTROLS, _PLACES.get(algo, len(_PLACES)), algo


def is_guest(algo: str) -> bool:
    """Whether an algorithm is in neither paper, and so is shown beside the papers' own."""
    return algo not in COLOURS or algo in (*_NEITHER_PAPER, *CONTROLS)
