//! POSIX regular expressions and shell wildcards, on bytes.
