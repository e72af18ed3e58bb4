"""Policies that version 1 ran with another meaning than a reader gives them, and customers to run them on."""

from datetime import date
from itertools import product

AS_OF = date(2024, 3, 1)
_CELLS = {
    "opted_out": [1, 0, None],
    "bounced": [1, 0],
    "unsubscribed": [1, 0, None],
    "country": ["DE", "US", None],
    "store": [101, 103, 101102, None],
    "last_click": [date(2024, 2, 20), None],
}
CUSTOMERS = [dict(zip(_CELLS, cells, strict=True)) for cells in product(*_CELLS.values())]

IGNORED_WORDS = [
    "Target a customer with a coupon but not if opted_out.",
    "Target a customer never if opted_out.",
    "Target a customer even if opted_out.",
    "Target everyone but minors if bounced.",
    "Target female customers if bounced.",
    "Target adults in California if bounced.",
    "Target VIP households if bounced.",
    "Target customers with marketing consent if bounced.",
    "Target customers with fico >= 670 if bounced.",
    "Target customers with an email if bounced.",
    "Target a customer with a coupon for new parents if bounced.",
    "Target a customer with a free dessert if bounced.",
    "Target 10% of customers if bounced.",
    "Target everyone. Never target minors if bounced is true.",
    "Target a customer if opted_out. Never target a member if bounced.",
    'Call store "her store", in stores outside Texas. '
    "Target a customer if her store is 101 stores outside Texas.",
    'Call store "her store", in max. Target a customer if store is 101 max.',
]
TWO_READINGS = [
    f"Target a customer if {condition}."
    for condition in [
        "bounced and unsubscribed are false",
        "bounced and unsubscribed is not true",
        "bounced, opted_out and unsubscribed = 0",
        "bounced or unsubscribed is missing",
        "neither bounced nor unsubscribed is missing",
        "bounced or last_click is within the last 30 days",
        "bounced and last_click is within the last 30 days",
        "bounced and store > 101",
        "not bounced or unsubscribed",
        "(not opted_out, bounced or unsubscribed)",
        "store is not above 101 and below 200",
        'country is one of "US" but "DE"',
        'country is "DE," and bounced is true',
        'country is not "DE", or "US"',
        "store is not 101 or is 103",
        "country ≠ 'DE'",
        "store is above 101.000",
        "country = '2024-01-31'",
        "store is both 101 or 103",
        "store is 101,102 or 103",
        "store is 101,102",
        "store in [101, 105]",
        "store is between 105 and 101",
        "store is missing or between 105 and 101",
        'country is not in "suppression.csv"',
        'country is not in "our blacklist"',
        'country is not in ("a.csv", "b.csv")',
        'country is not one of "suppression.xlsx"',
        'country is not ""',
        'country is one of "", "DE"',
        "country <> 'DE' AND NOT opted_out",
        "country != 'DE'",
        "country not in ('DE', 'FR')",
        "store not between 101 and 102",
        "NOT (country = 'DE' OR store > 102)",
        "country = 'US' and not opted_out",
        "!opted_out",
        "country = NULL",
        "country <> NULL",
        "country = 'D' || 'E'",
    ]
] + [
    "Treat 101,102 as missing in store. Target a customer if store is missing.",
    'Define "is foreign" as country <> "US". Send "A" if she is foreign; otherwise send "B" if NOT bounced.',
    "Target everyone. Never target anyone if country <> 'US'.",
]
