//! A lazily allocated box, for a large value that usually stays at its default.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize, Serializer};

/// A type with a shared static default.
pub trait Blank: Default + 'static {
    fn blank() -> &'static Self;
}

/// Reads and writes as a `T`, but takes one word until it is first changed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Sparse<T>(Option<Box<T>>);

impl<T: Blank> Deref for Sparse<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or_else(|| T::blank())
    }
}

impl<T: Blank> DerefMut for Sparse<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}

impl<T: Blank + PartialEq> PartialEq for Sparse<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.0.is_none() && other.0.is_none()) || **self == **other
    }
}

impl<T: Blank + Serialize> Serialize for Sparse<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}
