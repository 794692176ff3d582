//! Conversion between wire types and the model's, where they have the same shape.

use lakebinder_model::{Properties, Timestamp};

use crate::wire::{Blob, Double, Seconds};

/// Like `Into`, but it also reaches through options and lists.
pub(super) trait Convert<T> {
    fn convert(self) -> T;
}

macro_rules! same_on_both_sides {
    ($($name:ty),*) => {$(
        impl Convert<$name> for $name {
            fn convert(self) -> $name {
                self
            }
        }
    )*};
}
same_on_both_sides!(String, bool, i32, i64, Properties);

macro_rules! wrapped {
    ($($wire:ident($model:ty)),*) => {$(
        impl Convert<$model> for $wire {
            fn convert(self) -> $model {
                self.0
            }
        }

        impl Convert<$wire> for $model {
            fn convert(self) -> $wire {
                $wire(self)
            }
        }
    )*};
}
wrapped!(Seconds(Timestamp), Double(f64), Blob(Box<[u8]>));

impl<A: Convert<B>, B> Convert<Option<B>> for Option<A> {
    fn convert(self) -> Option<B> {
        self.map(A::convert)
    }
}

impl<A: Convert<B>, B> Convert<Vec<B>> for Vec<A> {
    fn convert(self) -> Vec<B> {
        self.into_iter().map(A::convert).collect()
    }
}

/// Converts structs field by field: `A => B` one way, `A = B` both. A field of the target that is
/// not listed does not compile, so a member that the model gains cannot be dropped unnoticed.
macro_rules! conversions {
    () => {};
    ($from:ty => $to:path { $($field:ident),* $(,)? } $($rest:tt)*) => {
        impl $crate::glue::convert::Convert<$to> for $from {
            fn convert(self) -> $to {
                let Self { $($field),* } = self;
                $to { $($field: $crate::glue::convert::Convert::convert($field)),* }
            }
        }
        conversions!($($rest)*);
    };
    ($one:path = $other:path { $($fields:tt)* } $($rest:tt)*) => {
        conversions!($one => $other { $($fields)* } $other => $one { $($fields)* } $($rest)*);
    };
}
pub(super) use conversions;
