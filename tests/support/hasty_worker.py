"""A worker of the gpu queue that writes a checkpoint at every step, and soon gives up on a silent worker."""

from datetime import timedelta

from mitostudy import worker
from mitostudy.core import job_runner
from mitostudy.detectors import work

# A job's process imports this module too.
work.CHECKPOINT_SECONDS = 0

if __name__ == "__main__":
    job_runner.SILENT_AFTER = timedelta(seconds=5)
    worker.run(["gpu"])
