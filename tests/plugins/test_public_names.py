"""The stubs say what the packages give."""

import ast
from importlib import import_module

import pytest

import mindflay
from mindflay import plugins
from mindflay.plugins.stub import stubs


def test_the_stubs_are_current():
    for path, text in stubs().items():
        stored = ast.parse(path.read_text(encoding="utf-8"))
        assert ast.dump(stored) == ast.dump(ast.parse(text)), f"{path} is out of date. Run `make stub`."


def test_every_name_for_plugins_exists():
    assert all(getattr(plugins, name) is not None for name in plugins._HOMES)


def test_analyses_are_listed_and_misspellings_are_not():
    assert {"decode", "cluster_test", "simulate", "read"} <= set(mindflay.__all__) <= set(dir(mindflay))
    with pytest.raises(AttributeError, match="decoed"):
        _ = mindflay.decoed


def test_the_folder_report_does_not_hide_the_function():
    import_module("mindflay.report.report")
    assert callable(mindflay.report)
