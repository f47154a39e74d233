"""Slides, pyramids and registration: files in, arrays and plain values out.

Positions are named for their plane. A plain region is in a slide's level-0 pixels (`he_*` and `phh3_*` where there are
two slides), `level_*` in the pixels of one reduced level, and `frame_*` in the pixels of the part of the H&E that a
pyramid shows. In each, (0, 0) is the top-left corner of the top-left pixel.

Import from the modules. `errors`, `limits`, `region`, `transform`, `tiles` and `folders` load neither OpenCV nor
OpenSlide.
"""
