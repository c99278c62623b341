"""Feature sources: each proposes candidates, and describes pairs for a learned ranker."""
