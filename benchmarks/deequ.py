"""Deequ as a peer: it suggests constraints from a fifth of the rows, and verifies them on all.

Deequ is built for Spark 3.5, so this runs in `.venv-dbr`. `make deequ` fetches its jar from Maven.
"""

from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

JAR = Path(__file__).parents[1] / ".lake/deequ/deequ.jar"
SUGGESTING_SHARE = 0.2
PASSED = "passed"


def session() -> SparkSession:
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.driver.memory", "4g").config("spark.sql.shuffle.partitions", "2")
    return builder.config("spark.jars", str(JAR)).getOrCreate()


def verified(df: DataFrame) -> DataFrame:
    """With the further column PASSED, which is only worked out if it is asked for."""
    deequ = df.sparkSession._jvm.com.amazon.deequ
    suggesting = deequ.suggestions.ConstraintSuggestionRunBuilder(df.sample(SUGGESTING_SHARE, seed=0)._jdf)
    suggested = suggesting.addConstraintRules(deequ.suggestions.Rules.DEFAULT()).run()
    empty = df.sparkSession._jvm.scala.collection.immutable.List.empty()
    check = deequ.checks.Check(deequ.checks.CheckLevel.Error(), PASSED, empty)
    for of_column in _items(suggested.constraintSuggestions().values()):
        for suggestion in _items(of_column):
            # A rule such as "90% are filled" would blame every sound row of the other tenth.
            if "_ >=" not in suggestion.codeForConstraint():
                check = check.addConstraint(suggestion.constraint())
    return _row_results(df, check)


def failing_rows(df: DataFrame, key: str, rules: dict[str, str], column: str, known: DataFrame) -> DataFrame:
    """The rows that fail stated constraints. Each value of `column` must be in the one column of `known`."""
    jvm = df.sparkSession._jvm
    deequ, none = jvm.com.amazon.deequ, jvm.scala.Option.empty()
    empty = jvm.scala.collection.immutable.List.empty()
    check = deequ.checks.Check(deequ.checks.CheckLevel.Error(), PASSED, empty).isUnique(key, none, none)
    for name, condition in rules.items():
        check = check.satisfies(condition, name, deequ.checks.Check.IsOne(), none, empty, none)
    own, theirs = (jvm.PythonUtils.toSeq(names) for names in ([column], known.columns))
    matched = deequ.comparison.ReferentialIntegrity.subsetCheckRowLevel(
        _row_results(df, check)._jdf, own, known._jdf, theirs, jvm.scala.Option.apply("matched")
    )
    return DataFrame(matched.right().get(), df.sparkSession).where(f"NOT {PASSED} OR NOT matched")


def _row_results(df: DataFrame, check) -> DataFrame:
    deequ = df.sparkSession._jvm.com.amazon.deequ
    result = deequ.VerificationSuite().onData(df._jdf).addCheck(check).run()
    rows = deequ.VerificationResult.rowLevelResultsAsDataFrame(
        df.sparkSession._jsparkSession, result, df._jdf
    )
    return DataFrame(rows, df.sparkSession)


def _items(collection):
    remaining = collection.iterator()
    while remaining.hasNext():
        yield remaining.next()
