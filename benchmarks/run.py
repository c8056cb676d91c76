"""Time our layers and the peers' side by side, into results.json and setup.json."""

import argparse
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from tqdm import tqdm

from benchmarks.agreement import check_agreement
from benchmarks.cases import SIZES, Entry, Size, races
from benchmarks.grids import Shape
from benchmarks.peers import PeerClassifier, convolutions
from benchmarks.rings import ring_rows
from benchmarks.timing import Call, fastest, medians, step
from spherical import make_model
from spherical.analysis.latency import describe_machine
from spherical.export import to_onnx
from spherical.files import rounded, write_json
from spherical.layers.spectral import ZonalFilter
from spherical.training.resources import keep_freed_memory

FOLDER = Path(__file__).parent
LIBRARIES = "torch-harmonics", "e3nn", "ducc0", "shtns", "onnxruntime"
Row = dict[str, Any]


def race_rows(ours: Mapping[str, Call], peers: Mapping[str, Mapping[Shape, Call]]) -> list[Row]:
    """A row for each of our cases against each peer, on that peer's fastest grid."""
    # The first call may compile.
    for call in ours.values():
        call()
    grids = {peer: fastest(calls) for peer, calls in peers.items()}
    times = medians({**ours, **{peer: peers[peer][grid] for peer, grid in grids.items()}})
    return [
        {
            "case": case,
            "peer": peer,
            "ours_ms": times[case],
            "peer_ms": times[peer],
            "peer_grid": "{}×{}".format(*grid),
            "grids_tried": " ".join("{}×{}".format(*shape) for shape in peers[peer]),
        }
        for case in ours
        for peer, grid in grids.items()
    ]


def layer_step(entry: Entry, batch: int, training: bool) -> Call:
    module, shape = entry
    return step(module, torch.randn([size or batch for size in shape]), training)


def layer_rows(size: Size, only: str) -> list[Row]:
    rows = []
    modes = [
        ("batch 1", 1, False),
        ("inference", size.batch, False),
        ("training", size.batch, True),
    ]
    for race in tqdm(races(size), desc=f"rank {size.rank}, lmax {size.lmax}", disable=None):
        if not any(only in layer for layer in race.ours):
            continue
        for mode, batch, training in modes:
            call = partial(layer_step, batch=batch, training=training)
            ours = {layer: call(entry) for layer, entry in race.ours.items()}
            peers = {
                peer: {shape: call(entry) for shape, entry in entries.items()}
                for peer, entries in race.peers.items()
            }
            with torch.set_grad_enabled(training):
                found = race_rows(ours, peers)
            for row in found:
                facts = {"layer": row["case"], "rank": size.rank, "lmax": size.lmax}
                facts |= {"channels": race.channels, "heads": race.heads}
                facts |= {"mode": mode, "batch": batch}
                case = ", ".join(f"{k} {v}" for k, v in facts.items() if v).removeprefix("layer ")
                rows.append(row | {"case": case} | facts)
    return rows


def classifier_rows() -> tuple[list[Row], list[str]]:
    """The whole `spectral` network at batch 1, eager and in ONNX Runtime; and failed exports."""
    model, signal = make_model("spectral").eval(), torch.rand(1, 162)
    first, second = (convolutions(6, 162, ZonalFilter(inputs, 16, 6)) for inputs in (1, 16))
    eager: dict[str, dict[Shape, Call]] = {peer: {} for peer in first}
    exported: dict[str, dict[Shape, Call]] = {peer: {} for peer in first}
    for peer, layers in first.items():
        for shape, layer in layers.items():
            network = PeerClassifier(layer, second[peer][shape], layer.areas).eval()
            image = torch.rand(1, 1, *shape)
            eager[peer][shape] = partial(network, image)
            with suppress(torch.onnx.OnnxExporterError):
                exported[peer][shape] = _exported(network, image)
    failures = [peer for peer, calls in exported.items() if not calls]
    in_runtime = {
        peer if calls else f"{peer}, eager": calls or eager[peer]
        for peer, calls in exported.items()
    }
    case, ours = "spectral classifier, batch 1", _onnx_call(to_onnx(model), signal)
    with torch.inference_mode():
        rows = race_rows({case: partial(model, signal)}, eager)
        return rows + race_rows({f"{case}, ONNX Runtime": ours}, in_runtime), failures


def _exported(network: PeerClassifier, image: torch.Tensor) -> Call:
    program: Any = torch.onnx.export(network, (image,), verbose=False)
    call = _onnx_call(program.model_proto.SerializeToString(), image)
    torch.testing.assert_close(torch.tensor(call()[0]), network(image), atol=1e-3, rtol=1e-3)
    return call


def _onnx_call(content: bytes, values: torch.Tensor) -> Callable[[], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(content, options)
    return partial(session.run, None, {session.get_inputs()[0].name: values.numpy()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", nargs=2, metavar=("LAYER", "RANKS"), help="print, do not save")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    keep_freed_memory()
    if arguments.only:
        layer, ranks = arguments.only
        for size in SIZES[:4]:
            for r in layer_rows(size, layer) if str(size.rank) in ranks else []:
                ratio = r["peer_ms"] / r["ours_ms"]
                peer = f"{r['peer']} on {r['peer_grid']}"
                print(f"{r['case']}: {r['ours_ms']:.3g} ms, {ratio:.1f}× {peer}")
        return

    agreement = {f"lmax {size.lmax}": check_agreement(size.rank, size.lmax) for size in SIZES[:3]}
    rows, failures = classifier_rows()
    rows += [row for size in SIZES for row in layer_rows(size, "")]
    setup = {
        "machine": describe_machine(),
        "versions": {
            name: version(name) for name in LIBRARIES if find_spec(name.replace("-", "_"))
        },
        "agreement": agreement,
        "failed_exports": failures,
    }
    rows += ring_rows()
    write_json(FOLDER / "results.json", rounded(rows))
    write_json(FOLDER / "setup.json", rounded(setup, 2))


if __name__ == "__main__":
    main()
