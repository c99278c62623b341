"""The names of signals and features. Stored rankers know their inputs by them."""

EVENTS, FACTORS, POPULARITY = "events", "factor vectors", "popularity"
LABELS, COMBINED = "labels", "combined similarity"
NOT_COLUMNS = EVENTS, FACTORS, POPULARITY, LABELS, COMBINED

VALUE = "value"  # the feature that stands for its whole signal
OWN_LIST = LABELS, "own"  # no input of a learner, which would only learn to copy it
SCARCITY = EVENTS, "scarcity"  # near 1 where either item has few events

# Of a user's history.
SIMILAR_ITEMS, SIMILAR_USERS, LOW_RANK = "similar items", "similar users", "low-rank model"
CATALOG, RECENCY, AGREEMENT = "catalogue", "recency", "agreement"
REPEATS, HISTORY = "repeats", "history"
