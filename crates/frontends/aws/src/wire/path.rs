//! Where a member is in a request, and the error that names it as AWS does.

use std::fmt;

use lakebinder_model::{Error, ErrorObject, excerpt};

use super::Rule;
use crate::error::{AwsError, Code};

pub(crate) type Checked = Result<(), AwsError>;

/// Nothing under this member is ever quoted in an error.
const SECRET_MEMBER: &str = "ConnectionInput";

#[derive(Clone, Copy)]
pub(crate) enum Path<'a> {
    Root,
    Member(&'a Path<'a>, &'a str),
    /// Counted from 0.
    Item(&'a Path<'a>, usize),
    /// A map's key or the value under it.
    Entry(&'a Path<'a>, &'a str),
}

impl Path<'_> {
    pub fn check<T>(&self, member: &str, value: Option<&T>, rule: &impl Rule<T>) -> Checked {
        value.map_or(Ok(()), |value| rule.check(value, &Path::Member(self, member)))
    }

    /// `value` is `None` where it is too large to be worth quoting.
    pub fn violation(
        &self,
        value: Option<&dyn fmt::Display>,
        constraint: fmt::Arguments<'_>,
    ) -> AwsError {
        let quoted = value
            .filter(|_| !self.is_secret())
            .map(|value| format!(" '{}'", excerpt(&value.to_string())));
        self.error(&quoted.unwrap_or_default(), constraint)
    }

    pub fn missing(&self, member: &str) -> AwsError {
        Path::Member(self, member).error(" null", format_args!("not be null"))
    }

    fn error(&self, value: &str, constraint: fmt::Arguments<'_>) -> AwsError {
        let error = Code::Validation.because(format!(
            "1 validation error detected: Value{value} at '{self}' failed to satisfy constraint: Member must {constraint}"
        ));
        AwsError { object: self.object(), ..error }
    }

    /// The services give these members the same names throughout.
    fn object(&self) -> Option<ErrorObject> {
        Some(match *self {
            Self::Root => return None,
            Self::Item(parent, _) | Self::Entry(parent, _) => return parent.object(),
            Self::Member(_, name) => match name {
                "ColumnNames" | "ExcludedColumnNames" => ErrorObject::Column,
                "DatabaseName" => ErrorObject::Database,
                "DataLakePrincipalIdentifier" => ErrorObject::Principal,
                "Description" => ErrorObject::Description,
                "Expression" => ErrorObject::NamePattern,
                "FilterExpression" => ErrorObject::RowFilter,
                "LocationUri" | "ResourceArn" => ErrorObject::Location,
                "Name" => ErrorObject::Name,
                "Permissions" | "PermissionsWithGrantOption" => ErrorObject::Permissions,
                "TableName" => ErrorObject::Table,
                "TablePrefix" => ErrorObject::TablePrefix,
                "TagKey" => ErrorObject::LfTag,
                "TagValues" | "TagValuesToAdd" => ErrorObject::LfTagValue,
                "WorkGroup" => ErrorObject::WorkGroup,
                _ => return None,
            },
        })
    }

    fn is_secret(&self) -> bool {
        match self {
            Self::Root => false,
            Self::Member(_, SECRET_MEMBER) => true,
            Self::Member(parent, _) | Self::Item(parent, _) | Self::Entry(parent, _) => {
                parent.is_secret()
            }
        }
    }
}

/// As in `table.storageDescriptor.columns.1.member.name`.
impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Member(Self::Root, "TableInput") => f.write_str("table"),
            Self::Member(Self::Root, "DatabaseInput") => f.write_str("database"),
            Self::Member(parent, name) => {
                let (first, rest) = name.split_at(name.ceil_char_boundary(1));
                let dot = if matches!(parent, Self::Root) { "" } else { "." };
                write!(f, "{parent}{dot}{}{rest}", first.to_lowercase())
            }
            Self::Item(parent, index) => write!(f, "{parent}.{}.member", index + 1),
            Self::Entry(parent, key) => write!(f, "{parent}.{}", excerpt(key)),
        }
    }
}

pub(crate) fn refuse<T>(member: &Option<T>, name: &str) -> Checked {
    member
        .as_ref()
        .map_or(Ok(()), |_| Err(Error::unsupported(&format!("The member {name}")).into()))
}
