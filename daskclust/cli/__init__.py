"""The `daskclust` command. This file holds only its grammar, so that `--help` imports nothing heavy."""

import re
import sys
from collections.abc import Callable
from typing import Any

import click

from .. import __version__
from .terminal import note, noted_warnings

ALGORITHMS = {
    "kmeans": "KMeans",
    "sampled": "SampledKMeans",
    "minibatch": "MiniBatchKMeans",
    "kmedians": "KMedians",
    "kmedoids": "KMedoids",
    "agglomerative": "AgglomerativeClustering",
    "fuzzy": "FuzzyCMeans",
    "gmm": "GaussianMixture",
}
Decorator = Callable[[Any], Any]


def _options(*options: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _names(context: Any, parameter: Any, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _k(context: Any, parameter: Any, text: str | None) -> int | range | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(-?\d{1,9})(?::(\d{1,9}))?", text)) or int(found[2] or found[1]) < int(found[1]):
        raise click.BadParameter(f"{text!r} is neither a number, nor a rising range such as 2:20.")
    return int(found[1]) if found[2] is None else range(int(found[1]), int(found[2]) + 1)


def _dimension(context: Any, parameter: Any, text: str | None) -> str | int | None:
    return int(text) if text and text.removeprefix("-").isdecimal() else text


_reading = _options(
    click.option(
        "--columns",
        callback=_names,
        metavar="A,B",
        help="The features. Default: all numeric columns but ids.",
    ),
    click.option("--variable", metavar="NAME", help="The array to use in a Zarr group."),
    click.option("--feature-dim", callback=_dimension, metavar="DIM", help="The dimension that holds the features."),
    click.option("--nodata", type=float, multiple=True, help="A value that means missing."),
    click.option("--header/--no-header", default=None, help="Whether a CSV file's first row holds the names."),
)
_writing = _options(
    click.option("--keep", callback=_names, metavar="A,B", help="Columns to write beside the labels. Default: ids."),
    click.option("--probability", is_flag=True, help="Also write each row's top probability (gmm, fuzzy)."),
    click.option("--overwrite", is_flag=True, help="Replace an earlier result, once the new one is whole."),
)
_scheduler = click.option(
    "--scheduler",
    metavar="WHERE",
    help="threads, local or tcp://host:port. Default: DASK_SCHEDULER_ADDRESS, or threads.",
)
_truth = click.option("--truth", metavar="COLUMN", help="Known classes, to compare the clusters with.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
# Each of these sets the estimator's parameter of the same name.
_parameters = _options(
    click.option("--scale", type=click.Choice(["standard", "minmax"]), help="Scale each feature first."),
    click.option("--metric", metavar="NAME", help="euclidean, cosine, or another that the algorithm takes."),
    click.option("--init", metavar="NAME", help="auto, k-means||, k-means++ or random."),
    click.option("--n-init", type=int, help="Runs, which share their reads."),
    click.option("--max-iter", type=int, help="The most steps on all rows."),
    click.option("--tol", type=float, help="Stop when a step gains less than this."),
    click.option("--oversampling-factor", type=float, help="For k-means||."),
    click.option("--init-rounds", type=int, help="For k-means||."),
    click.option("--sample-size", type=int, help="For sampled and kmedoids."),
    click.option("--sampling", metavar="NAME", help="For sampled: sensitivity or uniform."),
    click.option("--batch-size", type=int, help="For minibatch."),
    click.option("--decay", type=float, help="For minibatch: how much of its past each step keeps."),
    click.option("--p", "-p", "p", type=float, help="For --metric minkowski."),
    click.option("--linkage", metavar="NAME", help="For agglomerative: ward, single, complete, average, ..."),
    click.option("--distance-threshold", type=float, help="For agglomerative: cut here, in place of -k."),
    click.option("--summary", metavar="NAME", help="For agglomerative: microclusters or sample."),
    click.option("--summary-size", type=int, help="For agglomerative: the number of leaves."),
    click.option("--m", "-m", "m", type=float, help="For fuzzy: the fuzziness, above 1."),
    click.option("--covariance-type", metavar="NAME", help="For gmm: full, tied, diag, spherical, or EII to VVV."),
    click.option("--reg-covar", type=float, help="For gmm: the share of the variance added to each diagonal."),
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="daskclust")
def command_line() -> None:
    """Cluster data that does not fit in memory."""


@command_line.command()
@click.option("--out", default="daskclust-demo", show_default=True, metavar="DIR")
def demo(out: str) -> None:
    """Make a Zarr store, and cluster it on a local cluster."""
    from .demo import run_demo

    run_demo(out)


@command_line.command()
@click.argument("data")
@click.option("-k", "k", callback=_k, metavar="K|A:B", help="The number of clusters, or a range to choose from.")
@click.option("--criterion", metavar="NAME", help="How to choose k. Default: silhouette, or bic for gmm.")
@_truth
@click.option("--out", required=True, metavar="DIR", help="A folder or URL for the model, labels, summary and report.")
@click.option("--algorithm", type=click.Choice(list(ALGORITHMS)), default="kmeans", show_default=True)
@_reading
@click.option("--weight", metavar="COLUMN", help="A column of sample weights.")
@_parameters
@click.option("--seed", type=click.IntRange(0), help="Default: a new one, which the summary records.")
@_writing
@_scheduler
@_json
def fit(**options: Any) -> None:
    """Cluster DATA and label its rows. Run again after an interruption, it resumes."""
    if options["k"] is None and options["distance_threshold"] is None:
        raise click.UsageError("Missing option '-k'.")
    from .fit import run_fit

    run_fit(**options)


@command_line.command()
@click.argument("model")
@click.argument("data")
@click.option("--out", required=True, metavar="PATH", help="A folder or URL for the labels.")
@_reading
@_writing
@_scheduler
def predict(**options: Any) -> None:
    """Label the rows of DATA with a saved MODEL."""
    from .apply import run_predict

    run_predict(**options)


@command_line.command()
@click.argument("model")
@click.argument("data")
@_truth
@_reading
@_scheduler
@_json
def score(**options: Any) -> None:
    """Judge a saved MODEL on DATA."""
    from .apply import run_score

    run_score(**options)


@command_line.command()
@click.argument("path", metavar="DATA_OR_MODEL")
@_reading
@_json
def info(**options: Any) -> None:
    """Describe data, without reading its rows, or a saved model."""
    from .apply import run_info

    run_info(**options)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake gets its cause and remedy, and no traceback."""
    try:
        with noted_warnings():
            command_line.main(arguments, "daskclust", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        note(f"Error: {error.format_message()} See `{error.ctx.command_path if error.ctx else 'daskclust'} --help`.")
        sys.exit(2)
    except click.Abort:
        note("Interrupted. Run the same command again to resume.")
        sys.exit(130)
    except Exception as error:
        from .errors import describe

        note(f"Error: {describe(error)}")
        sys.exit(1)
