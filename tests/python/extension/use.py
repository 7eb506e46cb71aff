"""Uses physics.cpp."""

import time

import numpy as np
import physics
import pytest

import placid


@placid.kernel
def add_index(i, x):
    x[i] += i


with placid.Runtime() as rt:
    values = np.ones(8)
    x = rt.adopt(values)
    rt.parallel_for(add_index, x.rw(), box=x.bounds())
    physics.scale(rt, x, 2)
    rt.task(lambda cells: (time.sleep(0.05), cells.__iadd__(1)), x.rw())
    physics.wait_rudely(rt)
    assert values.tolist() == [2 * i + 3 for i in range(8)]
    with pytest.raises(RuntimeError, match="float64 in 1 dimensions is needed"):
        physics.scale(rt, rt.create(8, "f4"), 2)
    with pytest.raises(RuntimeError, match="read-only"):
        physics.scale(rt, rt.adopt(np.ones(8), read_only=True), 2)
    with pytest.raises(RuntimeError, match="a placid.Runtime is needed, not int"):
        physics.scale(3, x, 2)

rt, field = physics.make_model()
rt.parallel_for(add_index, field.rw(placid.piece), box=field.bounds(), place=rt.all_devices())
rt.task(lambda cells: cells.__iadd__(10), field[:1].rw())
physics.scale(rt, field, 3)
assert rt.get(field).tolist() == [27, 0, 3, 6, 9, 12, 15, 18]
rt.task(lambda _: print("done"), field.read())
