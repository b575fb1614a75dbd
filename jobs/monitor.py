"""spark-submit jobs/monitor.py INPUT --time-col COL --output STATE ..., with the flags of `sdcor monitor`."""

import sys

from sdcor_spark.job.cli import main

if __name__ == "__main__":
    sys.exit(main(["monitor", *sys.argv[1:]]))
