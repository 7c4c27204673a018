"""Boundary certainty, and the attack's success, against the share of examples published."""

from typing import Any

import pandas as pd

from multiagentic import plots

TITLES = {"max": "largest", "top": "top-5% mean", "mean": "mean"}
_TRANSPARENCY = "transparency: share of the examples published"
_BASELINES = {
    "the model": ("knowing the model", ":"),
    "everything": ("every row published", "-."),
    "nothing": ("nothing published", "--"),
}


def draw_certainty(
    axes: Any, curve: pd.DataFrame, metric: str, kappa: float, level: float | None
) -> None:
    for name, title in TITLES.items():
        values, half_width = curve[name], 2 * curve[f"{name}_stderr"]
        plots.band(
            axes, curve["transparency"], values, values - half_width, values + half_width, title
        )
    axes.axhline(kappa, color="black", linewidth=0.8, linestyle="--", label=f"κ = {kappa:g}")
    _circle(axes, curve, curve[metric], level)
    axes.set(xlabel=_TRANSPARENCY, ylabel="boundary certainty")
    axes.legend(frameon=False)


def draw_attack(
    axes: Any, curve: pd.DataFrame, approved: pd.Series, attack: pd.DataFrame, level: float | None
) -> None:
    label = "a copy fitted on the examples"
    axes.plot(curve["transparency"], approved, ".-", color=plots.COLOURS[4], label=label)
    for name, (title, style) in _BASELINES.items():
        axes.axhline(attack.loc[name, "approved"], color="0.4", linestyle=style, label=title)
    _circle(axes, curve, approved, level)
    axes.set_ylim(bottom=0)
    axes.set(xlabel=_TRANSPARENCY, ylabel="approved after an edit")
    axes.set_title(f"An attack by {attack['tried'].iloc[0]:,} refused people")
    axes.legend(frameon=False)


def _circle(axes: Any, curve: pd.DataFrame, values: pd.Series, level: float | None) -> None:
    if level is not None:
        place = curve.loc[level, "transparency"], values[level]
        axes.plot(*place, "ko", fillstyle="none", markersize=11, label="chosen")
