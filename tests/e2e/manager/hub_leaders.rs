//! A pool's leaders and its ConfigMap.
