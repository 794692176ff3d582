//! Lake Formation's permissions, as a set.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::{Error, Result, excerpt};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Permissions(u16);

macro_rules! permissions {
    ($($name:ident = $bit:literal,)*) => {
        impl Permissions {
            $(pub const $name: Self = Self(1 << $bit);)*
            const NAMES: &[(Self, &str)] = &[$((Self::$name, stringify!($name))),*];
        }
    };
}

// The bits are stored.
permissions! {
    ALL = 0,
    SELECT = 1,
    ALTER = 2,
    DROP = 3,
    DELETE = 4,
    INSERT = 5,
    DESCRIBE = 6,
    CREATE_DATABASE = 7,
    CREATE_TABLE = 8,
    DATA_LOCATION_ACCESS = 9,
    CREATE_LF_TAG = 10,
    ASSOCIATE = 11,
    GRANT_WITH_LF_TAG_EXPRESSION = 12,
    CREATE_LF_TAG_EXPRESSION = 13,
}

impl Permissions {
    pub const NONE: Self = Self(0);
    const OF_ANY_OBJECT: Self = Self::ALL.and(Self::ALTER).and(Self::DROP).and(Self::DESCRIBE);
    pub const OF_CATALOG: Self = Self::OF_ANY_OBJECT
        .and(Self::CREATE_DATABASE)
        .and(Self::CREATE_LF_TAG)
        .and(Self::CREATE_LF_TAG_EXPRESSION);
    pub const OF_DATABASE: Self = Self::OF_ANY_OBJECT.and(Self::CREATE_TABLE);
    pub const OF_TABLE: Self =
        Self::OF_ANY_OBJECT.and(Self::SELECT).and(Self::INSERT).and(Self::DELETE);
    pub const OF_LINK: Self = Self::ALL.and(Self::DESCRIBE).and(Self::DROP);
    pub const OF_EXPRESSION: Self = Self::OF_ANY_OBJECT.and(Self::GRANT_WITH_LF_TAG_EXPRESSION);
    pub const OF_TAG: Self = Self::OF_EXPRESSION.and(Self::ASSOCIATE);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn parse<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        names.into_iter().try_fold(Self::NONE, |all, name| {
            let known = Self::NAMES.iter().find(|(_, known)| known == name);
            let unknown = || Error::unsupported(&format!("The permission {}", excerpt(name)));
            Ok(all | known.ok_or_else(unknown)?.0)
        })
    }

    pub fn from_bits(bits: u16) -> Self {
        Self(bits)
    }

    pub fn bits(self) -> u16 {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn has_all(self, wanted: Self) -> bool {
        self & wanted == wanted
    }

    pub fn has_any(self, wanted: Self) -> bool {
        !(self & wanted).is_empty()
    }

    /// What these amount to on a resource that takes `valid`: `ALL` implies every permission, and any permission
    /// implies `DESCRIBE`.
    pub fn implied(self, valid: Self) -> Self {
        match self & valid {
            Self::NONE => Self::NONE,
            held if held.has_all(Self::ALL) => valid,
            held => held | (Self::DESCRIBE & valid),
        }
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        Self::NAMES.iter().filter(move |(one, _)| self.has_all(*one)).map(|(_, name)| *name)
    }
}

impl BitOr for Permissions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.and(other)
    }
}

impl BitOrAssign for Permissions {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Permissions {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Permissions {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Display for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Debug for Permissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{self}]")
    }
}
