//! Shares one device between processes.
