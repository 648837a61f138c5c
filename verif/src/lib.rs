//! Heddle's golden SIMT model and lockstep checker.
