"""Every public name has a numpydoc docstring that agrees with the code, and its examples run."""

import dataclasses
import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import daskclust as dc

# Every other check of numpydoc's applies.
LEFT_OUT = {
    "ES01": "A summary may be enough.",
    "EX01": "Only estimators must have examples,",
    "SA01": "and a See Also section.",
    "GL01": "The summary follows the opening quotes.",
    "SS02": "A summary may begin with 'k-means' or with code,",
    "PR08": "and so may the description of a parameter,",
    "RT04": "or of a result.",
}


def public_names():
    """Yield the path and the object of each public function and class, and of the members that we define."""
    defined = [
        name for name, value in vars(dc.datasets).items() if getattr(value, "__module__", "") == "daskclust.datasets"
    ]
    modules = {
        dc: [*dc.__all__, "open"],
        dc.metrics: dc.metrics.__all__,
        dc.plot: dc.plot.__all__,
        dc.datasets: defined,
    }
    for module, names in modules.items():
        for name in names:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if name.startswith("_") or inspect.ismodule(value):
                continue
            yield path, value
            for member_name, member in inspect.getmembers(value) if inspect.isclass(value) else ():
                function = member.fget if isinstance(member, property) else member
                is_ours = inspect.isfunction(function) and function.__module__.startswith("daskclust")
                if is_ours and not member_name.startswith("_"):
                    yield f"{path}.{member_name}", member


PUBLIC = dict(public_names())


def sections(value):
    return NumpyDocString(inspect.getdoc(value))


def entries(value, section):
    """Return the type of each name in a section."""
    return {name: entry.type for entry in sections(value)[section] for name in entry.name.split(", ")}


def fields_of_result(value):
    """Return the fields of a class that users are given, and never make."""
    if not inspect.isclass(value) or issubclass(value, dc.Estimator):
        return None
    return (
        [field.name for field in dataclasses.fields(value)]
        if dataclasses.is_dataclass(value)
        else getattr(value, "_fields", None)
    )


def test_the_search_finds_names_of_every_kind():
    names = "open DataError KMeans.transform Dataset.shape Selection.plot metrics.purity plot.elbow datasets.make_blobs"
    assert {f"daskclust.{name}" for name in names.split()} <= PUBLIC.keys()


@pytest.mark.parametrize("path", PUBLIC)
def test_docstring_is_valid(path):
    value, left_out = PUBLIC[path], set(LEFT_OUT)
    assert value.__doc__, "It has no docstring of its own."
    assert not re.search(r"\$\w", value.__doc__), "A shared entry was not filled in."
    if fields := fields_of_result(value):
        assert list(entries(value, "Attributes")) == list(fields)
        left_out.add("PR01")
    if "\n" not in value.__doc__:
        left_out.add("GL02")
    assert [error for error in validate(path)["errors"] if error[0] not in left_out] == []


@pytest.mark.parametrize(
    "path", [path for path, value in PUBLIC.items() if "\nParameters\n" in (inspect.getdoc(value) or "")]
)
def test_defaults_are_those_of_the_signature(path):
    documented = entries(PUBLIC[path], "Parameters")
    for name, parameter in inspect.signature(PUBLIC[path]).parameters.items():
        stated = documented.get(name, "").partition("default=")[2]
        if parameter.default is parameter.empty:
            assert not stated, name
        else:
            assert stated, name
            assert repr(eval(stated, {"numpy": np, "nan": np.nan})) == repr(parameter.default), name


@pytest.mark.parametrize("name", dc.ESTIMATORS)
def test_attributes_are_those_that_a_fit_leaves(name):
    X, _ = dc.datasets.make_blobs(200, 3, centers=2, random_state=0)
    model = getattr(dc, name)(2, scale="standard", random_state=0).fit(pd.DataFrame(X.compute(), columns=list("abc")))
    left = {each for each in dir(model) if each.endswith("_") and not each.startswith("_") and hasattr(model, each)}
    assert set(entries(type(model), "Attributes")) == left


@pytest.mark.parametrize("name", dc.ESTIMATORS)
def test_estimators_point_to_other_names_that_exist(name):
    others = [other for names, _ in sections(getattr(dc, name))["See Also"] for other, _ in names]
    assert others
    assert {"daskclust." + other.removeprefix("daskclust.") for other in others} <= PUBLIC.keys()


ESTIMATORS = [f"daskclust.{name}" for name in dc.ESTIMATORS]


@pytest.mark.parametrize(
    "path", [path for path in PUBLIC if path in ESTIMATORS or ">>>" in (PUBLIC[path].__doc__ or "")]
)
def test_examples_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(PUBLIC[path].__doc__, {}, path, None, 0)
    result = doctest.DocTestRunner(verbose=False).run(examples)
    assert result.attempted and not result.failed
    assert any(example.want and not example.options.get(doctest.SKIP) for example in examples.examples)
