//! A workload for each pool.
