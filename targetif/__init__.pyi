from .analysis.files import format_files as format_files
from .analysis.files import lint_files as lint_files
from .analysis.files import run_example_files as run_example_files
from .blackbox.comparison import compare as compare
from .dispatch import Experiment as Experiment
from .dispatch import evaluate as evaluate
from .dispatch import find_policy as find_policy
from .dispatch import spark_column as spark_column
from .errors import TargetifError as TargetifError
from .experiment import check as check
from .experiment.datasets import fetch_hillstrom as fetch_hillstrom
from .grammar.layout import format_text as format_text
from .grammar.source import ParseError as ParseError
from .policy import Policy as Policy
from .policy import load as load
from .policy import parse as parse
from .report.reports import make_report as make_report
from .runtime.files import read_table as read_table
from .runtime.table import Coded as Coded
from .search.complexity import complexity as complexity
from .search.demo import run_demo as run_demo
from .uplift import model_uplift as model_uplift

__version__: str
