"""Results as plain Python values."""


def rows_of(events):
    """(user, item) or (user, item, value) for each event. A guest is None."""
    users = [*events.users, None]
    columns = [[users[u] for u in events.user], events.items.gather(events.item).to_list()]
    if events.value is not None:
        columns.append(events.value.tolist())
    return list(zip(*columns, strict=True))


def entries_of(matrix):
    """{(row, column): value}, in the order stored."""
    pairs = zip(matrix.row_of_entries().tolist(), matrix.indices.tolist(), strict=True)
    return dict(zip(pairs, matrix.values_or_ones().tolist(), strict=True))


def history_of(events):
    entries = entries_of(events.by_user())
    return {(events.users[u], events.items[i]): value for (u, i), value in entries.items()}
