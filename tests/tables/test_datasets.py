import numpy as np
import pandas as pd
import pytest
import sklearn

from multiagentic.tables.datasets import encode, split_rows

TRAIN = pd.DataFrame(
    {
        "colour": ["red", "Green", "RED", ""],
        "size": [1.0, np.nan, 2.0, 9.0],
        "blank": np.nan,
        "review": ["very good", "good", "bad bad", ""],
    }
)
TEST = pd.DataFrame({"colour": ["blue"], "size": np.nan, "blank": np.nan, "review": "good news"})
KINDS = {"colour": "category", "size": "number", "blank": "number"}


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_the_training_rows_set_the_medians_and_categories(output):
    with sklearn.config_context(transform_output=output):
        (train, test), sources = encode(KINDS, [TRAIN, TEST])
    assert sources == ["colour", "colour", "colour", "size", "blank"]
    assert train.tolist() == [[0, 0, 1, 1, 0], [0, 1, 0, 2, 0], [0, 0, 1, 2, 0], [1, 0, 0, 9, 0]]
    assert test.tolist() == [[0, 0, 0, 2, 0]]


def test_text_makes_the_matrices_sparse():
    (train, test), sources = encode({"review": "text", "size": "number"}, [TRAIN, TEST])
    assert sources == ["review", "review", "review", "size"]
    assert train.toarray().tolist() == [[0, 1, 1, 1], [0, 1, 0, 2], [2, 0, 0, 2], [0, 0, 0, 9]]
    assert test.toarray().tolist() == [[0, 1, 0, 2]]


def test_a_stratified_split_takes_a_class_of_one_row():
    target = pd.Series(["a"] * 60 + ["b"] * 20 + ["c"])
    train, test = split_rows(target, True, [0.25], 0)
    assert sorted([*train, *test]) == list(range(81))
    assert target[test].value_counts().to_dict() == {"a": 15, "b": 5}
