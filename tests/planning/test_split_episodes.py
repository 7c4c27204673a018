import pandas as pd
import pytest

from multiagentic.models.decisions.split_episodes import split_episode_notes


def notes(episodes, segments):
    log = pd.DataFrame({"episode": list(episodes), "segment": list(segments)})
    return split_episode_notes(log, log["segment"].eq(log["segment"].shift()).to_numpy())


@pytest.mark.parametrize("damage", ["?", "c"])
@pytest.mark.parametrize("row", range(8))
def test_a_damaged_episode_is_named(row, damage):
    episodes = list("aaaabbbbcccc")
    episodes[row] = damage
    (note,) = notes(episodes, "000000001111" if row != 7 else "000011112222")
    assert any(f"Row {near} " in note for near in (row - 1, row))


def test_a_damaged_segment_inside_another():
    assert "Row 2 " in notes("aaaaaaaaa", "00?001111")[0]


@pytest.mark.parametrize(
    ("episodes", "segments"),
    [("aaabbbbb", "00100112"), ("abababab", "00000000"), ("abcd", "0000"), ("a", "0")],
)
def test_short_segments_and_interleaved_episodes_are_no_strays(episodes, segments):
    assert notes(episodes, segments) == ()
