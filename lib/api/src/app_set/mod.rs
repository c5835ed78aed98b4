//! `apps.openyurt.io` YurtAppSet and YurtAppDaemon: a workload for each pool.
