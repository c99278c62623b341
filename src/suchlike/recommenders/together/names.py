"""The features of a pair of items in orders, by the names that a model stores."""

from suchlike.recommenders.features.names import CATALOG, EVENTS, POPULARITY

# Estimates of the chance that an order with the query has the candidate, times its rarity in bits.
ALL_ORDERS = EVENTS, "all orders"
SMALL_ORDERS = EVENTS, "small orders"
RECENT_ORDERS = EVENTS, "recent orders"
RISING = EVENTS, "all orders, by the candidate's growth"
POPULAR = POPULARITY, "recent"
POPULAR_IF_RARE = POPULARITY, "recent, for a rare query"
IF_RARE = ", for a rare query"  # after the name of a catalogue's column

# The simple rules to beat.
BASELINES = {"co-occurrence": (EVENTS, "co-occurrence"), "cosine": (EVENTS, "cosine")}

SOURCES = EVENTS, CATALOG, POPULARITY  # of a listed pair: the first of these that speaks for it
