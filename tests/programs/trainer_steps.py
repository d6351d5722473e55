"""Trains a tiny model with Transformers' Trainer or with Lightning, and times its steps."""

import json
import statistics
import sys
import time

import torch

torch.set_num_threads(1)
starts = []


def wait(*_):
    time.sleep(0.03)


def with_transformers():
    import transformers

    class Timer(transformers.TrainerCallback):
        def on_step_begin(self, *arguments, **keywords):
            starts.append(time.perf_counter())

    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.BertConfig(vocab_size=8, num_hidden_layers=1, **sizes)
    model = transformers.BertForSequenceClassification(config)
    model.register_forward_hook(wait)
    items = [{"input_ids": [1, 2, 3], "labels": 0}] * 40
    options = transformers.TrainingArguments(
        "output",
        num_train_epochs=3,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        eval_strategy="epoch",
        save_strategy="no",
        report_to=[],
        use_cpu=True,
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        model, options, train_dataset=items, eval_dataset=items, callbacks=[Timer()]
    )
    trainer.train()


def with_lightning():
    import lightning

    class Learner(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = torch.nn.Linear(4, 1)
            self.model.register_forward_hook(wait)

        def training_step(self, batch):
            starts.append(time.perf_counter())
            return self.model(batch).sum()

        def validation_step(self, batch):
            self.log("loss", self.model(batch).sum())

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    loaders = (torch.utils.data.DataLoader(torch.ones(count, 4)) for count in (10, 5))
    lightning.Trainer(max_epochs=3, accelerator="cpu", **quiet).fit(Learner(), *loaders)


globals()[f"with_{sys.argv[1]}"]()
# Each epoch has ten steps. Its last interval has the evaluation, and the very first warms up.
lengths = [starts[step + 1] - starts[step] for step in range(1, len(starts)) if step % 10 != 9]
median = statistics.median(lengths)
print(json.dumps({"count": len(starts), "median_s": median}))
