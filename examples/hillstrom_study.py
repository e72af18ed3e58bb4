"""The paper's analysis on Kevin Hillstrom's MineThatData E-Mail Analytics Challenge (2008).

The data holds no margin or cost. This example assumes that a visit to the site is worth 1 and that an e-mail
costs 0.05, so its profits rest on those two assumptions. Both e-mails are pooled.

python examples/hillstrom_study.py hillstrom.csv [--rows N] [--preset paper] [--out FOLDER]
"""

from analysis import analyse, arguments, read

import targetif

parser = arguments(__doc__, "hillstrom-study")
parser.add_argument("data", help="the file that `targetif fetch hillstrom` downloads")
given = parser.parse_args()

experiment = targetif.Experiment(
    read(given.data, given.rows),
    treatment="segment",
    control="No E-Mail",
    treated=["Mens E-Mail", "Womens E-Mail"],
    outcome="visit",
    ignore=["conversion", "spend"],  # Measured after the e-mail.
    margin=1,
    cost=0.05,
)
print("Data: Kevin Hillstrom, MineThatData, 2008. The margin, the cost and the firm's size are assumed.\n")
analyse(experiment, given, customers=10_000_000, campaigns=12, enforcement_rate=0.1)
