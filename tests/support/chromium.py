import shutil


def installed_chromium():
    """The system's own, or None for the one that Playwright downloads."""
    return next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
