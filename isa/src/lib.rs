//! What Heddle's hardware and software agree on.
