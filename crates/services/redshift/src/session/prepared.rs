//! Prepared statements. Each is kept as text, since a syntax tree can take a hundred times as much memory.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use lakebinder_model::excerpt;
use lakebinder_sql_engine::OutputColumn;
use lakebinder_sql_syntax::ast::{Expr, ExprKind};
use lakebinder_sql_syntax::redshift::{
    Command, Definition, ParsedCommand, TableContent, parse_commands,
};
use lakebinder_sql_syntax::{ErrorCode, Position, Result, SqlError, Type};

use super::{Session, shown_column};

const MAX_STATEMENTS: usize = 1000;
const MAX_TOTAL_BYTES: usize = 32 << 20;
const START: Position = Position { line: 1, column: 1 };

pub(super) type PreparedStatements = HashMap<String, Arc<Prepared>>;

#[derive(Default)]
pub struct Prepared {
    pub text: String,
    /// The type of each parameter, as far as the client has given one.
    pub types: Vec<Option<Type>>,
    /// The numbers that the client gave those types by.
    pub oids: Vec<u32>,
    /// The types of the parameters and of the columns, once the client has been told them.
    pub description: OnceLock<(Vec<Type>, Vec<OutputColumn>)>,
}

impl Prepared {
    /// `None` if the text has no statement.
    pub fn parsed(&self) -> Result<Option<ParsedCommand>> {
        Ok(parse_commands(&self.text)?.pop())
    }

    /// `None` while a parameter's text can still become whatever it meets.
    pub fn parameter_type(&self, position: usize) -> Option<&Type> {
        self.description.get().map_or(self.types.get(position)?.as_ref(), |it| it.0.get(position))
    }

    pub(super) fn with_arguments(
        &self,
        arguments: Vec<Expr>,
    ) -> Result<(ParsedCommand, Vec<Expr>)> {
        let parsed = self
            .parsed()?
            .ok_or_else(|| ErrorCode::Syntax.because("The prepared statement is empty"))?;
        if matches!(parsed.command, Command::Execute { .. }) {
            return ErrorCode::Syntax.err("EXECUTE cannot run another EXECUTE");
        } else if arguments.len() != self.types.len() {
            return ErrorCode::Syntax.err(format!(
                "The prepared statement takes {} parameters, not {}",
                self.types.len(),
                arguments.len()
            ));
        }
        let typed = |(value, kind): (Expr, &Option<Type>)| match kind {
            // A parameter's type has no scale.
            Some(Type::Decimal(..)) | None => value,
            Some(to) => ExprKind::Cast { value, to: to.clone(), is_try: false }.at(START),
        };
        Ok((parsed, arguments.into_iter().zip(&self.types).map(typed).collect()))
    }
}

impl Session {
    pub(super) fn prepare(
        &mut self,
        name: String,
        text: &str,
        types: Vec<Option<Type>>,
    ) -> Result<()> {
        self.add_prepared(
            name,
            Prepared {
                text: text.to_owned(),
                types,
                oids: Vec::new(),
                description: OnceLock::new(),
            },
        )
    }

    /// The statement with the empty name is replaced by the next.
    pub fn add_prepared(&mut self, name: String, mut prepared: Prepared) -> Result<()> {
        self.prepared.retain(|own, _| !own.is_empty() || !name.is_empty());
        let bytes = |(name, it): (&String, &Prepared)| {
            name.len() + it.text.len() + it.types.len() * size_of::<Type>()
        };
        let parameters = match &self.parse(&prepared.text)?[..] {
            [] => 0,
            [only] => only.parameters,
            _ => {
                return ErrorCode::Syntax
                    .err("cannot insert multiple commands into a prepared statement");
            }
        };
        prepared.types.resize(parameters.max(prepared.types.len()), None);
        let total = self.prepared.iter().map(|(name, it)| bytes((name, it))).sum::<usize>()
            + bytes((&name, &prepared));
        if self.prepared.contains_key(&name) {
            return ErrorCode::StatementExists
                .err(format!("prepared statement \"{}\" already exists", excerpt(&name)));
        } else if !name.is_empty()
            && (self.prepared.len() >= MAX_STATEMENTS || total > MAX_TOTAL_BYTES)
        {
            return ErrorCode::Limit.err(format!(
                "A session has at most {MAX_STATEMENTS} prepared statements, of {} MiB in all",
                MAX_TOTAL_BYTES >> 20
            ));
        }
        self.prepared.insert(name, prepared.into());
        Ok(())
    }

    pub fn prepared(&self, name: &str) -> Result<Arc<Prepared>> {
        let missing = || {
            ErrorCode::NoStatement
                .because(format!("prepared statement \"{}\" does not exist", excerpt(name)))
        };
        self.prepared.get(name).cloned().ok_or_else(missing)
    }

    /// Without a name it removes all.
    pub fn deallocate(&mut self, name: Option<&str>) -> Result<()> {
        name.map(|it| self.prepared(it)).transpose()?;
        self.prepared.retain(|own, _| name.is_some_and(|it| it != own));
        Ok(())
    }

    /// The types of its parameters, and its columns. A statement that gives no rows has none.
    pub fn describe<'a>(
        &mut self,
        prepared: &'a Prepared,
    ) -> Result<&'a (Vec<Type>, Vec<OutputColumn>)> {
        if let Some(known) = prepared.description.get() {
            return Ok(known);
        }
        let without_value = |kind: &Option<Type>| match kind.clone() {
            Some(to) => {
                ExprKind::Cast { value: ExprKind::Null.at(START), to, is_try: false }.at(START)
            }
            None => ExprKind::Default.at(START),
        };
        let (parameters, mut found) =
            (Vec::from_iter(prepared.types.iter().map(without_value)), Default::default());
        let has_unknown = prepared.types.contains(&None);
        let planned = match prepared.parsed()?.map(|it| it.command) {
            Some(command @ (Command::Query(_) | Command::Explain(..))) => Ok((command, true)),
            Some(command @ (Command::Insert { .. } | Command::Change(_))) if has_unknown => {
                Ok((command, false))
            }
            Some(Command::Declare { query, .. }) if has_unknown => {
                Ok((Command::Query(query), false))
            }
            Some(Command::Define(Definition::CreateTable(table))) if has_unknown => {
                match table.content {
                    TableContent::Query { query, .. } => Ok((Command::Query(query), false)),
                    _ => Err(Vec::new()),
                }
            }
            Some(Command::Show(name)) => Err(vec![shown_column(&name)]),
            Some(Command::Fetch { name, is_move: false, .. }) => {
                Err(self.cursor(&name)?.columns().to_vec())
            }
            Some(Command::Execute { name, arguments }) => {
                let inner = self.prepared(&name)?;
                inner.with_arguments(arguments)?;
                Err(self
                    .describe(&inner)
                    .map_err(|error| SqlError { position: None, ..error })?
                    .1
                    .clone())
            }
            _ => Err(Vec::new()),
        };
        let columns = match planned {
            Ok((command, gives_rows)) => self.in_statement("DESCRIBE", |session, statement| {
                session.begin_statement(statement)?;
                let description = session.description(statement, command, &parameters)?;
                found = description.parameters;
                Ok(if gives_rows { description.columns } else { Vec::new() })
            })?,
            Err(columns) => columns,
        };
        let types = prepared
            .types
            .iter()
            .enumerate()
            .map(|(at, given)| given.clone().or(found.remove(&at)).unwrap_or(Type::TEXT));
        let types = types.collect();
        Ok(prepared.description.get_or_init(|| (types, columns)))
    }
}
