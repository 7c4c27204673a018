"""The table of payoffs that every valuation gives."""

import pandas as pd


def ranked_table(payoffs: pd.Series, *others: pd.Series | None) -> pd.DataFrame:
    table = pd.concat([payoffs, *others], axis=1)
    table.insert(0, "rank", payoffs.rank(method="min", ascending=False).astype(int))
    return table.sort_values("rank", kind="stable").reset_index()
