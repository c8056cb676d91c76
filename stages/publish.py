"""Push the checkpoints, their configs, the report and the model card to the bucket."""

import os

from spherical.errors import exit_on_error
from stages import paths
from stages.params import read_params

DOCUMENTS = ["report.md", "details.md", "metrics.json", "latency.json"]


def main() -> None:
    params = read_params()
    settings = params.publish
    if "DVC_EXP_BASELINE_REV" in os.environ:
        print("This is a DVC experiment, so nothing is published.")
        return
    if not settings.bucket:
        print(
            "Nothing was published. To publish, run `hf auth login` and set publish.bucket in "
            "params.yaml to hf://buckets/NAMESPACE/NAME/PREFIX."
        )
        return

    from spherical.hub.publish import publish

    weights = [paths.checkpoint(name) for name in params.models]
    sources = [
        *weights,
        *(path.with_suffix(".json") for path in weights),
        *(paths.OUTPUT / name for name in DOCUMENTS),
        *sorted((paths.OUTPUT / "figures").glob("*.png")),
    ]
    files = {path.relative_to(paths.OUTPUT).as_posix(): path.read_bytes() for path in sources}
    files["README.md"] = (paths.OUTPUT / "model_card.md").read_bytes()
    result = publish(settings.bucket, files, settings.private, settings.timeout_seconds)
    print(
        f"{'Published' if result.uploaded else 'Already published'}: "
        f"{settings.bucket.rstrip('/')}/runs/{result.run} "
        f"({'private' if result.private else 'public'} bucket)"
    )


if __name__ == "__main__":
    with exit_on_error():
        main()
