import gzip
from fractions import Fraction
from pathlib import Path

import highspy
import numpy as np
import pytest
from scipy import sparse
from support import EXAMPLES, SHARED, needs_shared

import multiagentic as ma
from multiagentic.solvers import InputError, ResultWarning
from multiagentic.solvers.exact import solve_exactly

INF = np.inf
SHOP = "ROWS\n N gain\n N waste\n L cap\nCOLUMNS\n u gain 3 waste 5\n u cap 1\nRHS\n rhs cap 7\n"
ONE_COLUMN = "NAME\nROWS\n N o\n L c\nCOLUMNS\n y o 1 c 1\n"
ONE_ROW = "max\n x\nst\n c: x <= 1\n"
SUFFIXES = [".mps", ".lp", ".mps.gz", ".LP.GZ"]
ARRAYS = ["c", "lower", "upper", "row_lower", "row_upper", "integer"]


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / ("a.mps" if "ROWS" in text else "a.lp")
        path.write_text(text, encoding="utf-8")
        return ma.read_problem(path)

    return read


def dense(matrix):
    return None if matrix is None else sparse.csr_array(matrix).toarray().tolist()


def numbers(problem):
    found = {name: getattr(problem, name).tolist() for name in ARRAYS}
    return found, dense(problem.A), dense(problem.Q), problem.offset, problem.maximize


def read_by_highs(path):
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    return highs


@pytest.mark.parametrize(
    ("head", "optimum"),
    [
        ("NAME shop\n", 0),
        ("NAME shop\nOBJSENSE MAXIMIZE\n", 21),
        ("NAME my shop\nOBJSENSE\n    MAX\n", 21),
        ("objsense\nmaximise\nNAME\n", 21),
        ("*SENSE:Maximize\nNAME shop\n", 21),
        ("*SENSE:Maximize\nNAME shop\nOBJSENSE MIN\n", 0),
        ("NAME\nOBJSENSE MAX\nOBJNAME waste\n", 35),
        ("NAME\nOBJNAME\n waste\nOBJSENSE\n MAX\n", 35),
    ],
)
def test_the_sense_and_the_name_of_the_objective(head, optimum, read):
    assert ma.solve(read(head + SHOP + "ENDATA")).objective == optimum


def test_ranges_and_bounds_in_mps(read):
    problem = read(
        "ROWS\n N o\n L l\n G g\n E up\n E down\nCOLUMNS\n a l 1 $ a remark\n b g 1D1\n"
        " M 'MARKER' 'INTORG'\n c up 1\n d down 1\n e o 1\n M 'MARKER' 'INTEND'\n f o 1\n"
        "RHS\n l 5 g 5\n r up 5 down 5\n o -4\nRANGES\n r l -2 g 2\n r up 2 down -2\n"
        "BOUNDS\n MI a\n UP a -1\n FX B b 2\n LO B d 1\n UI B e 3.5\n BV B f 1\nENDATA"
    )
    assert problem.row_lower.tolist() == [3, 5, 5, 3]
    assert problem.row_upper.tolist() == [5, 7, 7, 5]
    assert problem.lower.tolist() == [-INF, 2, 0, 1, 0, 0]
    assert problem.upper.tolist() == [-1, 2, 1, INF, 3.5, 1]
    assert problem.integer.tolist() == [False, False, True, True, True, True]
    assert (problem.offset, problem.A[1, 1]) == (4, 10)


@pytest.mark.parametrize(
    "text",
    [
        "max\n x\nst\nLazy Constraints\n c: x <= 2\nend",
        "OBJSENSE MAX\nROWS\n N o\nLAZYCONS\n L c\nCOLUMNS\n x o 1 c 1\nRHS\n c 2\nENDATA",
    ],
)
def test_lazy_constraints_are_rows(text, read):
    assert ma.solve(read(text)).objective == 2


def test_fixed_mps_with_spaces_in_names(read):
    problem = read(
        "NAME\nROWS\n N  COST\n G  ROW 1\nCOLUMNS\n"
        "    MY X      COST               2.0   ROW 1              1.0\n"
        "RHS\n              ROW 1              3.0\nENDATA\n"
    )
    assert (problem.variables, problem.rows) == (("MY X",), ("ROW 1",))
    assert ma.solve(problem).objective == 6


def test_the_forms_of_lp_rows_and_bounds(read):
    problem = read(
        "\\ a remark\nMAXIMISE\n 2x[0,0] + 3 * y(a,b) - -1e1 größe + 4 + x[0,0] /* two\nlines */\n"
        "subject   to\n -1 <= x[0,0] - z[a-b] <= 2\n r.1: y(a,b)\n + 1 =< 3\n none: >= -5\n"
        "Bounds\n z[a-b] Free\n 4 >= größe\n -Inf <= y(a,b) <= 1e30\n x[0,0] = 1\nEnd"
    )
    assert problem.variables == ("x[0,0]", "y(a,b)", "größe", "z[a-b]")
    assert (problem.c.tolist(), problem.offset) == ([3, 3, 10, 0], 4)
    assert dense(problem.A) == [[1, 0, 0, -1], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert problem.row_lower.tolist() == [-1, -INF, -5]
    assert problem.row_upper.tolist() == [2, 2, INF]
    assert problem.lower.tolist() == [1, -INF, 0, -INF]
    assert problem.upper.tolist() == [1, INF, 4, INF]


@pytest.mark.parametrize(
    "text",
    [
        "min\n obj: x + [ 2 x^2 + 2 x * y + 4 y ^ 2 ]/2\nst\nend",
        "ROWS\n N o\nCOLUMNS\n x o 1\n y o 0\nQUADOBJ\n x x 2\n x y 1\n y y 4\nENDATA",
        "ROWS\n N o\nCOLUMNS\n x o 1\n y o 0\nQSECTION o\n x x 2 y 1\n y y 4\nENDATA",
        "ROWS\n N o\nCOLUMNS\n x o 1\n y o 0\nQMATRIX\n x x 2\n x y 1\n y x 1\n y y 4\nENDATA",
    ],
)
def test_a_quadratic_objective(text, read):
    assert dense(read(text).Q) == [[2, 1], [1, 4]]


@pytest.mark.parametrize(("need", "optimum"), [(0, 0), (1, 2.5), (4, 4)])
@pytest.mark.parametrize(
    "text",
    [
        "min\n x\nst\n c: x >= {}\nbounds\n 2.5 <= x <= 9\nsemi-continuous\n x\nend",
        "ROWS\n N o\n G c\nCOLUMNS\n x o 1 c 1\nRHS\n c {}\nBOUNDS\n LO B x 2.5\n SC B x 9\nENDATA",
    ],
)
def test_a_semicontinuous_variable_is_zero_or_within_its_bounds(text, need, optimum, read):
    found = ma.solve(read(text.format(need)))
    assert dict(found.x) == pytest.approx({"x": optimum, "x.on": float(optimum > 0)})


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_decimals_count_as_written(suffix, read, tmp_path):
    a, b, c = "0.10000000000000000001", "0.30000000000000000007", "1.00000000000000000003"
    optimum = Fraction(c) * Fraction(b) / Fraction(a) + Fraction(a)
    for text in (
        f"max\n {c} x + {a}\nst\n r: {a} x <= {b}\nend",
        f"OBJSENSE MAX\nROWS\n N o\n G r\nCOLUMNS\n x o {c} r {a}\nRHS\n r 0.1 o -{a}\n"
        "RANGES\n r 0.20000000000000000007\nENDATA",
    ):
        problem = read(text)
        problem.write(path := tmp_path / f"again{suffix}")
        assert solve_exactly(problem).objective == optimum
        assert solve_exactly(ma.read_problem(path)).objective == optimum
        assert solve_exactly(problem._with(c=np.zeros(1))).objective == Fraction(a)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Maximize\n x\nSubject To\n c: 2 x <= 9\nGenerals\n X\nEnd", "line 6.*is it x"),
        ("NAME\nROWS\n N o\nCOLUMNS\n y o 1\nBOUNDS\n UP b Y 1\nENDATA", "line 7"),
        ("NAME\nOBJSENSE\n BEST\nROWS\n N o\nCOLUMNS\n y o 1\nENDATA", "line 3"),
        ("NAME\nROWS\n N o\nCOLUMNS\n y o 1,5\nENDATA", "line 5: '1,5' is not a number"),
        ("OBJNAME c\n" + ONE_COLUMN + "ENDATA", "not a row of type N"),
        (ONE_COLUMN, "cut short"),
        (ONE_COLUMN + " y d 1\nENDATA", "line 7: 'd' is not listed"),
        (ONE_COLUMN + " y c 2\nENDATA", "two coefficients"),
        (ONE_COLUMN + "RHS\n r c 1\n s c 2\nENDATA", "under RHS twice"),
        (ONE_COLUMN + "BOUNDS\n UP b y 1\n UP b y 2\nENDATA", "another UP bound"),
        (ONE_COLUMN + "BOUNDS\n UP b y\nENDATA", "'y' is not a number"),
        (ONE_COLUMN + "SOS\n S1 s\n y 1\nENDATA", "SOS constraints are not supported"),
        (ONE_COLUMN + "QCMATRIX c\n y y 1\nENDATA", "quadratic rows are not supported"),
        (ONE_COLUMN + "QSECTION c\n y y 1\nENDATA", "quadratic rows are not supported"),
        ("max\n 1e300 x\nst\n c: x <= 1\nend", "a cost is 1e20"),
        ("max\n 1e-99999999 x + x\nend", "not a number"),
        ("max\n x\nst\n c: 1e-300 x <= 1\nend", "x's coefficient in c .* between 1e-12 and 1e15"),
        ("max\n x y\nend", "line 2: expected"),
        ("max\n 1,5x\nend", "line 2: expected"),
        ("max\n x/2\nend", "line 2: expected"),
        ("max\n 2(x + y)\nend", "line 2: expected"),
        ("min\n [ x^2 ]\nend", "/ 2"),
        ("", "is empty"),
        (ONE_ROW, "expected End"),
        (ONE_ROW + "end\n d: x <= 0", "nothing after End"),
        (ONE_ROW + " c: x <= 2\nend", "'c' twice"),
        (ONE_ROW + " x >= 2 y\n - x <= 3\nend", "line 5: expected a new line"),
        (ONE_ROW + " 1 <= x >= 0\nend", "a lower and an upper"),
        (ONE_ROW + " d: x >= 1e30\nend", "limit of d is infinite"),
        (ONE_ROW + " q: [ x^2 ] <= 1\nend", "quadratic rows are not supported"),
        (ONE_ROW + " i: b = 1 -> x <= 0\nend", "indicator constraints are not supported"),
        (ONE_ROW + "SOS\n s: S1 :: x:1\nend", "SOS constraints are not supported"),
        (ONE_ROW + "bounds\n x >= 1\nsemi\n x\nend", "x needs finite bounds"),
        ("max\nx + bin\ngeneral\nbin\nx\nend", "a variable or a section"),
    ],
)
def test_slips_in_a_file(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)


def test_doubtful_bounds_warn(read):
    with pytest.warns(ResultWarning, match="in no row, nor in the objective: z"):
        read(ONE_ROW + "bounds\n z <= 3\nend")
    with pytest.warns(ResultWarning, match="y has a negative upper bound"):
        read(ONE_COLUMN + "BOUNDS\n UP b y -1\nENDATA")
    with pytest.warns(ResultWarning, match="x is read with no lower bound"):
        read("\\ Generated by MPModelProtoExporter\n" + ONE_ROW + "bounds\n x <= 3\nend")


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".mps", ".lp"])
def test_a_file_that_is_cut_short_is_refused(suffix, read, tmp_path):
    random_program(np.random.default_rng(1)).write(path := tmp_path / f"whole{suffix}")
    text = path.read_text(encoding="utf-8").rstrip()
    for cut in range(len(text) - 300, len(text)):
        with pytest.raises(InputError):
            read(text[:cut])


def test_compressed_files(tmp_path):
    content = gzip.compress(b"\xef\xbb\xbf" + (EXAMPLES / "bakery.lp").read_bytes())
    (path := tmp_path / "bakery.lp.gz").write_bytes(content)
    assert numbers(ma.read_problem(path)) == numbers(ma.read_problem(EXAMPLES / "bakery.lp"))
    for damaged in (content[:-20], b"plain text"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="not a whole gzip file"):
            ma.read_problem(path)


def random_program(rng):
    awkward = ["st.", "End", "free", "inf", "e1", "1", "x1", "oak door", "oak_door", "x[0,0]", "*"]
    awkward += ["RHS", "obj", "größe", "a\nb", "subject", "to", "'MARKER'", "$", "", 'a\\"b', "St"]
    kinds = [(0, INF), (-INF, INF), (-INF, -1.5), (-2, 3.5), (0, 1), (2, 2), (1 / 3, INF)]
    m, n = 5, 6
    options = {
        "bounds": [kinds[k] for k in rng.integers(0, len(kinds), n)],
        "variables": rng.permutation(awkward)[:n],
        "offset": rng.normal(),
    }
    c = rng.normal(size=n) * (rng.random(n) < 0.7)
    if rng.random() < 0.3:
        root = rng.normal(size=(n, n))
        problem = ma.QuadraticProgram(root @ root.T, c, **options)
    else:
        integer = rng.random(n) < 0.4
        problem = ma.LinearProgram(c, integer=integer, maximize=rng.random() < 0.5, **options)
    limit = 20 * rng.random()
    return problem._with(
        A=rng.normal(size=(m, n)) * (rng.random((m, n)) < 0.5),
        row_lower=np.array([-INF, -limit, -limit / 7, 0, -INF]),
        row_upper=np.array([limit, INF, limit, 0, INF]),
        rows=tuple(rng.permutation(awkward)[:m].tolist()),
    )


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_written_program_reads_back_the_same(suffix, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / f"plan{suffix}"
    for _ in range(40):
        problem = random_program(rng)
        problem.write(path)
        again = ma.read_problem(path)
        assert numbers(again) == numbers(problem)
        assert (again.variables, again.rows) == (problem.variables, problem.rows)


@pytest.mark.parametrize("suffix", [".mps", ".lp"])
def test_highs_reads_what_is_written(suffix, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / f"plan{suffix}"
    rows = [0, 1, 2, 3, 4] if suffix == ".mps" else [0, 1, 2, 2, 3, 4]
    for _ in range(40):
        problem = random_program(rng)
        problem.write(path)
        lp = read_by_highs(path).getLp()
        assert (list(lp.col_cost_), lp.offset_) == (problem.c.tolist(), problem.offset)
        assert (lp.col_lower_, lp.col_upper_) == (problem.lower.tolist(), problem.upper.tolist())
        assert sum(map(int, lp.integrality_)) == problem.integer.sum()
        assert dense(matrix_of(lp)) == problem.A[rows].tolist()


def matrix_of(lp):
    entries = (lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_)
    return sparse.csc_array(entries, shape=(lp.num_row_, lp.num_col_))


def test_sizes_that_a_file_cannot_hold(tmp_path):
    path = tmp_path / "plan.lp"
    with pytest.raises(InputError, match="1e15"):
        ma.LinearProgram([1], A_ub=[[1e15]], b_ub=[1]).write(path)
    with pytest.warns(ResultWarning, match="left out"):
        ma.LinearProgram([1, 1], A_ub=[[1e-13, 1]], b_ub=[1]).write(path)
    assert dense(ma.read_problem(path).A) == [[0, 1]]


def test_a_program_is_saved_whole_or_not_at_all(tmp_path, monkeypatch):
    program, old = ma.LinearProgram([1, 2]), tmp_path / "plan.lp"
    with pytest.raises(InputError, match="cannot be saved"):
        program.write(tmp_path / "absent" / "plan.lp")

    def interrupted(self, content):
        self.write_text("half")
        raise KeyboardInterrupt

    old.write_text("old")
    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        program.write(old)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("data/lp/*.mps")), ids=lambda path: path.stem)
def test_netlib_and_miplib_read_as_highs_reads_them(path):
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("small_matrix_value", 1e-12)
    highs.readModel(str(path))
    problem, lp = ma.read_problem(path), highs.getLp()
    assert (problem.variables, problem.rows) == (tuple(lp.col_names_), tuple(lp.row_names_))
    assert (problem.c.tolist(), problem.offset) == (list(lp.col_cost_), lp.offset_)
    assert (problem.lower.tolist(), problem.upper.tolist()) == (lp.col_lower_, lp.col_upper_)
    assert problem.row_lower.tolist() == lp.row_lower_
    assert problem.row_upper.tolist() == lp.row_upper_
    assert problem.integer.sum() == sum(map(int, lp.integrality_))
    assert (matrix_of(lp) != problem.A).nnz == 0
