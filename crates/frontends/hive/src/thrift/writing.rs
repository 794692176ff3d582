//! Values, written into a reply.

use std::collections::BTreeMap;

use super::{BOOL, DOUBLE, I16, I32, I64, LIST, MAP, STOP, STRING, STRUCT};

pub(crate) trait Put {
    const KIND: u8;
    fn put(&self, out: &mut Vec<u8>);

    /// A field with such a value is left out.
    fn is_absent(&self) -> bool {
        false
    }
}

/// A struct that is already written.
pub(crate) struct Record(pub Vec<u8>);

pub(crate) struct Binary<'a>(pub &'a [u8]);

/// Writes a struct, as in `put_fields!(out, 1 => name, 2 => kind)`.
macro_rules! put_fields {
    ($out:expr $(, $id:expr => $value:expr)* $(,)?) => {{
        $($crate::thrift::put_field($out, $id, &$value);)*
        $out.push(0);
    }};
}
pub(crate) use put_fields;

macro_rules! record {
    ($($fields:tt)*) => {{
        let mut bytes = Vec::with_capacity(64);
        $crate::thrift::put_fields!(&mut bytes, $($fields)*);
        $crate::thrift::Record(bytes)
    }};
}
pub(crate) use record;

pub(crate) fn put_field<T: Put + ?Sized>(out: &mut Vec<u8>, id: i16, value: &T) {
    if !value.is_absent() {
        out.push(T::KIND);
        id.put(out);
        value.put(out);
    }
}

/// The limits on requests and replies keep every length within an `i32`.
fn put_length(out: &mut Vec<u8>, length: usize) {
    (length as i32).put(out);
}

macro_rules! writers {
    ($([$($generics:tt)*] $name:ty = $kind:expr, |$it:ident, $out:ident| $body:expr;)*) => {$(
        impl<$($generics)*> Put for $name {
            const KIND: u8 = $kind;

            fn put(&self, $out: &mut Vec<u8>) {
                let $it = self;
                $body
            }
        }
    )*};
}

writers! {
    [] bool = BOOL, |it, out| out.push(u8::from(*it));
    [] i16 = I16, |it, out| out.extend(it.to_be_bytes());
    [] i32 = I32, |it, out| out.extend(it.to_be_bytes());
    [] i64 = I64, |it, out| out.extend(it.to_be_bytes());
    [] f64 = DOUBLE, |it, out| out.extend(it.to_be_bytes());
    [] Record = STRUCT, |it, out| out.extend_from_slice(&it.0);
    [] str = STRING, |it, out| Binary(it.as_bytes()).put(out);
    [] String = STRING, |it, out| it.as_str().put(out);
    [] Binary<'_> = STRING, |it, out| {
        put_length(out, it.0.len());
        out.extend_from_slice(it.0);
    };
    [T: Put + ?Sized] &T = T::KIND, |it, out| T::put(it, out);
    [T: Put] Vec<T> = LIST, |it, out| it.as_slice().put(out);
    [T: Put] [T] = LIST, |it, out| {
        out.push(T::KIND);
        put_length(out, it.len());
        it.iter().for_each(|item| item.put(out));
    };
    [K: Put, V: Put] BTreeMap<K, V> = MAP, |it, out| {
        out.extend([K::KIND, V::KIND]);
        put_length(out, it.len());
        for (key, value) in it {
            key.put(out);
            value.put(out);
        }
    };
}

impl<T: Put> Put for Option<T> {
    const KIND: u8 = T::KIND;

    fn put(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|value| value.put(out));
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

impl Put for () {
    const KIND: u8 = STOP;

    fn put(&self, _: &mut Vec<u8>) {}

    fn is_absent(&self) -> bool {
        true
    }
}
