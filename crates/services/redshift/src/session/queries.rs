//! Hands statements to the engine.

use std::sync::Arc;

use lakebinder_model::Caller;
use lakebinder_sql_engine::redshift::{RedshiftRequest, WriteTarget};
use lakebinder_sql_engine::{Description, Frontend, OutputColumn, StatementRequest, Summary};
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_syntax::ast::{self, Body, Expr, ExprKind, Item, Query};
use lakebinder_sql_syntax::redshift::Command;
use lakebinder_sql_syntax::{ErrorCode, ParsedStatement, Result, Type, unsupported};

use super::Session;
use super::literals::literal_row;
use super::writes::Writer;
use crate::Rows;
use crate::names::Names;
use crate::statement::Statement;

const SIGNALS: [&str; 2] = ["pg_cancel_backend", "pg_terminate_backend"];

/// A statement in the engine's terms.
pub(crate) struct EngineCall {
    pub names: Names,
    pub parsed: ParsedStatement,
    /// Who acts on the target.
    pub caller: Caller,
    pub target: Option<WriteTarget>,
}

impl EngineCall {
    pub fn new(names: Names, statement: ast::Statement) -> Self {
        let caller = names.context.statement.caller.clone();
        Self { names, parsed: ParsedStatement { statement, placeholders: 0 }, caller, target: None }
    }

    fn with_request<T>(
        self,
        parameters: &[Expr],
        work: impl FnOnce(&StatementRequest<'_>) -> T,
    ) -> T {
        let context = Arc::clone(&self.names.context);
        let redshift = RedshiftRequest {
            schemas: Arc::new(self.names),
            user: context.peer.user.name.clone(),
            schema: context.path().next().map(|it| it.name.clone()).unwrap_or_default(),
            zone: context.settings.zone(),
            target: self.target,
        };
        work(&StatementRequest {
            caller: &self.caller,
            catalog: None,
            database: None,
            parsed: &self.parsed,
            parameters,
            reads_whole_values: false,
            encryption: None,
            context: Arc::clone(&context.statement.context),
            redshift: Some(redshift.into()),
        })
    }

    pub fn execute(self, parameters: &[Expr], frontend: &mut dyn Frontend) -> Result<Summary> {
        let engine = Arc::clone(&self.names.context.statement.node.engine);
        self.with_request(parameters, |request| engine.execute(request, frontend))
    }

    pub fn describe(self, parameters: &[Expr]) -> Result<Description> {
        let statement = Arc::clone(&self.names.context.statement);
        let _slot = statement.node.slots.take(&statement)?;
        self.describe_in_turn(parameters)
    }

    /// For a statement that has a turn already.
    pub fn describe_in_turn(self, parameters: &[Expr]) -> Result<Description> {
        let statement = Arc::clone(&self.names.context.statement);
        let mut unused = Writer::new(&statement, None);
        self.with_request(parameters, |request| {
            statement.node.engine.describe_parameters(request, &mut unused)
        })
    }
}

impl Session {
    fn reading_call(&self, statement: &Arc<Statement>, command: Command) -> Result<EngineCall> {
        match command {
            Command::Query(query) => {
                Ok(EngineCall::new(self.names(statement), ast::Statement::Query(query)))
            }
            Command::Explain(explain, inner) if !matches!(*inner, Command::Explain(..)) => {
                let mut call = self.reading_call(statement, *inner)?;
                call.parsed.statement =
                    ast::Statement::Explain(explain, call.parsed.statement.into());
                Ok(call)
            }
            Command::Insert { .. } | Command::Change(_) => {
                self.writing_call(statement, command).map(|it| it.0)
            }
            _ => unsupported("EXPLAIN of a statement that reads no rows"),
        }
    }

    pub(super) fn description(
        &self,
        statement: &Arc<Statement>,
        mut command: Command,
        parameters: &[Expr],
    ) -> Result<Description> {
        let signal =
            if let Command::Query(query) = &mut command { take_signal(query) } else { None };
        let description = self.reading_call(statement, command)?.describe(parameters)?;
        Ok(Description {
            columns: signal.map_or(description.columns, |it| vec![signal_column(it)]),
            ..description
        })
    }

    pub(super) fn query(
        &mut self,
        statement: &Arc<Statement>,
        mut command: Command,
        parameters: Vec<Expr>,
    ) -> Result<Rows> {
        if let Command::Query(query) = &command
            && let Some((columns, row)) = literal_row(query)
        {
            return Rows::of_values(columns, &row);
        }
        let (tag, signal) = (
            command.tag(),
            if let Command::Query(query) = &mut command { take_signal(query) } else { None },
        );
        let call = self.reading_call(statement, command)?;
        let mut rows =
            Rows::start(statement, &self.peer, move |sink| call.execute(&parameters, sink))?;
        rows.tag = tag;
        signal.map_or(Ok(rows.clone()), |name| self.signal(name, rows))
    }

    /// Each row holds the pid of a session.
    fn signal(&self, name: &'static str, mut rows: Rows) -> Result<Rows> {
        const MAX_SIGNALS: usize = 10_000;
        let mut pids = Vec::new();
        while let Some(batch) = rows.next(u64::MAX)? {
            let column = Reader::new(batch.column(0), &Type::Integer);
            pids.extend((0..batch.num_rows()).map(|row| column.get(row).int()));
            if pids.len() > MAX_SIGNALS {
                return ErrorCode::Limit.err(format!("{name} takes at most {MAX_SIGNALS} rows"));
            }
        }
        let peers = self.node.peers.visible_to(&self.peer);
        let send = |pid: i64| {
            let found =
                peers.iter().find(|it| i64::from(it.pid) == pid).inspect(|peer| match name {
                    "pg_cancel_backend" => peer.cancel(),
                    _ => peer.terminate(
                        ErrorCode::Terminated
                            .because("terminating connection due to administrator command"),
                    ),
                });
            found.is_some().into()
        };
        Rows::of_values(vec![signal_column(name)], &Vec::from_iter(pids.into_iter().map(send)))
    }
}

fn signal_column(name: &str) -> OutputColumn {
    OutputColumn { name: name.to_owned(), kind: Type::Boolean }
}

/// A query worker cannot reach other sessions. So a query that only calls such a function gives its argument instead.
fn take_signal(query: &mut Query) -> Option<&'static str> {
    let Body::Select(select) = &mut *query.body else { return None };
    let [Item::One(only, _)] = &mut select.items[..] else { return None };
    let ExprKind::Call(call) = &mut *only.kind else { return None };
    let name = SIGNALS.into_iter().find(|it| *it == call.name && call.arguments.len() == 1)?;
    *only.kind =
        ExprKind::Cast { value: call.arguments.remove(0), to: Type::Integer, is_try: false };
    Some(name)
}
