//! Services and Ingresses across clusters.
