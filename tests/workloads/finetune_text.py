"""Fine-tunes a small text classifier with Hugging Face's Trainer, on generated reviews.

Needs transformers and accelerate, and downloads the model. It has a common flaw: every review is
padded to the longest that the model takes, unless --pad-to-batch is given.
"""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from typing import Any

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
)

PRAISE = ["superb", "moving", "clever", "warm", "gripping"]
BLAME = ["dull", "clumsy", "shallow", "tedious", "muddled"]
PARTS = ["plot", "acting", "music", "ending", "dialogue", "pace"]


def make_review(label: int) -> str:
    words = PRAISE if label else BLAME
    return " ".join(
        f"The {random.choice(PARTS)} was {random.choice(words)}."
        for _ in range(random.randint(2, 8))
    )


class Reviews(torch.utils.data.Dataset):
    def __init__(self, count: int) -> None:
        self.items = [(make_review(number % 2), number % 2) for number in range(count)]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> tuple[str, int]:
        return self.items[index]


class Collator:
    def __init__(self, tokenizer: Any, padding: str) -> None:
        self.tokenizer = tokenizer
        self.padding = padding

    def __call__(self, items: list[tuple[str, int]]) -> Any:
        texts = [text for text, _ in items]
        batch = self.tokenizer(texts, padding=self.padding, max_length=128, return_tensors="pt")
        batch["labels"] = torch.tensor([label for _, label in items])
        return batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--pad-to-batch", action="store_true")
    options = parser.parse_args()

    random.seed(0)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForSequenceClassification.from_pretrained(options.model, num_labels=2)
    corpus = [text for text, _ in Reviews(20000).items]
    longest = max(map(len, tokenizer(corpus)["input_ids"]))
    with tempfile.TemporaryDirectory() as directory:
        arguments = TrainingArguments(
            directory,
            num_train_epochs=options.epochs,
            per_device_train_batch_size=8,
            dataloader_num_workers=options.workers,
            eval_strategy="epoch",
            save_strategy="epoch",
            remove_unused_columns=False,
            disable_tqdm=True,
            report_to="none",
        )
        trainer = Trainer(
            model,
            arguments,
            data_collator=Collator(tokenizer, "longest" if options.pad_to_batch else "max_length"),
            train_dataset=Reviews(96),
            eval_dataset=Reviews(64),
        )
        result = trainer.train()
    print(json.dumps({"steps": result.global_step, "longest": longest, **result.metrics}))


if __name__ == "__main__":
    main()
