//! For the tests that write `schemas/`.

/// Implements `JsonSchema` with a given schema, for a type with custom serialisation.
macro_rules! described_as {
    ($type:ty, $schema:expr) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $schema.try_into().unwrap()
            }
        }
    };
}

pub(crate) use described_as;
