import importlib

import pytest

from tests.support.paths import PACKAGE


@pytest.fixture
def reprise(package, monkeypatch):
    monkeypatch.syspath_prepend(PACKAGE.parent)
    return importlib.import_module("reprise")


@pytest.fixture
def device(reprise):
    return reprise.Device.open("cpu")
