//! Installs and checks.
