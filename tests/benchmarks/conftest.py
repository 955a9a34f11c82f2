import pytest

RATIOS = []


@pytest.fixture
def ratio(request, benchmark):
    """Report how many times faster than `reference` seconds the benchmark's median round was."""

    def report(reference, name):
        ours = benchmark.stats.stats.median
        benchmark.extra_info.update(reference=name, reference_seconds=reference)
        RATIOS.append(
            f"{request.node.name}: {ours:.4g} s against {reference:.4g} s for {name}, "
            f"{reference / ours:.2f}x"
        )

    return report


def pytest_terminal_summary(terminalreporter):
    for line in RATIOS:
        terminalreporter.line(line)
