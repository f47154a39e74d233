"""The peers of tiles.py, as uvicorn factories. Each serves the slide that SLIDE names, and imports its own library."""

import io
import os

from fastapi import FastAPI, Response


def deepzoom():
    from openslide import OpenSlide
    from openslide.deepzoom import DeepZoomGenerator

    generator = DeepZoomGenerator(OpenSlide(os.environ["SLIDE"]), tile_size=512, overlap=0)
    app = FastAPI()

    @app.get("/{column}_{row}.jpg")
    def tile(column: int, row: int):
        jpeg = io.BytesIO()
        generator.get_tile(generator.level_count - 1, (column, row)).save(jpeg, "JPEG", quality=90, subsampling=0)
        return Response(jpeg.getvalue(), media_type="image/jpeg")

    return app


def large_image():
    import large_image_source_openslide

    source = large_image_source_openslide.open(os.environ["SLIDE"], encoding="JPEG", jpegQuality=90, jpegSubsampling=0)
    app = FastAPI()

    # Not in a thread, which would only slow an answer from the cache.
    @app.get("/{column}_{row}.jpg")
    async def tile(column: int, row: int):
        return Response(source.getTile(column, row, source.levels - 1), media_type="image/jpeg")

    return app
