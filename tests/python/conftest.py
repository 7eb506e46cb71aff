"""The machines that tests run on."""

import os

import pytest

import placid


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.getbasetemp() / "cache")


@pytest.fixture(scope="session")
def has_gpu():
    with placid.Runtime("") as rt:
        assert rt.device_count > 0 or "PLACID_TEST_REQUIRE_GPU" not in os.environ
        return rt.device_count > 0


@pytest.fixture(params=["host", "sim:devices=4", "cuda:devices=1", "cuda:devices=4"])
def any_machine(request, has_gpu):
    if request.param.startswith("cuda") and not has_gpu:
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture
def rt(any_machine):
    with placid.Runtime(any_machine) as runtime:
        yield runtime


@pytest.fixture
def sim():
    with placid.Runtime("sim:devices=4") as runtime:
        yield runtime
