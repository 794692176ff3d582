//! A whole server in the process of a test.
