import java.util.function.Function;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.catalyst.plans.logical.*;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import scala.Option;
import scala.PartialFunction;
import scala.Tuple2;
import scala.collection.immutable.List$;
import scala.runtime.AbstractFunction1;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/**
 * A stand-in for Ranger. Of any table with a column `ssn`, it shows only the rows of the shop "a", and masks
 * that column. The setting `test.policy` turns it on, and says how it works.
 */
public class Policy extends AbstractFunction1<SparkSessionExtensions, BoxedUnit> {
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    extensions.injectPostHocResolutionRule(spark -> new Guard(spark, false));
    extensions.injectOptimizerRule(spark -> new Guard(spark, true));
    return BoxedUnit.UNIT;
  }

  static class Guard extends Rule<LogicalPlan> {
    final SparkSession spark;
    final boolean inOptimizer;

    Guard(SparkSession spark, boolean inOptimizer) {
      this.spark = spark;
      this.inOptimizer = inOptimizer;
    }

    public LogicalPlan apply(LogicalPlan plan) {
      String way = spark.conf().get("test.policy", "");
      if (way.isEmpty() || inOptimizer != way.equals("optimizer filter")) return plan;
      if (inOptimizer) {
        // The optimizer runs its rules until nothing changes.
        if (plan.exists(step -> step instanceof Filter)) return plan;
        return plan.transformUp(onGuardedTables(way, Guard::filtered));
      }
      return plan.resolveOperatorsUpWithNewOutput(onGuardedTables(way, table -> {
        LogicalPlan rows = way.equals("mask") ? table : filtered(table);
        LogicalPlan shown = new Project(table.output().map(Guard::masked).toSeq(), rows);
        var replaced = new Tuple2<>(column(table, "ssn"), column(shown, "ssn"));
        return new Tuple2<>(shown, Option.apply(replaced).toList());
      }));
    }

    static <T> PartialFunction<LogicalPlan, T> onGuardedTables(String way, Function<LogicalPlan, T> change) {
      return new AbstractPartialFunction<>() {
        public boolean isDefinedAt(LogicalPlan step) {
          boolean isTable = step instanceof LogicalRelation || step instanceof DataSourceV2Relation;
          boolean isPast = step instanceof DataSourceV2Relation table && table.name().contains("snapshot_id");
          return isTable && column(step, "ssn") != null && !(isPast && way.equals("present only"));
        }

        public T apply(LogicalPlan table) {
          return change.apply(table);
        }
      };
    }

    static LogicalPlan filtered(LogicalPlan table) {
      return new Filter(new EqualTo(column(table, "shop"), Literal$.MODULE$.apply("a")), table);
    }

    static Attribute column(LogicalPlan table, String name) {
      return table.output().find(each -> each.name().equals(name)).getOrElse(() -> null);
    }

    static NamedExpression masked(Attribute column) {
      if (!column.name().equals("ssn")) return column;
      Expression stars = Literal$.MODULE$.apply("***");
      ExprId id = NamedExpression.newExprId();
      return new Alias(stars, "ssn", id, column.qualifier(), Option.empty(), List$.MODULE$.empty());
    }
  }
}
