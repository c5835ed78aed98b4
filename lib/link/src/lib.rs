//! Credentials, connections to the control plane, and their health.
