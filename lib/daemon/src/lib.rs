//! What every Bothy daemon needs: logs, metrics, backoff, shutdown.
