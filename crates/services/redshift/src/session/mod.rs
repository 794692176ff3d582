//! One client's session. It takes one statement at a time.

mod cursors;
mod literals;
mod prepared;
mod queries;
mod settings;
mod transaction;
mod writes;

use std::collections::HashMap;
use std::sync::Arc;

use lakebinder_model::Caller;
use lakebinder_model::redshift::Privileges;
use lakebinder_sql_engine::OutputColumn;
use lakebinder_sql_functions::time::Zone;
use lakebinder_sql_syntax::ast::Expr;
use lakebinder_sql_syntax::redshift::{Command, ParsedCommand, TransactionCommand, parse_commands};
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError, Type};

pub use self::prepared::Prepared;
pub(crate) use self::queries::EngineCall;
pub(crate) use self::settings::Settings;
use self::transaction::Transaction;
pub use self::transaction::TransactionStatus;
use crate::failure::failure;
use crate::names::{Context, Names};
use crate::peers::{OnTermination, Peer};
use crate::statement::{Statement, caller_for};
use crate::{Redshift, Rows, Slot};

const LONG_TEXT_BYTES: usize = 64 << 10;

/// Call [`Session::sync`] after a client's statements, and [`Session::fail`] after any error.
pub struct Session {
    pub(crate) node: Arc<Redshift>,
    pub(crate) caller: Caller,
    pub(crate) peer: Arc<Peer>,
    settings: Arc<Settings>,
    pub(crate) transaction: Transaction,
    prepared: prepared::PreparedStatements,
    cursors: HashMap<String, Rows>,
    notices: Vec<String>,
}

pub enum Outcome {
    Rows(Rows),
    /// The command's tag, and the number of rows that it has changed.
    Done(&'static str, Option<usize>),
}

impl Session {
    pub(crate) fn new<'a>(
        node: &Arc<Redshift>,
        caller: Caller,
        settings: impl Iterator<Item = (&'a str, &'a str)>,
        on_termination: OnTermination,
    ) -> Result<Self> {
        let settings = Arc::new(Settings::starting_with(settings)?);
        let transaction =
            Transaction::new(node.system.redshift().begin(&caller).map_err(failure)?, &settings);
        let (node, peer) = (Arc::clone(node), node.peers.add(&caller, on_termination)?);
        let (prepared, cursors, notices) = Default::default();
        Ok(Self { node, caller, peer, settings, transaction, prepared, cursors, notices })
    }

    /// The pid and the secret that a client needs to cancel a statement.
    pub fn key(&self) -> (i32, i32) {
        (self.peer.pid, self.peer.secret)
    }

    pub fn zone(&self) -> Zone {
        self.settings.zone()
    }

    /// The settings that a client is told of whenever they change.
    pub fn reported_settings(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.settings.reported()
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    pub(crate) fn notice(&mut self, text: impl Into<String>) {
        if self.settings.shows_notices() {
            self.notices.push(text.into());
        }
    }

    /// Why the session must be closed, if it must.
    pub fn termination(&self) -> Option<SqlError> {
        self.peer.termination().cloned()
    }

    /// A cancellation has nothing to stop until the next statement.
    pub fn idle(&self) {
        self.peer.watch(None);
    }

    /// A long text waits for a turn of its own, since its syntax tree is in the server's memory. Keep the turn for as
    /// long as the tree.
    pub fn admit(&mut self, bytes: usize) -> Result<Option<Slot>> {
        let wait = |session: &mut Self, statement: &Arc<Statement>| {
            session.node.long_texts.take(statement)
        };
        (bytes > LONG_TEXT_BYTES).then(|| self.in_statement("PARSE", wait)).transpose()
    }

    /// A text that is no statement is audited too.
    pub fn parse(&self, text: &str) -> Result<Vec<ParsedCommand>> {
        parse_commands(text).inspect_err(|error| {
            let _ = Statement::new(&self.node, caller_for(&self.caller, "PARSE"), None)
                .inspect(|it| it.note_failure(error));
        })
    }

    /// Fails if the key or the IAM session that signed in is no longer valid.
    pub fn check_signed_in(&self) -> Result<()> {
        self.node.system.iam().check_signed_in(&self.caller).map_err(failure)
    }

    pub fn execute(&mut self, parsed: ParsedCommand, parameters: Vec<Expr>) -> Result<Outcome> {
        let ParsedCommand { command, parameters: needed, .. } = parsed;
        let ends_failure = matches!(
            command,
            Command::Transaction(
                TransactionCommand::Commit
                    | TransactionCommand::Rollback
                    | TransactionCommand::RollbackTo(_)
            )
        );
        self.in_statement(command.tag(), |session, statement| {
            if needed > parameters.len() {
                return ErrorCode::InvalidParameters
                    .err(format!("there is no parameter ${needed}"));
            } else if !ends_failure {
                session.begin_statement(statement)?;
            }
            session.run(statement, command, parameters)
        })
    }

    fn in_statement<T>(
        &mut self,
        tag: &str,
        work: impl FnOnce(&mut Self, &Arc<Statement>) -> Result<T>,
    ) -> Result<T> {
        let statement = Statement::new(
            &self.node,
            caller_for(&self.caller, tag),
            self.settings.statement_timeout(),
        )?;
        self.peer.watch(Some(&statement.context));
        statement
            .context
            .check()
            .and_then(|()| work(self, &statement))
            .inspect_err(|error| statement.note_failure(error))
    }

    pub(crate) fn names(&self, statement: &Arc<Statement>) -> Names {
        Names::new(Context {
            statement: Arc::clone(statement),
            peer: Arc::clone(&self.peer),
            settings: Arc::clone(&self.settings),
            state: Arc::clone(self.transaction.database.state()),
            snapshot: self.transaction.snapshot.clone(),
        })
    }

    fn run(
        &mut self,
        statement: &Arc<Statement>,
        command: Command,
        parameters: Vec<Expr>,
    ) -> Result<Outcome> {
        let mut tag = command.tag();
        match command {
            Command::Query(_) | Command::Explain(..) => {
                return self.query(statement, command, parameters).map(Outcome::Rows);
            }
            Command::Insert { .. } | Command::Change(_) => {
                return self
                    .write(statement, command, &parameters)
                    .map(|rows| Outcome::Done(tag, Some(rows)));
            }
            Command::Truncate(_) | Command::External(_) => {
                _ = self.write(statement, command, &parameters)?
            }
            Command::Vacuum(table) => self.vacuum(statement, table)?,
            // The statistics that queries use are in the tables' manifests, and are always current.
            Command::Analyze(table) => drop(
                table.map(|it| self.names(statement).native(&it, Privileges::NONE)).transpose()?,
            ),
            Command::Lock(tables) => tables
                .iter()
                .try_for_each(|it| self.lock_table(statement, it, Privileges::UPDATE).map(drop))?,
            Command::Transaction(command) => tag = self.control(statement, command)?.unwrap_or(tag),
            Command::Set { name, value, is_local } => {
                self.set(&name, value.as_deref(), is_local)?
            }
            Command::ResetAll => self.reset_settings(),
            Command::Show(name) => {
                let rows = Rows::of_values(vec![shown_column(&name)], &[self.show(&name)?.into()])?;
                return Ok(Outcome::Rows(rows.part(1, tag)));
            }
            Command::Declare { name, query } => self.declare(statement, name, query, parameters)?,
            Command::Fetch { name, count, is_move } => return self.fetch(&name, count, is_move),
            Command::Close(name) => self.close_cursor(name.as_deref())?,
            Command::Prepare { name, types, text } => {
                self.prepare(name, &text, types.into_iter().map(Some).collect())?
            }
            Command::Execute { name, arguments } => {
                let (parsed, arguments) = self.prepared(&name)?.with_arguments(arguments)?;
                // Its positions are in another text.
                return self
                    .execute(parsed, arguments)
                    .map_err(|error| SqlError { position: None, ..error });
            }
            Command::Deallocate(name) => self.deallocate(name.as_deref())?,
            Command::DiscardAll => self.discard_all(statement)?,
            Command::Define(definition) => {
                return self.define(statement, definition, &parameters).map(|rows| match rows {
                    Some(_) => Outcome::Done("SELECT", rows),
                    None => Outcome::Done(tag, None),
                });
            }
        }
        Ok(Outcome::Done(tag, None))
    }
}

fn shown_column(name: &str) -> OutputColumn {
    OutputColumn { name: name.to_owned(), kind: Type::TEXT }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end();
        self.node.peers.remove(&self.peer);
    }
}
