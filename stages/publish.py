"""Push the checkpoints, their configs, the report and the model card to the bucket."""

from typing import Any

from spherical.hub.settings import PublishSettings
from spherical.workflows import paths
from spherical.workflows.stamps import run_stage


def main(models: list[str], publish: dict[str, Any]) -> None:
    if paths.in_experiment():
        print("This is a DVC experiment, so nothing is published.")
    elif not publish["bucket"]:
        print(
            "Nothing was published. To publish, run `hf auth login` and set publish.bucket in "
            "params.yaml to hf://buckets/NAMESPACE/NAME/PREFIX."
        )
    else:
        from spherical.hub.run import publish_run

        print(publish_run(paths.OUTPUT, models, PublishSettings(**publish)))


if __name__ == "__main__":
    run_stage("publish", main)
