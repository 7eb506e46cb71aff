"""h5py_peer.py check|write FOLDER: the other side of formats_test.cpp."""

import sys
from pathlib import Path

import h5py
import numpy as np

ROWS, COLUMNS = np.indices((40, 30), dtype=np.uint64)
SPIN = [("is_up", "?"), ("turns", "<i2")]
# In another order than the struct's, and without its padding.
PARTICLE = [("state", SPIN), ("mass", "<f8"), ("position", "<f4", 3)]
ARRAYS = {
    "u": 1_000_000 + 1000 * ROWS + COLUMNS,
    "particles": np.array([((True, -7), 0.25, (1, 2, 3))] * 3, dtype=PARTICLE),
    "waves": np.full(3, 1 - 2j),
    "points": np.array([[4, 5]] * 3, dtype=np.int32),
    "blobs": np.array([b"abcde"] * 3, dtype="V5"),
    "flags/set": np.ones(3, dtype=bool),
    "count": np.array(-5, dtype=np.int8),
}
ATTRIBUTES = {"step": 12, "time": 0.5, "case": "θ wave", "offsets": [0, 3, 9]}


def expect_equal(found, expected):
    if expected.dtype.names:
        assert set(found.dtype.names) == set(expected.dtype.names)
        for name in expected.dtype.names:
            expect_equal(found[name], expected[name])
    else:
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.tobytes() == expected.tobytes()


def check(folder):
    with h5py.File(folder / "saved.h5") as file:
        assert len(file) == len(ARRAYS)
        for name, expected in ARRAYS.items():
            dataset = file[name.replace("/", "%2F")]
            assert dataset.chunks is None
            expect_equal(dataset[...], expected)
        found = {name: np.asarray(value).tolist() for name, value in file.attrs.items()}
        assert found == ATTRIBUTES | {"case": ATTRIBUTES["case"].encode(), "placid_format": 1}


def write_file(path, swapped=False, libver=None, **storage):
    with h5py.File(path, "w", libver=libver) as file:
        for name, values in ARRAYS.items():
            stored = values.astype(values.dtype.newbyteorder()) if swapped else values
            file.create_dataset(name, data=stored, **(storage if values.ndim else {}))
        file.attrs.update(ATTRIBUTES | {"matrix": np.eye(2), "words": ["a", "b"], "on": True})
        if swapped:
            file.attrs["step"] = np.array([12], dtype=">u2")
            file.attrs["time"] = np.array(0.5, dtype=">f4")
            file.attrs["case"] = np.bytes_("θ wave".encode())


def write(folder):
    write_file(folder / "plain")
    write_file(folder / "chunked", chunks=True)
    write_file(folder / "compressed", compression="gzip", shuffle=True, fletcher32=True)
    write_file(folder / "swapped", swapped=True)
    write_file(folder / "newest", libver="latest", compression="gzip")

    u = ARRAYS["u"]
    with h5py.File(folder / "extended", "w") as file:
        file.attrs["placid_format"] = 1
        file["added/u"] = u
        options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        options.set_chunk((8, 8))
        options.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        space = h5py.h5s.create_simple(u.shape)
        h5py.h5d.create(file.id, b"unwritten", h5py.h5t.NATIVE_UINT64, space, options)
    with h5py.File(folder / "damaged", "w") as file:
        dataset = file.create_dataset("u", data=u, chunks=(8, 8), compression="gzip")
        dataset.id.write_direct_chunk((16, 8), b"not what gzip writes")
    with h5py.File(folder / "lzf", "w") as file:
        file.create_dataset("u", data=u, compression="lzf")
    with h5py.File(folder / "external", "w") as file:
        file.create_dataset("u", data=u, external=str(folder / "raw"))
    with h5py.File(folder / "virtual", "w") as file:
        layout = h5py.VirtualLayout(u.shape, u.dtype)
        layout[...] = h5py.VirtualSource(folder / "missing", "u", u.shape)
        file.create_virtual_dataset("u", layout)
    with h5py.File(folder / "later", "w") as file:
        file["u"] = u
        file.attrs["placid_format"] = 2


if __name__ == "__main__":
    {"check": check, "write": write}[sys.argv[1]](Path(sys.argv[2]))
