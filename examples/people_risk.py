"""Eight simulated managers choose between lotteries. How many would overlook a boiler's blast?"""

from pathlib import Path

import pandas as pd

import multiagentic as ma

choices = pd.read_csv(Path(__file__).with_name("people.csv"))
managers = ma.blackswan.fit_people(choices, one_power=True, blind_zone=True, rng=0)
print(managers)

boiler = ma.read_mdp(Path(__file__).with_name("boiler.csv"))
policy = ma.perceive(boiler, person=managers.person, discount=0.99, rng=0).plans["human"]
print(ma.black_swans(boiler, policy=policy, person=managers, discount=0.99))

Path("out").mkdir(exist_ok=True)
managers.plot().savefig("out/people.png")
