"""Writes down what a release does. `pin` starts this, with the release's packages first on the path."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import kafka2bq
from kafka2bq_loadtest.stack import DATASET
from kafka2bq_loadtest.stack.local import Broker, local_stack
from tests.release.stored import STORED
from tests.release.surface import SURFACES, observe


def main(packages, source, destination, *names):
    assert Path(kafka2bq.__file__).is_relative_to(packages), f"{kafka2bq.__file__} is not the release's."
    Path(destination).mkdir(parents=True, exist_ok=True)
    with local_stack(Broker.APACHE) as stack:
        for name in names or [*SURFACES, *STORED]:
            print(name, file=sys.stderr)
            stack.bigquery.reset()
            stack.bigquery.create_dataset(DATASET)
            with TemporaryDirectory() as folder:
                if name in SURFACES:
                    given = {"stack": stack, "tmp_path": Path(folder), "chart": Path(source, "helm/kafka2bq")}
                    file, text = f"{name}.txt", "\n".join(sorted(observe(name, given.get)))
                else:
                    file, text = f"{name}.json", json.dumps(STORED[name](stack, Path(folder)), indent=1)
            Path(destination, file).write_text(f"{text}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
