from .analysis.policy_files import format_files as format_files
from .analysis.policy_files import lint_files as lint_files
from .analysis.policy_files import run_example_files as run_example_files
from .blackbox.comparison import compare as compare
from .datasets.demo import run_demo as run_demo
from .datasets.hillstrom import fetch_hillstrom as fetch_hillstrom
from .dispatch import Experiment as Experiment
from .dispatch import evaluate as evaluate
from .dispatch import find_policy as find_policy
from .dispatch import spark_apply as spark_apply
from .dispatch import spark_column as spark_column
from .errors import TargetifError as TargetifError
from .experiment import check as check
from .grammar.formatter import format_text as format_text
from .grammar.source import ParseError as ParseError
from .planning.plan import plan as plan
from .policy import Policy as Policy
from .policy import load as load
from .policy import parse as parse
from .report.reports import make_report as make_report
from .search.assessment.complexity import complexity as complexity
from .search.estimator import PolicyEstimator as PolicyEstimator
from .tables.batches import open_batches as open_batches
from .tables.reading import read_table as read_table
from .tables.table import Coded as Coded
from .uplift import model_uplift as model_uplift

__version__: str
