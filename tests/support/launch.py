"""The `mitostudy` command on the tests' clock."""

import os

from mitostudy.cli import main
from mitostudy.core import clock
from support.moved_clock import VARIABLE, MovedClock

if __name__ == "__main__":
    with clock.driven_by(MovedClock(os.environ[VARIABLE]).now):
        main()
