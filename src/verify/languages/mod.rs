//! What the rules for a diff know of each programming language.
