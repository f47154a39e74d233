"""FCOS and DI-FCOS: training, detection and the experiment that compares them.

Positions are named for their plane: `scan_*` in the pixels of the image that a case lies in, `case_*` from the case's
own top-left corner, and `model_*` in the case after it is resampled to a model's resolution.

Import from the modules. `cases`, `settings`, `splits`, `scoring`, `record` and `experiment` need NumPy alone. Only
`files`, `references` and `summary` load the readers and writers of slides and tables.
"""

import os

# Each layer's output is fresh memory, and in pages of 4 kB a quarter of the time would go on page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
