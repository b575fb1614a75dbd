"""SDCOR's own settings."""

from dataclasses import dataclass

from sdcor_spark.settings import NOT_NEGATIVE, POSITIVE, SHARE, Settings, between, one_of, setting

SEED_ROWS = 3_000
MAX_SEED_ROWS = 20_000


@dataclass(frozen=True)
class SDCORSettings(Settings):
    eps: float | None = setting(
        None, "DBSCAN's radius, in standardised units unless standardize is off. Chosen if absent.", POSITIVE
    )
    min_pts: int | None = setting(
        None,
        "How many rows must lie within eps of a row for it to start a cluster. Chosen if absent.",
        POSITIVE,
    )
    eps_search: str = setting("auto", "How eps and min_pts are chosen.", one_of("auto", "kdistance", "pso"))
    sample_rate: float | None = setting(
        None, f"Share of the rows that DBSCAN sees, up to {MAX_SEED_ROWS:,} rows.", SHARE
    )
    alpha: float = setting(
        2.0, "A row joins a minicluster within a distance of alpha times sqrt(number of columns).", POSITIVE
    )
    beta: float = setting(
        2.0, "As alpha, but for the points that are kept when a final cluster is shaped.", POSITIVE
    )
    variance_ratio: float = setting(
        1.0,
        "Measure distances along only the main axes of a cluster that hold this share of its variance.",
        SHARE,
    )
    eps_coefficient: float = setting(
        0.5, "Multiplies eps when DBSCAN clusters the rows that fit no minicluster.", POSITIVE
    )
    chunk_size: int | None = setting(
        None,
        "How many rows of the sample, or of a NumPy array, are learnt at a time. Chosen if absent.",
        POSITIVE,
    )
    swarm_particles: int = setting(10, "Particles in the pso search.", between(1, 200))
    swarm_rounds: int = setting(20, "Rounds of the pso search.", between(1, 500))
    swarm_inertia: float = setting(1.0, "Share of its speed that a particle keeps at first.", between(0, 2))
    swarm_damping: float = setting(0.95, "Multiplies the inertia after each round.", SHARE)
    swarm_own_pull: float = setting(2.0, "Pull of a particle's own best position.", between(0, 10))
    swarm_shared_pull: float = setting(2.0, "Pull of the swarm's best position.", between(0, 10))
    swarm_max_min_pts: int = setting(50, "Largest min_pts that the pso search tries.", between(2, 10_000))
    top_reasons: int = setting(0, "How many reasons to give for each flagged row.", NOT_NEGATIVE)

    def rows_needed(self, table_rows: int) -> int:
        """How many rows DBSCAN sees."""
        if self.sample_rate is None:
            return SEED_ROWS
        return min(round(self.sample_rate * table_rows), MAX_SEED_ROWS)
