"""Results as Markdown, ready for docs/performance.md."""

from statistics import geometric_mean


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def mebibytes(size):
    return f"{size / 2**20:,.0f} MiB"


def cell(result):
    if result.failure:
        return f"fails: {result.failure}"
    return f"{result.seconds:.3g} s, {mebibytes(result.peak_bytes)}"


def ratio(results):
    """The fastest peer's time over ours, which comes first. None if either is missing."""
    ours, *peers = results
    times = [peer.seconds for peer in peers if not peer.failure]
    return min(times) / ours.seconds if times and not ours.failure else None


def print_races(title, races):
    """`races` maps a row's label to its results. A row may lack some of the peers."""
    names = list(dict.fromkeys(result.name for results in races.values() for result in results))
    rows = []
    for label, results in races.items():
        cells = {result.name: cell(result) for result in results}
        lead = f"{ratio(results):.2f}" if ratio(results) else ""
        rows.append([label, *(cells.get(name, "") for name in names), lead])
    ratios = [found for found in map(ratio, races.values()) if found]
    if len(ratios) > 1:
        rows.append(["geometric mean", *[""] * len(names), f"{geometric_mean(ratios):.2f}"])
    print_table(title, ["", *names, "ratio"], rows)
