"""The `sdcor` command. Exit codes: 0 done, 2 bad input or usage, 3 a gate tripped, 1 anything else."""

import logging
import sys
import traceback
from collections.abc import Sequence

from sdcor_spark.errors import InputError
from sdcor_spark.job.cli.arguments import Call, parse
from sdcor_spark.job.cli.progress import heartbeat, logging_to_stderr
from sdcor_spark.job.runs import GateTripped
from sdcor_spark.job.summary_text import printable
from sdcor_spark.redact import redact
from sdcor_spark.spark.failures import root_cause
from sdcor_spark.spark.session import open_session

DONE, FAILED, BAD_INPUT, GATE_TRIPPED, INTERRUPTED = 0, 1, 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    call = None
    try:
        call = parse(sys.argv[1:] if arguments is None else arguments)
        print(call.command.tell(_run(call)))
    except InputError as error:
        return _say(str(error), BAD_INPUT)
    except GateTripped as gate:
        assert call is not None
        print(call.command.tell(gate.summary))
        return _say(str(gate), GATE_TRIPPED)
    except KeyboardInterrupt:
        return _say("Interrupted.", INTERRUPTED)
    except Exception as error:
        # Spark's failures quote options and addresses, so even a stack trace is redacted.
        if call and call.session.verbose:
            print(redact(traceback.format_exc()), file=sys.stderr)
        cause = root_cause(error)
        return _say(f"Failed with {cause.kind}: {cause}. --verbose shows more.", FAILED)
    return DONE


def _run(call: Call) -> object:
    session = call.session
    level = logging.WARNING if session.quiet else logging.INFO
    with logging_to_stderr(logging.DEBUG if session.verbose else level):
        if not call.command.needs_spark:
            return call.command.run(*call.paths, **call.options)
        spark = open_session(session.master)
        with heartbeat(spark):
            return call.command.run(spark, *call.paths, **call.options)


def _say(message: str, code: int) -> int:
    print(f"sdcor: {printable(redact(message))}", file=sys.stderr)
    return code
