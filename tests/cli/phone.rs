//! `sm-phone` and `sm-setup phone`, against a real ntfy server on the loopback interface.
