"""The reports of `search`, `check`, `evaluate`, `compare` and `uplift`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from targetif.errors import UsageError
from targetif.experiment import Evaluation, Soundness, Whole
from targetif.report.page import Page
from targetif.report.pages.policy import evaluation_page, search_page
from targetif.report.pages.soundness import soundness_page
from targetif.search.result import SearchResult

if TYPE_CHECKING:
    from targetif.blackbox.result import Comparison
    from targetif.uplift import UpliftResult


def make_report(
    result: SearchResult | Soundness | Evaluation | Comparison | UpliftResult,
    experiment: Whole,
    *,
    show_customers: bool = False,
) -> Page:
    """The page for a result and the experiment that it came from. Save it, show it, or take its `figures`.

    Only an uplift page can hold a customer's row, and only with `show_customers`.
    """
    if not isinstance(experiment, Whole):
        raise UsageError(f"make_report takes a result and its Experiment, not a {type(experiment).__name__}.")
    match result:
        case SearchResult():
            return search_page(result, experiment)
        case Soundness():
            return soundness_page(result, experiment)
        case Evaluation():
            return evaluation_page(result, experiment)

    # These load scikit-learn, which takes longer than drawing one of the pages above.
    from targetif.blackbox.result import Comparison
    from targetif.report.pages.comparison import comparison_page
    from targetif.report.uplift.page import uplift_page
    from targetif.uplift import UpliftResult

    match result:
        case Comparison():
            return comparison_page(result, experiment.sample)
        case UpliftResult():
            return uplift_page(result, show_customers=show_customers)
    raise UsageError(
        "make_report takes the result of find_policy, check, evaluate, compare or model_uplift, "
        f"not a {type(result).__name__}."
    )
