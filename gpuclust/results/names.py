"""The files that each command writes."""

MODEL, REPORT, CHECKPOINT = "model.npz", "report.html", "checkpoint.npz"
# Tables come first, because the model and the report hold their digests.
OUTPUTS = {
    "cluster": ["labels.csv", "profiles.csv", MODEL, REPORT],
    "compare": ["comparison.csv", "labels_by_method.csv"],
    "assign": ["labels.csv"],
    "tricluster": ["triclusters.csv", "members.csv", REPORT],
    "timepoints": ["labels.csv", "rules.csv", MODEL, REPORT],
}


def record_holders(command: str) -> list[str]:
    """Name the files that hold a command's record. A CSV file has no room for one."""
    return [name for name in OUTPUTS[command] if name in (MODEL, REPORT)] or [
        f".gpuclust-{command}"
    ]


RESULT_NAMES = {name for command, own in OUTPUTS.items() for name in own + record_holders(command)}
