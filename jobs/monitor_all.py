"""spark-submit jobs/monitor_all.py SOURCE --output STATE ..., with the flags of `sdcor monitor-all`."""

import sys

from sdcor_spark.job.cli import main

if __name__ == "__main__":
    sys.exit(main(["monitor-all", *sys.argv[1:]]))
