"""A worker of the gpu queue whose training writes a checkpoint after its first step, and then waits to be killed."""

import signal

if __name__ == "__main__":
    from mitostudy import worker

    worker.run(["gpu"])
elif __name__ == "__mp_main__":  # a job's process
    from detection.dots import train
    from mitostudy.detection import training

    def wait(status):
        if status.patches:
            signal.pause()

    training.train = lambda *given, **options: train(*given, **options | {"checkpoint_seconds": 0, "report": wait})
