"""RecTools' SASRec on Amazon Beauty, to set beside `next.py DATA beauty`.

    python -m venv sasrec && sasrec/bin/pip install torch==2.13.0 rectools pytorch-lightning
    sasrec/bin/python benchmarks/sasrec.py DATA

Like `fit`, it learns from each user's last known event, except for 2,000 users. Theirs say when to
stop training.
"""

import argparse
import copy
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.transformers.lightning import TransformerLightningModule

ROUND, MAX_EPOCHS = 5, 100  # epochs


class WithoutPadding(TransformerLightningModule):
    """RecTools' softmax loss, less the logits of padding, which are most of its work here."""

    def training_step(self, batch, batch_idx):
        items, is_real = self.torch_model.item_model.get_all_embeddings(), batch["y"] != 0
        states = self.torch_model.encode_sessions(batch, items)[is_real]
        return torch.nn.functional.cross_entropy(states @ items.T, batch["y"][is_real])


def read(path: Path) -> pd.DataFrame:
    events = pd.read_csv(path).set_axis([Columns.User, Columns.Item, Columns.Datetime], axis=1)
    return events.assign(datetime=pd.to_datetime(events[Columns.Datetime], unit="s"), weight=1.0)


def scored(model: SASRecModel, known: pd.DataFrame, wanted: pd.DataFrame) -> tuple[float, float]:
    """HR@10 and NDCG@10 among all unseen items."""
    lists = model.recommend(wanted[Columns.User], Dataset.construct(known), 10, filter_viewed=True)
    ranks = lists.merge(wanted, on=Columns.UserItem)[Columns.Rank]
    return len(ranks) / len(wanted), (1 / np.log2(ranks + 1)).sum() / len(wanted)


def quiet_trainer() -> Trainer:
    unwanted = "logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"
    return Trainer(accelerator="cpu", **dict.fromkeys(unwanted, False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=MAX_EPOCHS)
    given = parser.parse_args()
    seed_everything(0)
    known, test = (read(given.data / f"amazon-beauty/{part}.csv.gz") for part in ("train", "test"))
    last = known.sort_values(Columns.Datetime).groupby(Columns.User).tail(1)
    held_out = last.sample(2000, random_state=0)
    train = known.drop(held_out.index)
    model = SASRecModel(
        n_factors=64,
        n_heads=2,
        dropout_rate=0.5,
        session_max_len=20,
        lr=0.003,
        lightning_module_type=WithoutPadding,
        get_trainer_func=quiet_trainer,
    )
    dataset, wall, cpu, best, kept = Dataset.construct(train), 0.0, 0.0, 0.0, None
    for epoch in range(ROUND, given.epochs + 1, ROUND):
        start = time.perf_counter(), time.process_time()
        model.fit_partial(dataset, ROUND, ROUND)
        wall, cpu = wall + time.perf_counter() - start[0], cpu + time.process_time() - start[1]
        ndcg = scored(model, train, held_out)[1]
        print(f"{epoch} epochs, {wall:.0f} s, {cpu:.0f} CPU s: validation {ndcg:.4f}", flush=True)
        if ndcg <= best:
            break
        best, kept = ndcg, copy.deepcopy(model.torch_model.state_dict())
    model.torch_model.load_state_dict(kept)
    print("HR@10 {:.4f}; NDCG@10 {:.4f}".format(*scored(model, known, test)))


if __name__ == "__main__":
    main()
