"""Pictures of the audit and the lens."""

from pathlib import Path

import numpy as np

from spherical.report.plotting import log_scale, picture, short
from spherical.report.results import Results

FLOOR = 1e-8
# The lines often coincide, so each must show through the others.
ERROR_STYLES = {
    "icosahedral": ".-",
    "generic": "o-",
    "reflection": "+:",
    "polar": "s-",
    "aliasing": "x",
}


def errors(results: Results, path: Path) -> None:
    with picture(path, 1, len(results.audit), (_width(results, 2.5), 3.5), sharey=True) as [axes]:
        for panel, (name, audit) in zip(axes, results.audit.items(), strict=True):
            layers = audit["layers"]
            for kind in [*results.families, "aliasing"]:
                values = np.array([layer[kind] for layer in layers.values()], float).clip(min=FLOOR)
                panel.plot(values, ERROR_STYLES[kind], label=kind, fillstyle="none")
            panel.set_xticks(range(len(layers)), map(short, layers))
            log_scale(panel)
            panel.minorticks_off()
            panel.set(title=name, ylim=(FLOOR / 2, 5))
            panel.tick_params("x", rotation=90)
        axes[0].set_ylabel("relative error")
        legend = axes[0].get_legend_handles_labels()
        axes[0].figure.legend(*legend, loc="outside upper center", ncols=5)


def tilt(results: Results, path: Path) -> None:
    scale, label = results.shown_as
    with picture(path, 1, 1 if results.polar else 2) as [[*tilts, removed]]:
        for name, lens in results.lens.items():
            for tilted in tilts:
                angles = [float(angle) for angle in lens["tilt"]]
                tilted.plot(angles, scale * np.array([*lens["tilt"].values()]), ".-")
            lost = scale * np.array(lens["lost_without_degree"])
            removed.plot(np.mean(lens["degree_groups"], axis=1), lost, ".-", label=name)
        for tilted in tilts:
            tilted.set(xlabel="tilt (degrees)", ylabel=f"validation {label}")
            tilted.set_ylim(0, 102 if results.task.is_share else 1.05 * tilted.get_ylim()[1])
        change = "loss of" if results.task.higher_is_better else "rise in"
        removed.set(xlabel="degree removed from the input", ylabel=f"{change} {label}")
        removed.locator_params("x", integer=True)
        removed.figure.legend(loc="outside upper center", ncols=3 * (1 + len(tilts)))


def power(results: Results, path: Path) -> None:
    models = results.lens
    with picture(path, 1, len(models), (_width(results, 2.9), 3.0)) as [axes]:
        for panel, (name, lens) in zip(axes, models.items(), strict=True):
            layers = lens["power"]
            table = np.full((len(layers), max(len(p["shares"]) for p in layers.values())), np.nan)
            for row, layer in zip(table, layers.values(), strict=True):
                row[: len(layer["shares"])] = layer["shares"]
            image = panel.imshow(np.log10(table.clip(min=1e-4)), vmin=-4, vmax=0, aspect="auto")
            labels = [
                f"{short(key)} ({layer['effective_degrees']:.1f})" for key, layer in layers.items()
            ]
            panel.set_yticks(range(len(layers)), labels, fontsize=7)
            panel.set(title=name, xlabel="degree")
            panel.locator_params("x", integer=True)
        axes[0].figure.colorbar(image, ax=axes, label="log10 share of power")


def filters(results: Results, path: Path) -> None:
    found = {
        f"{name}\n{short(layer)}": description
        for name, lens in results.lens.items()
        for layer, description in lens["filters"].items()
    }
    if not found:
        return
    with picture(path, 2, len(found), (1.8, 2.0)) as axes:
        for (spectrum, profile), (title, description) in zip(axes.T, found.items(), strict=True):
            spectrum.plot(np.transpose(description["spectra"]), ".-", linewidth=1)
            profiles = np.transpose(description["profiles"])
            profile.plot(np.linspace(0, 180, len(profiles)), profiles, linewidth=1)
            spectrum.set(title=title, xlabel="degree")
            spectrum.locator_params("x", integer=True)
            profile.set(xlabel="angle (degrees)", xticks=[0, 90, 180])
        axes[0, 0].set_ylabel("gain")
        axes[1, 0].set_ylabel("kernel")


def turns(results: Results, path: Path) -> None:
    models = {name: lens for name, lens in results.lens.items() if lens["one_turn"]}
    if not models:
        return
    with picture(path, 2 if results.polar else 3, len(models), (_width(results, 2.5), 2.2)) as axes:
        for (curve, one, *rest), (name, lens) in zip(axes.T, models.items(), strict=True):
            logit, energy = lens["one_turn"]["logit"], np.array(lens["one_turn"]["energy"][:31])
            curve.plot(np.linspace(0, 360, len(logit), endpoint=False), logit)
            # A flat line must look flat, and not be magnified until rounding shows.
            reach = max(np.ptp(logit) * 0.6, 0.5)
            middle = (max(logit) + min(logit)) / 2
            curve.set(title=name, xlabel="angle a (degrees)", ylim=(middle - reach, middle + reach))
            one.bar(range(len(energy)), energy)
            one.set(xlabel="frequency in a", ylim=(1e-10, 2), xticks=range(0, len(energy), 5))
            log_scale(one)
            for two in rest:
                shares = np.log10(np.clip(lens["two_turns"]["energy"], 1e-10, None))
                image = two.imshow(shares, origin="lower", vmin=-10, vmax=0)
                two.set(xlabel="frequency in b", ylabel="frequency in a")
        axes[0, 0].set_ylabel("logit")
        axes[1, 0].set_ylabel("share of energy")
        if not results.polar:
            axes[0, 0].figure.colorbar(image, ax=axes[2], label="log10 share")


def _width(results: Results, least: float) -> float:
    """Of each model's panel, so that a single one has room for its legend too."""
    return max(least, 6 / len(results.metrics))
