//! Splits and joins Kubernetes lists and watch frames without decoding their objects.
