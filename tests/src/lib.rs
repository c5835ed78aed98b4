//! Real clusters to test against, the end-to-end tests, the demo and the benchmarks.
