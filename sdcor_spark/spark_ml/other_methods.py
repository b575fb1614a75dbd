"""The other methods as pyspark.ml Estimators and Models. Each is used just as SDCOR is."""

from sdcor_spark.methods.dbscan import DBSCANDetector
from sdcor_spark.methods.kmeans import KMeansDetector
from sdcor_spark.methods.knn import KNNDetector
from sdcor_spark.methods.lof import LOFDetector
from sdcor_spark.methods.micropartition import MicroPartitionDetector
from sdcor_spark.methods.parzen import ParzenDetector
from sdcor_spark.methods.sdo import SDODetector
from sdcor_spark.methods.sdoclust import SDOclustDetector
from sdcor_spark.spark_ml.estimator import DetectorEstimator
from sdcor_spark.spark_ml.model import DetectorModel


class SDOModel(DetectorModel, method=SDODetector): ...


class SDO(DetectorEstimator[SDOModel], model=SDOModel):
    """Distance to a few observers that stand where the rows are dense."""


class SDOclustModel(DetectorModel, method=SDOclustDetector): ...


class SDOclust(DetectorEstimator[SDOclustModel], model=SDOclustModel):
    """SDO, with the observers joined into clusters of any shape."""


class MicroPartitionModel(DetectorModel, method=MicroPartitionDetector): ...


class MicroPartition(DetectorEstimator[MicroPartitionModel], model=MicroPartitionModel):
    """Clusters cut from a similarity graph; it also takes sparse vectors."""


class KNNModel(DetectorModel, method=KNNDetector): ...


class KNN(DetectorEstimator[KNNModel], model=KNNModel):
    """Distance to the nearest sampled rows."""


class LOFModel(DetectorModel, method=LOFDetector): ...


class LOF(DetectorEstimator[LOFModel], model=LOFModel):
    """The local outlier factor among sampled rows."""


class ParzenModel(DetectorModel, method=ParzenDetector): ...


class Parzen(DetectorEstimator[ParzenModel], model=ParzenModel):
    """A kernel density estimate from sampled rows."""


class KMeansModel(DetectorModel, method=KMeansDetector): ...


class KMeans(DetectorEstimator[KMeansModel], model=KMeansModel):
    """Distance to the nearest k-means centre."""


class DBSCANModel(DetectorModel, method=DBSCANDetector): ...


class DBSCAN(DetectorEstimator[DBSCANModel], model=DBSCANModel):
    """How far a row is from being in one of DBSCAN's clusters."""
