"""The windows of stall_meter.py, one for each turn."""

from stall_meter import Layer, meter
from turns import pin_to_one_core, take_turns

LAYERS = 25
WINDOW_S = 4 / 99  # Whole periods at the default rate.

model = meter
for _ in range(LAYERS):
    model = Layer(model)
pin_to_one_core()
take_turns(lambda: model(WINDOW_S))
