"""Times are whole microseconds since 1970, in UTC."""

DAY = 86_400_000_000
