"""A steam boiler by the week, and the blast that a manager overlooks. The figures are invented."""

from pathlib import Path

import multiagentic as ma

boiler = ma.read_mdp(Path(__file__).with_name("boiler.csv"))
views = ma.perceive(boiler, discount=0.99, rng=0)
print(views.table, views.plans["ground"].policy, views.plans["human"].policy, sep="\n")

found = ma.black_swans(boiler, policy=views.plans["human"], discount=0.99)
print(
    found.table, f"The probability of one in ten years is {found.chance_within(520):.0%}.", sep="\n"
)

Path("out").mkdir(exist_ok=True)
found.plot().savefig("out/boiler.png")
