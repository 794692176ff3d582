//! Values, read from the bytes of a request.

use std::collections::BTreeMap;

use lakebinder_model::{Error, Result};

use super::{BOOL, BYTE, Binary, DOUBLE, I16, I32, I64, LIST, MAP, SET, STOP, STRING, STRUCT};

const MAX_DEPTH: usize = 32;
const MAX_FIELDS: usize = 256;

/// Where bytes come from: a slice, or a connection.
pub(crate) trait Source {
    fn take(&mut self, count: usize) -> Result<&[u8]>;

    /// Told of the items of each list and map, before they are read.
    fn expect_items(&mut self, _count: usize) -> Result<()> {
        Ok(())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| cut_short())
    }

    fn length(&mut self) -> Result<usize> {
        usize::try_from(i32::from_be_bytes(self.array()?))
            .map_err(|_| Error::invalid("A length is negative."))
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Result<()> {
        let fixed = match kind {
            BOOL | BYTE => 1,
            I16 => 2,
            I32 => 4,
            I64 | DOUBLE => 8,
            STRING => self.length()?,
            _ if depth == MAX_DEPTH => {
                return Err(Error::over_limit(format!("Values nest at most {MAX_DEPTH} deep.")));
            }
            STRUCT => return self.skip_fields(depth),
            LIST | SET => return self.skip_items::<1>(depth),
            MAP => return self.skip_items::<2>(depth),
            _ => return Err(Error::invalid(format!("{kind} is not a type of Thrift."))),
        };
        self.take(fixed).map(drop)
    }

    fn skip_fields(&mut self, depth: usize) -> Result<()> {
        for _ in 0..=MAX_FIELDS {
            let [kind] = self.array()?;
            if kind == STOP {
                return Ok(());
            }
            self.take(2)?;
            self.skip(kind, depth + 1)?;
        }
        Err(Error::over_limit(format!("A struct has at most {MAX_FIELDS} fields.")))
    }

    fn skip_items<const N: usize>(&mut self, depth: usize) -> Result<()> {
        let (kinds, count) = (self.array::<N>()?, self.length()?);
        self.expect_items(count)?;
        (0..count).try_for_each(|_| kinds.iter().try_for_each(|kind| self.skip(*kind, depth + 1)))
    }
}

fn cut_short() -> Error {
    Error::invalid("A value is cut short.")
}

impl Source for &[u8] {
    fn take(&mut self, count: usize) -> Result<&[u8]> {
        self.split_off(..count).ok_or_else(cut_short)
    }
}

pub(crate) trait Get<'a>: Sized {
    const KIND: u8;
    /// Reads one from the start of `input`.
    fn get(input: &mut &'a [u8]) -> Result<Self>;
}

/// A struct, whose fields are read when they are asked for.
#[derive(Default)]
pub(crate) struct Fields<'a>(Vec<(i16, u8, &'a [u8])>);

impl<'a> Fields<'a> {
    pub fn get<T: Get<'a>>(&self, id: i16) -> Result<Option<T>> {
        match self.0.iter().rfind(|field| field.0 == id) {
            Some(&(_, kind, mut bytes)) if kind == T::KIND => T::get(&mut bytes).map(Some),
            Some(_) => Err(Error::invalid(format!("Field {id} of a struct has the wrong type."))),
            None => Ok(None),
        }
    }

    pub fn or_default<T: Get<'a> + Default>(&self, id: i16) -> Result<T> {
        self.get(id).map(Option::unwrap_or_default)
    }

    /// `what` is for the error.
    pub fn need<T: Get<'a>>(&self, id: i16, what: &str) -> Result<T> {
        self.get(id)?.ok_or_else(|| Error::invalid(format!("The request lacks {what}.")))
    }

    pub fn has(&self, id: i16) -> bool {
        self.0.iter().any(|field| field.0 == id)
    }
}

impl<'a> Get<'a> for Fields<'a> {
    const KIND: u8 = STRUCT;

    fn get(input: &mut &'a [u8]) -> Result<Self> {
        let mut fields = Vec::new();
        loop {
            let [kind] = input.array()?;
            if kind == STOP {
                return Ok(Self(fields));
            }
            let (id, start) = (i16::from_be_bytes(input.array()?), *input);
            input.skip(kind, 0)?;
            fields.push((id, kind, &start[..start.len() - input.len()]));
        }
    }
}

macro_rules! numbers {
    ($($number:ty = $kind:ident),*) => {$(
        impl Get<'_> for $number {
            const KIND: u8 = $kind;

            fn get(input: &mut &[u8]) -> Result<Self> {
                input.array().map(Self::from_be_bytes)
            }
        }
    )*};
}
numbers!(i16 = I16, i32 = I32, i64 = I64, f64 = DOUBLE);

impl Get<'_> for bool {
    const KIND: u8 = BOOL;

    fn get(input: &mut &[u8]) -> Result<Self> {
        Ok(input.array()? != [0])
    }
}

impl<'a> Get<'a> for Binary<'a> {
    const KIND: u8 = STRING;

    fn get(input: &mut &'a [u8]) -> Result<Self> {
        let length = input.length()?;
        input.split_off(..length).map(Binary).ok_or_else(cut_short)
    }
}

impl<'a> Get<'a> for &'a str {
    const KIND: u8 = STRING;

    fn get(input: &mut &'a [u8]) -> Result<Self> {
        str::from_utf8(Binary::get(input)?.0).map_err(|_| Error::invalid("A string is not UTF-8."))
    }
}

impl Get<'_> for String {
    const KIND: u8 = STRING;

    fn get(input: &mut &[u8]) -> Result<Self> {
        <&str>::get(input).map(str::to_owned)
    }
}

fn count_of<const N: usize>(input: &mut &[u8], kinds: [u8; N]) -> Result<usize> {
    match (input.array()? == kinds, input.length()?) {
        (false, 1..) => Err(Error::invalid("The items of a list or map have the wrong type.")),
        (_, count) => Ok(count),
    }
}

impl<'a, T: Get<'a>> Get<'a> for Vec<T> {
    const KIND: u8 = LIST;

    fn get(input: &mut &'a [u8]) -> Result<Self> {
        (0..count_of(input, [T::KIND])?).map(|_| T::get(input)).collect()
    }
}

impl<'a, K: Get<'a> + Ord, V: Get<'a>> Get<'a> for BTreeMap<K, V> {
    const KIND: u8 = MAP;

    fn get(input: &mut &'a [u8]) -> Result<Self> {
        (0..count_of(input, [K::KIND, V::KIND])?)
            .map(|_| Ok((K::get(input)?, V::get(input)?)))
            .collect()
    }
}
