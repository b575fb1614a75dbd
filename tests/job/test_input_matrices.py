import io

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from sdcor_spark.errors import InputError
from sdcor_spark.inputs import matrices
from sdcor_spark.inputs.matrices import decode

X = np.arange(6.0).reshape(3, 2)


def saved(format, **variables):
    stream = io.BytesIO()
    if format == "mat":
        scipy.io.savemat(stream, variables)
    else:
        np.savez_compressed(stream, **variables)
    return stream.getvalue()


def test_a_matlab_v73_file_equals_the_published_table(labelled_data):
    table = decode((labelled_data / "mat" / "mammography_v73.mat").read_bytes(), "mat", "a.mat")
    published = pd.read_parquet(labelled_data / "paper" / "mammography.parquet")
    pd.testing.assert_frame_equal(table, published, check_dtype=False)


@pytest.mark.parametrize(
    ("format", "matrix"),
    [("mat", scipy.sparse.csc_matrix(X)), ("npz", X.astype(">f2")), ("npz", np.asfortranarray(X, "uint8"))],
)
def test_any_matrix_of_numbers_is_read_and_labels_are_optional(format, matrix):
    assert decode(saved(format, X=matrix), format, "a").to_dict("list") == {"f0": [0, 2, 4], "f1": [1, 3, 5]}


@pytest.mark.parametrize("format", ["mat", "npz"])
@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"data": X}, "no variable X. It holds: data"),
        ({"X": X, "y": [0, 1]}, "but X has 3 rows"),
        ({"X": np.zeros((2, 2, 2))}, "rows by columns"),
        ({"X": X * 1j}, "not a matrix of real numbers"),
    ],
)
def test_the_wrong_contents_are_named(format, variables, complaint):
    with pytest.raises(InputError, match=complaint):
        decode(saved(format, **variables), format, "a")


@pytest.mark.parametrize("format", ["mat", "npz"])
def test_a_file_cut_anywhere_is_refused(format):
    data = saved(format, X=X)
    for length in range(1, len(data), 7):
        with pytest.raises(InputError, match=r"a\.file"):
            decode(data[:length], format, "a.file")


def test_a_pickle_is_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "loaded").touch, ()

    with pytest.raises(InputError, match="not a matrix of real numbers"):
        decode(saved("npz", X=np.array([Trap()])), "npz", "a")
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize("format", ["mat", "npz"])
def test_a_matrix_over_the_limit_is_refused(format, monkeypatch):
    monkeypatch.setattr(matrices, "MAX_VALUES", 5)
    with pytest.raises(InputError, match="over the limit of 5 values"):
        decode(saved(format, X=X), format, "a")
