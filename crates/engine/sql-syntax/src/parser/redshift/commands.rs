//! Tells Redshift's statements apart, and reads those that define nothing.

use super::parse_commands;
use crate::ast::*;
use crate::error::{At, ErrorCode, Result, unsupported};
use crate::lexer::Kind;
use crate::parser::Parser;
use crate::redshift::{
    Command, Definition, NewTable, TableContent, TransactionCommand, TransactionMode, quote_text,
};

/// Statements of Redshift or PostgreSQL that are refused by name.
const REFUSED: [&str; 32] = [
    "alter database",
    "alter default privileges",
    "alter group",
    "alter role",
    "alter user",
    "call",
    "cancel",
    "copy",
    "create database",
    "create datashare",
    "create external function",
    "create function",
    "create group",
    "create index",
    "create materialized view",
    "create model",
    "create or replace function",
    "create or replace procedure",
    "create procedure",
    "create role",
    "create sequence",
    "create user",
    "drop database",
    "drop function",
    "drop materialized view",
    "drop user",
    "listen",
    "refresh materialized view",
    "set role",
    "set session authorization",
    "show grants",
    "unload",
];

const FIRST_WORDS: [&str; 34] = [
    "select",
    "with",
    "insert",
    "update",
    "delete",
    "merge",
    "truncate",
    "create",
    "alter",
    "drop",
    "comment",
    "grant",
    "revoke",
    "explain",
    "begin",
    "start",
    "commit",
    "end",
    "rollback",
    "abort",
    "savepoint",
    "release",
    "set",
    "reset",
    "show",
    "declare",
    "fetch",
    "move",
    "close",
    "prepare",
    "execute",
    "deallocate",
    "discard",
    "lock",
];

impl Parser<'_> {
    pub(super) fn command(&mut self) -> Result<Command> {
        let at = self.at();
        if self.sees_query(0) {
            return Ok(match self.query_or_into()? {
                (query, Some((is_temporary, name))) => {
                    let content = TableContent::Query { names: None, query };
                    let table = NewTable { name, is_temporary, if_not_exists: false, content };
                    Command::Define(Definition::CreateTable(table.into()))
                }
                (query, None) => Command::Query(query),
            });
        } else if let Some(words) = self.take_any(&REFUSED) {
            return unsupported(format!("The statement {}", words.to_uppercase())).at(at);
        } else if let Some(word) = self.take_any(&["vacuum", "analyze"]) {
            self.take_any(&["full", "delete only", "sort only", "verbose"]);
            let table = self.sees_identifier(0).then(|| self.object_name()).transpose()?;
            self.take_any(&["predicate columns", "all columns"]);
            self.after("to", |parser| {
                parser.integer::<u8>().and_then(|_| parser.expect("percent"))
            })?;
            return Ok(if word == "vacuum" {
                Command::Vacuum(table)
            } else {
                Command::Analyze(table)
            });
        }
        Ok(match self.expect_any(&FIRST_WORDS)? {
            "insert" => self.redshift_insert()?,
            "update" => Command::Change(self.update_from()?.into()),
            "delete" => Command::Change(self.delete_using()?.into()),
            "merge" => Command::Change(self.merge()?.into()),
            "truncate" => {
                self.take("table");
                Command::Truncate(self.object_name()?)
            }
            "create" => self.redshift_create()?,
            "alter" => self.redshift_alter()?,
            "drop" => Command::Define(self.redshift_drop()?),
            "comment" => Command::Define(self.comment()?),
            word @ ("grant" | "revoke") => {
                Command::Define(Definition::Grant(self.grant(word == "revoke")?))
            }
            "explain" => {
                let analyzes = self.take("analyze");
                self.take("verbose");
                let kind = if analyzes { ExplainType::Analyze } else { ExplainType::Logical };
                Command::Explain(
                    Explain { kind, ..Explain::default() },
                    self.nested(Self::command)?.into(),
                )
            }
            "set" => self.set()?,
            "reset" if self.take("all") => Command::ResetAll,
            "reset" => Command::Set { name: self.setting_name()?, value: None, is_local: false },
            "show" => self.redshift_show()?,
            "declare" => {
                let name = self.lower_word()?;
                self.take("no scroll");
                self.expect("cursor")?;
                self.take("without hold");
                self.expect("for")?;
                Command::Declare { name, query: self.query()? }
            }
            word @ ("fetch" | "move") => {
                self.take_any(&["forward", "next"]);
                let count = match self.peek(0).kind {
                    Kind::Number => Some(self.integer()?),
                    _ => (!self.take("all")).then_some(1),
                };
                self.take_any(&["from", "in"]);
                Command::Fetch { name: self.lower_word()?, count, is_move: word == "move" }
            }
            "close" => Command::Close(self.name_or_all()?),
            "prepare" => self.prepare()?,
            "execute" => {
                let name = self.lower_word()?;
                let arguments =
                    self.sees("(").then(|| self.enclosed_list(Self::expression)).transpose()?;
                Command::Execute { name, arguments: arguments.unwrap_or_default() }
            }
            "deallocate" => {
                self.take("prepare");
                Command::Deallocate(self.name_or_all()?)
            }
            "discard" => self.expect("all").map(|()| Command::DiscardAll)?,
            "lock" => {
                self.take("table");
                Command::Lock(self.list(Self::object_name)?)
            }
            word => Command::Transaction(self.transaction_command(word)?),
        })
    }

    fn name_or_all(&mut self) -> Result<Option<String>> {
        (!self.take("all")).then(|| self.lower_word()).transpose()
    }

    fn prepare(&mut self) -> Result<Command> {
        let name = self.lower_word()?;
        let types = self.sees("(").then(|| self.enclosed_list(Self::redshift_type)).transpose()?;
        self.expect("as")?;
        let (start, at) = (self.next, self.at());
        if !matches!(
            self.nested(Self::command)?,
            Command::Query(_) | Command::Insert { .. } | Command::Change(_)
        ) {
            return ErrorCode::Syntax
                .err("PREPARE takes SELECT, INSERT, UPDATE, DELETE or MERGE")
                .at(at);
        }
        self.placeholders = 0;
        Ok(Command::Prepare {
            name,
            types: types.unwrap_or_default(),
            text: self.written_since(start),
        })
    }

    fn redshift_insert(&mut self) -> Result<Command> {
        self.expect("into")?;
        let (table, columns) = (self.object_name()?, self.column_names()?);
        let at = self.at();
        let query = match self.take("default values") {
            true => Query::of(Body::Values(vec![ExprKind::Default.at(at)]), at),
            false => self.query()?,
        };
        if self.sees("returning") || self.sees("on conflict") {
            return unsupported("INSERT with RETURNING or ON CONFLICT").at(self.at());
        }
        Ok(Command::Insert { table, columns, query })
    }

    fn update_from(&mut self) -> Result<RowChange> {
        let (table, alias) = self.changed_table()?;
        let clauses =
            vec![MergeClause { condition: None, at: self.at(), action: self.assignments()? }];
        let source = self.after("from", |parser| parser.nested(Self::relations))?;
        let always = source.as_ref().map(|_| ExprKind::Boolean(true).at(table.at));
        let condition = self.after("where", Self::expression)?.or(always);
        Ok(RowChange { table, alias, source, condition, clauses, is_merge: false })
    }

    fn delete_using(&mut self) -> Result<RowChange> {
        self.take("from");
        let ((table, alias), at) = (self.changed_table()?, self.at());
        let from = self.after("using", |parser| parser.nested(Self::relations))?;
        let mut condition = self.after("where", Self::expression)?;
        if from.is_some() {
            // A row is deleted once, however many rows it matches.
            let items = vec![Item::One(ExprKind::Boolean(true).at(at), None)];
            let select = Select { items, from, filter: condition, ..Select::default() };
            condition = Some(ExprKind::Exists(Query::of(Body::Select(select.into()), at)).at(at));
        }
        Ok(RowChange::delete(table, alias, condition))
    }

    fn transaction_command(&mut self, word: &str) -> Result<TransactionCommand> {
        self.take_any(&["work", "transaction"]);
        Ok(match word {
            "begin" | "start" => TransactionCommand::Begin(self.transaction_mode()?),
            "commit" | "end" => TransactionCommand::Commit,
            "savepoint" => TransactionCommand::Savepoint(self.lower_word()?),
            "release" => {
                self.take("savepoint");
                TransactionCommand::Release(self.lower_word()?)
            }
            _ if self.take("to") => {
                self.take("savepoint");
                TransactionCommand::RollbackTo(self.lower_word()?)
            }
            _ => TransactionCommand::Rollback,
        })
    }

    fn transaction_mode(&mut self) -> Result<TransactionMode> {
        let mut mode = TransactionMode::default();
        let levels = ["serializable", "repeatable read", "read committed", "read uncommitted"];
        while let Some(words) = self.take_any(&[
            "isolation level",
            "read only",
            "read write",
            "not deferrable",
            "deferrable",
            ",",
        ]) {
            match words {
                "isolation level" => {
                    mode.is_serializable = Some(!self.expect_any(&levels)?.ends_with("committed"))
                }
                "read only" | "read write" => mode.is_read_only = Some(words == "read only"),
                _ => {}
            }
        }
        Ok(mode)
    }

    fn setting_name(&mut self) -> Result<String> {
        Ok(match self.take_any(&["time zone", "transaction isolation level", "names", "schema"]) {
            Some("time zone") => "timezone".into(),
            Some("names") => "client_encoding".into(),
            Some("schema") => "search_path".into(),
            Some(_) => "transaction_isolation".into(),
            None => self.object_name()?.parts.join("."),
        })
    }

    fn set(&mut self) -> Result<Command> {
        if self.take("session characteristics as transaction") {
            return Ok(Command::Transaction(TransactionCommand::SetDefaultMode(
                self.transaction_mode()?,
            )));
        }
        let is_local = self.take_any(&["session", "local"]) == Some("local");
        if self.take("transaction") {
            return Ok(Command::Transaction(TransactionCommand::SetMode(self.transaction_mode()?)));
        }
        let name = self.setting_name()?;
        self.take_any(&["to", "="]);
        let part = |parser: &mut Self| match (
            parser.take_any(&["-"]).unwrap_or_default(),
            &parser.peek(0).kind,
        ) {
            (_, Kind::Text(_)) => parser.string(),
            (sign, Kind::Number) => {
                parser.integer::<f64>().map(|_| format!("{sign}{}", parser.previous().written))
            }
            _ => parser.word(),
        };
        let value = (!self.take("default")).then(|| self.list(part)).transpose()?;
        Ok(Command::Set { name, value: value.map(|it| it.join(", ")), is_local })
    }

    /// The statements that list objects are queries of system views.
    fn redshift_show(&mut self) -> Result<Command> {
        let subjects =
            ["databases", "schemas from database", "tables from schema", "columns from table"];
        let Some(subject) =
            self.take_any(&subjects).and_then(|it| subjects.iter().position(|own| *own == it))
        else {
            return Ok(if self.take("all") {
                parse_commands("SELECT name, setting FROM pg_catalog.pg_settings")?
                    .remove(0)
                    .command
            } else {
                Command::Show(self.setting_name()?)
            });
        };
        let (at, keys) = (self.at(), ["database_name", "schema_name", "table_name", "column_name"]);
        let parts = if subject > 0 { self.object_name()?.parts } else { Vec::new() };
        if parts.len() != subject {
            return ErrorCode::Syntax
                .err(format!("The name needs {subject} parts, starting with the database"))
                .at(at);
        }
        let mut tests = Vec::from_iter(
            keys.iter().zip(&parts).map(|(key, it)| format!("{key} = {}", quote_text(it))),
        );
        let pattern = self.after("like", Self::string)?.unwrap_or("%".into());
        tests.push(format!("{} LIKE {}", keys[subject], quote_text(&pattern)));
        let limit =
            self.after("limit", Self::integer::<u32>)?.map_or("ALL".into(), |it| it.to_string());
        let (view, order) = match subject {
            0 => ("svv_redshift_databases", "database_name"),
            1 => ("svv_all_schemas", "schema_name"),
            2 => ("svv_all_tables", "table_name"),
            _ => ("svv_all_columns", "ordinal_position"),
        };
        let text = format!(
            "SELECT * FROM pg_catalog.{view} WHERE {} ORDER BY {order} LIMIT {limit}",
            tests.join(" AND ")
        );
        Ok(parse_commands(&text)?.remove(0).command)
    }
}
