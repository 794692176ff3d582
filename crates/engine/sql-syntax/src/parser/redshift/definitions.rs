//! The statements that define schemas, native tables and views.

use lakebinder_model::redshift::{Constraint, ConstraintKind};

use crate::ast::ObjectName;
use crate::error::{At, ErrorCode, Result, unsupported};
use crate::parser::Parser;
use crate::redshift::*;

const CONSTRAINTS: [&str; 5] = ["constraint", "primary key", "unique", "foreign key", "check"];

impl Parser<'_> {
    pub(super) fn redshift_create(&mut self) -> Result<Command> {
        let replaces = self.take("or replace");
        if self.take("external") {
            return self.create_external(replaces);
        }
        self.take("local");
        let is_temporary = self.take_any(&["temporary", "temp"]).is_some();
        let kinds: &[_] = if replaces {
            &["view"]
        } else if is_temporary {
            &["table"]
        } else {
            &["table", "view", "schema"]
        };
        Ok(Command::Define(match self.expect_any(kinds)? {
            "table" => Definition::CreateTable(self.native_table(is_temporary)?.into()),
            "view" => {
                let (name, columns) = (self.object_name()?, self.column_names()?);
                let (query, text) = self.view_text()?;
                let is_late_binding = self.take("with no schema binding");
                Definition::CreateView(
                    NewView { name, replaces, columns, query, text, is_late_binding }.into(),
                )
            }
            _ => {
                let (if_not_exists, name) = (self.take("if not exists"), self.schema_name()?);
                let owner = self.after("authorization", Self::lower_word)?;
                Definition::CreateSchema { name, if_not_exists, owner, external: None }
            }
        }))
    }

    /// It may come after the database's name.
    pub(super) fn schema_name(&mut self) -> Result<String> {
        let ObjectName { mut parts, at } = self.object_name()?;
        match &parts[..parts.len() - 1] {
            [] => Ok(parts.remove(0)),
            [database] if database == lakebinder_model::redshift::DATABASE => Ok(parts.remove(1)),
            _ => unsupported("A change to a schema of another database").at(at),
        }
    }

    fn native_table(&mut self, is_temporary: bool) -> Result<NewTable> {
        let (if_not_exists, name) = (self.take("if not exists"), self.object_name()?);
        let content = if self.take("( like") {
            let table = self.object_name()?;
            let has_defaults = self.take_any(&["including defaults", "excluding defaults"])
                == Some("including defaults");
            self.expect(")")?;
            TableContent::Like { table, has_defaults }
        } else if self.sees("(") && !self.sees_at(2, ",") && !self.sees_at(2, ")") {
            let (mut columns, mut constraints) = (Vec::new(), Vec::new());
            self.enclosed_list(|parser| {
                match CONSTRAINTS.iter().any(|it| parser.sees(it)) {
                    true => constraints.push(parser.constraint(None)?),
                    false => columns.push(parser.new_column(&mut constraints)?),
                }
                Ok(())
            })?;
            TableContent::Columns(columns, constraints)
        } else {
            let names = self.column_names()?;
            self.storage_attributes()?;
            self.expect("as")?;
            TableContent::Query { names, query: self.query()? }
        };
        self.storage_attributes()?;
        Ok(NewTable { name, is_temporary, if_not_exists, content })
    }

    /// Skips what tells a cluster how to lay out a table. None of it changes a result.
    fn storage_attributes(&mut self) -> Result<()> {
        let words = [
            "backup",
            "diststyle",
            "encode",
            "sortkey auto",
            "distkey",
            "sortkey",
            "compound sortkey",
            "interleaved sortkey",
        ];
        while let Some(words) = self.take_any(&words) {
            match words {
                "backup" | "diststyle" | "encode" => drop(self.word()?),
                "sortkey auto" => {}
                _ => drop(self.column_names()?),
            }
        }
        Ok(())
    }

    fn new_column(&mut self, constraints: &mut Vec<Constraint>) -> Result<NewColumn> {
        let (name, kind) = (self.identifier()?, self.column_type()?);
        let mut column = NewColumn { name, kind, is_required: false, default: None };
        loop {
            self.storage_attributes()?;
            if let Some(words) = self.take_any(&["not null", "null"]) {
                column.is_required = words == "not null";
            } else if self.take("default") {
                let (start, at, names) = (self.next, self.at(), self.names);
                self.nested(Self::redshift_value)?;
                // It would read that table with the rights of whoever inserts.
                if self.names > names {
                    return ErrorCode::NotSupported
                        .err("A column's default cannot read a table")
                        .at(at);
                }
                column.default = Some(self.written_since(start));
            } else if self.sees("identity") || self.sees("generated") || self.sees("collate") {
                return unsupported(format!(
                    "A column with {}",
                    self.peek(0).written.to_uppercase()
                ))
                .at(self.at());
            } else if CONSTRAINTS.iter().chain(&["references"]).any(|it| self.sees(it)) {
                constraints.push(self.constraint(Some(&column.name))?);
            } else {
                return Ok(column);
            }
        }
    }

    /// The name is empty if none is given.
    fn constraint(&mut self, column: Option<&str>) -> Result<Constraint> {
        let name = self.after("constraint", Self::lower_word)?.unwrap_or_default();
        if self.sees("check") {
            return unsupported("A CHECK constraint").at(self.at());
        }
        let is_reference = column.is_some() && self.sees("references");
        let kind = match if is_reference { "" } else { self.expect_any(&CONSTRAINTS[1..4])? } {
            "primary key" => ConstraintKind::PrimaryKey,
            "unique" => ConstraintKind::Unique,
            _ => ConstraintKind::ForeignKey,
        };
        let columns = column
            .map_or_else(|| self.enclosed_list(Self::identifier), |it| Ok(vec![it.to_owned()]))?;
        let (mut target, mut target_columns) = (Vec::new(), Vec::new());
        if kind == ConstraintKind::ForeignKey {
            self.expect("references")?;
            (target, target_columns) =
                (self.object_name()?.parts, self.column_names()?.unwrap_or_default());
        }
        Ok(Constraint { name, kind, columns, target, target_columns })
    }

    pub(super) fn redshift_alter(&mut self) -> Result<Command> {
        Ok(Command::Define(
            match self.expect_any(&["table", "view", "schema", "external view"])? {
                "external view" => return self.alter_external_view(),
                "schema" => {
                    match (self.schema_name()?, self.expect_any(&["rename to", "owner to"])?) {
                        (name, "rename to") => Definition::RenameSchema(name, self.lower_word()?),
                        (name, _) => Definition::SetSchemaOwner(name, self.lower_word()?),
                    }
                }
                _ => {
                    let (if_exists, name) = (self.take("if exists"), self.object_name()?);
                    Definition::Alter { name, if_exists, alteration: self.redshift_alteration()? }
                }
            },
        ))
    }

    fn redshift_alteration(&mut self) -> Result<Alteration> {
        if let Some(action) = self.external_alteration()? {
            return Ok(Alteration::External(action));
        }
        let at = self.at();
        if ["diststyle", "distkey", "sortkey", "compound sortkey", "encode auto"]
            .iter()
            .any(|it| self.sees(&format!("alter {it}")))
        {
            self.expect("alter")?;
            if self
                .take_any(&["sortkey none", "diststyle key distkey", "distkey"])
                .is_some_and(|it| it != "sortkey none")
            {
                self.word()?;
            }
            return self.storage_attributes().map(|()| Alteration::Storage);
        }
        let word = self.expect_any(&[
            "rename to",
            "owner to",
            "rename",
            "add",
            "drop constraint",
            "drop",
            "alter",
        ])?;
        if word == "add" && CONSTRAINTS.iter().any(|it| self.sees(it)) {
            return self.constraint(None).map(Alteration::AddConstraint);
        }
        self.take("column");
        if word == "add" {
            let mut constraints = Vec::new();
            let column = self.new_column(&mut constraints)?;
            return match constraints.is_empty() {
                true => Ok(Alteration::AddColumn(column)),
                false => ErrorCode::Syntax
                    .err("ADD COLUMN takes no constraint. Use ADD CONSTRAINT afterwards")
                    .at(at),
            };
        }
        let name = self.lower_word()?;
        Ok(match word {
            "rename to" => Alteration::Rename(name),
            "owner to" => Alteration::SetOwner(name),
            "rename" => self
                .expect("to")
                .and_then(|()| self.identifier())
                .map(|it| Alteration::RenameColumn(name, it))?,
            "drop constraint" => Alteration::DropConstraint(name),
            "drop" => Alteration::DropColumn { name, cascades: self.cascades() },
            _ => self
                .expect("type")
                .and_then(|()| self.column_type())
                .map(|it| Alteration::SetColumnType(name, it))?,
        })
    }

    fn cascades(&mut self) -> bool {
        self.take_any(&["cascade", "restrict"]) == Some("cascade")
    }

    pub(super) fn redshift_drop(&mut self) -> Result<Definition> {
        let (kind, if_exists) = (
            self.expect_any(&["table", "view", "external view", "schema"])?,
            self.take("if exists"),
        );
        if kind == "schema" {
            let (names, drops_database) =
                (self.list(Self::schema_name)?, self.take("drop external database"));
            return Ok(Definition::DropSchemas {
                names,
                if_exists,
                drops_database,
                cascades: self.cascades(),
            });
        }
        let names = self.list(Self::object_name)?;
        Ok(Definition::Drop {
            names,
            is_view: kind != "table",
            if_exists,
            cascades: self.cascades(),
        })
    }

    pub(super) fn comment(&mut self) -> Result<Definition> {
        self.expect("on")?;
        let subject = match self.expect_any(&["table", "view", "column", "schema"])? {
            "schema" => Commented::Schema(self.schema_name()?),
            "column" => {
                let mut table = self.object_name()?;
                match table.parts.pop().filter(|_| !table.parts.is_empty()) {
                    Some(column) => Commented::Column(table, column),
                    None => {
                        return ErrorCode::Syntax
                            .err("The column needs its table's name")
                            .at(table.at);
                    }
                }
            }
            _ => Commented::Relation(self.object_name()?),
        };
        self.expect("is")?;
        Ok(Definition::Comment(subject, (!self.take("null")).then(|| self.string()).transpose()?))
    }
}
