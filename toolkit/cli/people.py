"""``multiagentic people``."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import flag

if TYPE_CHECKING:
    import pandas as pd

    from multiagentic.blackswan import PeopleFit


@dataclass(frozen=True)
class PopulationFlags(FlagGroup):
    heading = "The fit of a population"

    one_power: Annotated[bool, flag("Gains and losses share a power.", "--one-power")] = False
    blind_zone: Annotated[bool, flag("Fit each person's blind zone.", "--blind-zone")] = False
    draws: Annotated[int, typer.Option(metavar="N", help="The draws in each of 4 chains.")] = 500

    def fit(self, choices: "pd.DataFrame", file: Path, seed: int) -> "PeopleFit":
        from multiagentic.blackswan import fit_people
        from multiagentic.planning.files import errors_naming

        with errors_naming(file), output.notes_only():
            return fit_people(
                choices,
                one_power=self.one_power,
                blind_zone=self.blind_zone,
                draws=self.draws,
                rng=seed,
            )


def people(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV, xlsx or Parquet file.")],
    *,
    seed: options.Seed = 0,
    population: PopulationFlags,
    saving: options.Output,
    reading: options.Reading,
) -> None:
    """Fit prospect theory to many people's choices between lotteries.

    FILE has a row for each outcome, with the columns person, trial, lottery, outcome, probability
    and chosen. That is yes or no, or how often the lottery was chosen, or its share of a column
    count. --out saves each person's parameters. To find the losses that these people would miss,
    give FILE to 'blackswan' as --choices.

    Example: multiagentic people examples/people.csv --one-power
    """
    from multiagentic.blackswan.files import read_choices

    saving.require_writable(file)
    output.report(population.fit(read_choices(file, reading.format()), file, seed), saving)
