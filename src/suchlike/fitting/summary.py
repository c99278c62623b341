"""What a fit tells its user: enough that a wrong guess about the files shows at once."""

import numpy as np

from suchlike.choosing.choice import PURPOSES, Choice
from suchlike.choosing.contest import FEWEST_QUERIES
from suchlike.choosing.leaderboard import BESTSELLERS, Leaderboard
from suchlike.choosing.request import Request
from suchlike.data.table import counted
from suchlike.model import Model
from suchlike.model.inputs import Inputs
from suchlike.rows import Integers


def of_fit(
    model: Model, inputs: Inputs, popularity: Integers, request: Request, choice: Choice
) -> str:
    info = model.info()
    counts = ", ".join(counted(info[f"{noun}s"], noun) for noun in ("event", "user", "item"))
    best = np.argsort(-popularity, kind="stable")[:3]
    popular = [
        f"{model.title(id) or id} ({count:,})"
        for id, count in zip(inputs.events.items.gather(best), popularity[best], strict=True)
    ]
    lines = [f"Fitted {counts}. Most popular: {'; '.join(popular)}."]
    headings = f"Shelves for {counted(info['items_with_shelves'], 'item')}", "Recommendations"
    for purpose, heading in zip(PURPOSES, headings, strict=True):
        lines.append(f"{heading}: {info[purpose]}.")
        if purpose in choice.leaderboards:
            lines.append(_why(choice.leaderboards[purpose]))
        elif request.measure is None:
            lines.append(
                f"  This is the default: the data is too small to tell measures apart, which "
                f"takes {FEWEST_QUERIES} cases to test on."
            )
    if not info["items_with_shelves"]:
        lines.append("No two items have enough in common. Check --user, --item and --min-overlap.")
    return "\n".join(lines)


def _why(board: Leaderboard) -> str:
    chosen = next(standing for standing in board["standings"] if standing["role"] == "chosen")
    popular = next(standing for standing in board["standings"] if standing["name"] == BESTSELLERS)
    score, lead = chosen["ndcg"]["mean"] or 0, chosen["over_cosine"]["mean"] or 0
    return (
        f"  Best of {board['trials']} tried on {board['queries']:,} {board['noun']}, against "
        f"{board['method']}: NDCG@{board['cut']} {score:.3f} (cosine {score - lead:.3f}, "
        f"bestsellers {popular['ndcg']['mean']:.3f})."
    )
