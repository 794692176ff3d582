//! What only Iceberg tables have: `CREATE TABLE` with columns, and partition transforms.

use lakebinder_iceberg::spec::Transform;

use super::Parser;
use super::ast::{CreateIceberg, PartitionTerm};
use super::lexer::Kind;
use crate::error::{At, Fault, Result};

impl Parser<'_> {
    /// After `CREATE TABLE`: whether columns with types follow the name. Those of a query have none.
    pub(super) fn sees_typed_columns(&mut self) -> bool {
        let (start, names) = (self.next, self.names);
        self.take("if not exists");
        let sees = self.hive_name().is_ok()
            && self.sees("(")
            && !self.sees_at(2, ",")
            && !self.sees_at(2, ")");
        (self.next, self.names) = (start, names);
        sees
    }

    pub(super) fn create_iceberg(&mut self) -> Result<CreateIceberg> {
        let terms = |parser: &mut Self| parser.enclosed_list(Self::partition_term);
        Ok(CreateIceberg {
            may_exist: self.take("if not exists"),
            name: self.hive_name()?,
            columns: self.columns()?,
            comment: self.after("comment", Self::string)?,
            partitioning: self.after("partitioned by", terms)?.unwrap_or_default(),
            location: self.after("location", Self::string)?,
            properties: self.after("tblproperties", Self::properties)?.unwrap_or_default(),
        })
    }

    /// Athena writes `bucket(16, id)` in `PARTITIONED BY`, and `bucket(id, 16)` in `partitioning`.
    pub(super) fn partition_term(&mut self) -> Result<PartitionTerm> {
        let (at, word) = (self.at(), self.lower_word()?);
        if !self.take("(") {
            return Ok(PartitionTerm { column: word, transform: Transform::Identity });
        }
        let (column, size) = if self.peek(0).kind == Kind::Number {
            let size = self.integer()?;
            self.expect(",")?;
            (self.lower_word()?, Some(size))
        } else {
            (self.lower_word()?, self.after(",", Self::integer)?)
        };
        self.expect(")")?;
        let transform = match (word.trim_end_matches('s'), size) {
            ("year", None) => Transform::Year,
            ("month", None) => Transform::Month,
            ("day", None) => Transform::Day,
            ("hour", None) => Transform::Hour,
            ("bucket", Some(count)) => Transform::Bucket(count),
            ("truncate", Some(width)) => Transform::Truncate(width),
            _ => {
                return Fault::Syntax
                    .err("A partition is a column, or year, month, day or hour of one, or bucket or truncate of one with a number")
                    .at(at);
            }
        };
        Ok(PartitionTerm { column, transform })
    }
}
