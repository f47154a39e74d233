"""Models, their detections and experiments. The networks are `mitostudy.detection`'s, and run in the worker alone."""
