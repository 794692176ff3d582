//! One client's simple and extended queries.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use lakebinder_model::excerpt;
use lakebinder_redshift::{
    Outcome as Answer, OutputColumn, Prepared, Rows, Session, Slot, TransactionStatus,
};
use lakebinder_sql_syntax::ast::Expr;
use lakebinder_sql_syntax::redshift::{Command, PgType};
use lakebinder_sql_syntax::{ErrorCode, SqlError};
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
    PortalSuspended,
};
use pgwire::messages::response::{self, CommandComplete, EmptyQueryResponse, ReadyForQuery};
use pgwire::messages::simplequery::Query;
use pgwire::messages::startup::{Authentication, BackendKeyData, ParameterStatus, SecretKey};

use crate::binary::Style;
use crate::parameters::{Formats, declared_type, literal};
use crate::results::{row_description, send_rows};
use crate::wire::{Failure, Frame, Outcome, Wire, violation};
use crate::{Port, drivers, sign_in};

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_PORTALS: usize = 16;

struct Connection<'a> {
    wire: &'a mut Wire,
    session: Session,
    has_short_intervals: bool,
    portals: HashMap<String, Portal>,
    /// The settings as the client knows them.
    reported: HashMap<&'static str, String>,
    /// The statement that an error's position is in.
    current: Option<Arc<Prepared>>,
    /// That of a long text, while its message is being answered.
    turn: Option<Slot>,
}

struct Portal {
    prepared: Arc<Prepared>,
    formats: Formats,
    state: State,
}

enum State {
    Bound(Vec<Expr>),
    Running(Rows),
    Done,
}

pub(crate) fn serve(port: &Port, stream: &Arc<TcpStream>, peer: SocketAddr) -> io::Result<()> {
    let mut wire = Wire::new(stream, port.settings.sign_in_timeout, port.settings.idle_timeout)?;
    if let Err(Failure::Error(error) | Failure::Fatal(error)) = admit(port, &mut wire, peer) {
        let _ = wire.send_error("FATAL", &error, "").and_then(|()| wire.flush());
    }
    Ok(())
}

fn admit(port: &Port, wire: &mut Wire, peer: SocketAddr) -> Outcome {
    let Some(parameters) = sign_in::startup(port, wire)? else { return Ok(()) };
    let has_short_intervals = drivers::is_redshift_python(&parameters);
    let session = sign_in::sign_in(port, wire, peer, parameters)?;
    let mut connection = Connection {
        wire,
        session,
        has_short_intervals,
        portals: HashMap::new(),
        reported: HashMap::new(),
        current: None,
        turn: None,
    };
    let outcome = match port.sessions.fetch_add(1, Ordering::Relaxed) < port.settings.max_sessions {
        true => connection.run(port),
        false => Err(ErrorCode::TooManyConnections
            .because("sorry, too many clients already. --pg-max-connections sets the limit")
            .into()),
    };
    port.sessions.fetch_sub(1, Ordering::Relaxed);
    connection.session.termination().map_or(outcome, |reason| Err(reason.into()))
}

impl Connection<'_> {
    fn run(&mut self, port: &Port) -> Outcome {
        let (pid, secret) = self.session.key();
        self.wire.send(&Authentication::Ok)?;
        self.wire.send(&BackendKeyData::new(pid, SecretKey::I32(secret)))?;
        self.ready()?;
        // After an error, the extended protocol skips to the next Sync.
        let mut is_skipping = false;
        while self.session.termination().is_none() {
            self.wire.wait_at_most(port.settings.idle_timeout);
            let frame = self.wire.read(MAX_MESSAGE_BYTES)?;
            let (ends_turn, mut text) = (matches!(frame.kind, b'Q' | b'S'), String::new());
            let outcome = match frame.kind {
                b'X' => break,
                b'S' => self.session.sync().map_err(Failure::from),
                b'P' | b'B' | b'D' | b'E' | b'C' | b'H' | b'Q' if is_skipping => continue,
                b'Q' => frame.decode(1).and_then(|Query { query, .. }| {
                    text = query;
                    self.admit(text.len())?;
                    self.simple_query(&text)
                }),
                _ => self.extended(frame, &mut text),
            };
            is_skipping = !ends_turn && outcome.is_err();
            let current = self.current.take();
            self.turn = None;
            if let Err(Failure::Error(error)) = &outcome {
                self.session.fail();
                self.portals.clear();
                self.send_notices()?;
                self.wire.send_error(
                    "ERROR",
                    error,
                    current.as_ref().map_or(&text, |it| &it.text),
                )?;
                self.wire.flush()?;
            } else {
                outcome?;
            }
            if ends_turn {
                self.ready()?;
            }
        }
        Ok(())
    }

    fn style(&self) -> Style {
        Style { zone: self.session.zone(), has_short_intervals: self.has_short_intervals }
    }

    fn ready(&mut self) -> Outcome {
        self.session.idle();
        for (name, value) in self.session.reported_settings() {
            if self.reported.get(name).is_none_or(|known| known != value) {
                self.reported.insert(name, value.into());
                self.wire.send(&ParameterStatus::new(name.into(), value.into()))?;
            }
        }
        let status = match self.session.status() {
            TransactionStatus::Idle => response::TransactionStatus::Idle,
            TransactionStatus::InBlock => response::TransactionStatus::Transaction,
            TransactionStatus::Failed => response::TransactionStatus::Error,
        };
        self.portals.retain(|_, _| status == response::TransactionStatus::Transaction);
        self.wire.send(&ReadyForQuery::new(status)).and_then(|()| self.wire.flush())
    }

    fn send_notices(&mut self) -> Outcome {
        self.session.take_notices().iter().try_for_each(|it| self.wire.send_notice(it))
    }

    fn complete(&mut self, tag: String) -> Outcome {
        if matches!(tag.as_str(), "COMMIT" | "ROLLBACK")
            && self.session.status() == TransactionStatus::Idle
        {
            self.portals.clear();
        }
        self.send_notices().and_then(|()| self.wire.send(&CommandComplete::new(tag)))
    }

    /// The last command is reported only once it is committed.
    fn simple_query(&mut self, text: &str) -> Outcome {
        let commands = self.session.parse(text)?;
        let count = commands.len();
        if count == 0 {
            self.session.check_signed_in().and_then(|()| self.session.sync())?;
            return self.wire.send(&EmptyQueryResponse::new());
        }
        for (at, command) in commands.into_iter().enumerate() {
            if count > 1 {
                self.session.begin_script();
            }
            let tag = match self.session.execute(command, Vec::new())? {
                Answer::Done(tag, rows) => completion(tag, rows),
                Answer::Rows(mut rows) => {
                    self.wire.send(&row_description(rows.columns(), &Formats::TEXT)?)?;
                    send_rows(self.style(), self.wire, &mut rows, &Formats::TEXT, u64::MAX)?;
                    rows.completion()
                }
            };
            if at + 1 == count {
                self.session.sync()?;
            }
            self.complete(tag)?;
        }
        Ok(())
    }

    fn extended(&mut self, frame: Frame, text: &mut String) -> Outcome {
        self.admit(frame.body.len())?;
        match frame.kind {
            b'P' => {
                let Parse { name, query, type_oids, .. } = frame.decode(2)?;
                let (query, oids) = drivers::statement(query, type_oids);
                text.clone_from(&query);
                let types = oids.iter().copied().map(declared_type).collect();
                self.session.add_prepared(
                    name.unwrap_or_default(),
                    Prepared { text: query, types, oids, description: OnceLock::new() },
                )?;
                self.wire.send(&ParseComplete::new())
            }
            b'B' => self.bind(frame.decode(2)?),
            b'D' => match frame.decode(1)? {
                Describe { target_type: b'S', name, .. } => {
                    self.describe_statement(&name.unwrap_or_default())
                }
                Describe { target_type: b'P', name, .. } => {
                    self.with_portal(name, Self::describe_portal)
                }
                _ => Err(violation("invalid DESCRIBE message subtype")),
            },
            b'E' => {
                let Execute { name, max_rows, .. } = frame.decode(1)?;
                let max = u64::try_from(max_rows).ok().filter(|it| *it > 0).unwrap_or(u64::MAX);
                self.with_portal(name, |connection, portal| connection.execute(portal, max))
            }
            b'C' => {
                match frame.decode(1)? {
                    // Closing what does not exist is no error.
                    Close { target_type: b'S', name, .. } => {
                        drop(self.session.deallocate(Some(&name.unwrap_or_default())))
                    }
                    Close { target_type: b'P', name, .. } => {
                        drop(self.portals.remove(&name.unwrap_or_default()))
                    }
                    _ => return Err(violation("invalid CLOSE message subtype")),
                }
                self.wire.send(&CloseComplete::new())
            }
            b'H' => self.wire.flush(),
            other => Err(violation(format!("invalid frontend message type {other}"))),
        }
    }

    fn statement(&mut self, name: &str) -> Result<Arc<Prepared>, SqlError> {
        let prepared = Arc::clone(self.current.insert(self.session.prepared(name)?));
        self.admit(prepared.text.len()).map(|()| prepared)
    }

    fn admit(&mut self, bytes: usize) -> Result<(), SqlError> {
        if self.turn.is_none() {
            self.turn = self.session.admit(bytes)?;
        }
        Ok(())
    }

    fn bind(&mut self, bind: Bind) -> Outcome {
        let (name, prepared) = (
            bind.portal_name.unwrap_or_default(),
            self.statement(&bind.statement_name.unwrap_or_default())?,
        );
        let (given, needed, formats) = (
            bind.parameters.len(),
            prepared.types.len(),
            Formats::new(bind.parameter_format_codes)?,
        );
        self.portals.retain(|own, _| !own.is_empty() || !name.is_empty());
        if given != needed {
            return Err(ErrorCode::Protocol.because(format!("bind message supplies {given} parameters, but prepared statement requires {needed}")).into());
        } else if self.portals.contains_key(&name) {
            return Err(ErrorCode::CursorExists
                .because(format!("portal \"{}\" already exists", excerpt(&name)))
                .into());
        } else if self.portals.values().filter(|it| !matches!(it.state, State::Done)).count()
            >= MAX_PORTALS
        {
            return Err(ErrorCode::Limit
                .because(format!("A session has at most {MAX_PORTALS} open portals"))
                .into());
        }
        formats.check_count(given)?;
        let mut values = Vec::new();
        for (at, bytes) in bind.parameters.iter().enumerate() {
            if formats.is_binary(at) && bytes.is_some() && prepared.parameter_type(at).is_none() {
                self.session.describe(&prepared)?;
            }
            let kind = prepared.parameter_type(at);
            let oid = parameter_oid(&prepared, at);
            values.push(literal(bytes.as_deref(), kind, formats.is_binary(at).then_some(oid))?);
        }
        if self.portals.len() >= MAX_PORTALS {
            self.portals.retain(|_, it| !matches!(it.state, State::Done));
        }
        self.portals.insert(
            name,
            Portal {
                prepared,
                formats: Formats::new(bind.result_column_format_codes)?,
                state: State::Bound(values),
            },
        );
        self.wire.send(&BindComplete::new())
    }

    fn describe_statement(&mut self, name: &str) -> Outcome {
        let prepared = self.statement(name)?;
        let (types, columns) = self.session.describe(&prepared)?;
        self.wire.send(&ParameterDescription::new(
            (0..types.len()).map(|at| parameter_oid(&prepared, at)).collect(),
        ))?;
        self.send_columns(columns, &Formats::TEXT)
    }

    fn send_columns(&mut self, columns: &[OutputColumn], formats: &Formats) -> Outcome {
        if columns.is_empty() {
            self.wire.send(&NoData::new())
        } else {
            self.wire.send(&row_description(columns, formats)?)
        }
    }

    fn with_portal(
        &mut self,
        name: Option<String>,
        work: impl FnOnce(&mut Self, &mut Portal) -> Outcome,
    ) -> Outcome {
        let name = name.unwrap_or_default();
        let Some(mut portal) = self.portals.remove(&name) else {
            let (rows, prepared) =
                (self.session.cursor(&name)?.clone(), Prepared::default().into());
            return work(
                self,
                &mut Portal { prepared, formats: Formats::TEXT, state: State::Running(rows) },
            );
        };
        self.current = Some(Arc::clone(&portal.prepared));
        self.admit(portal.prepared.text.len())?;
        work(self, &mut portal).map(|()| drop(self.portals.insert(name, portal)))
    }

    /// A query starts here, so that it is planned once.
    fn describe_portal(&mut self, portal: &mut Portal) -> Outcome {
        let command = portal.prepared.parsed()?.map(|it| it.command);
        if matches!(
            (&portal.state, &command),
            (State::Bound(_), Some(Command::Query(_) | Command::Explain(..)))
        ) {
            self.start(portal)?;
        }
        let columns = match (&portal.state, command) {
            (State::Running(rows), _) => rows.columns(),
            (
                _,
                Some(
                    Command::Show(_)
                    | Command::Fetch { .. }
                    | Command::Execute { .. }
                    | Command::Query(_),
                ),
            ) => &self.session.describe(&portal.prepared)?.1,
            _ => &[],
        };
        self.send_columns(columns, &portal.formats)
    }

    /// Gives the tag of a command that has no rows, which is empty for an empty text.
    fn start(&mut self, portal: &mut Portal) -> Outcome<Option<String>> {
        let State::Bound(values) = &mut portal.state else { return Ok(None) };
        let Some(command) = portal.prepared.parsed()? else {
            return Ok(self.session.check_signed_in().map(|()| Some(String::new()))?);
        };
        let rows = match self.session.execute(command, std::mem::take(values))? {
            Answer::Rows(rows) => rows,
            Answer::Done(tag, rows) => {
                portal.state = State::Done;
                return Ok(Some(completion(tag, rows)));
            }
        };
        let oids = |columns: &[OutputColumn]| {
            Vec::from_iter(columns.iter().map(|it| (it.name.clone(), PgType::sent_oid(&it.kind))))
        };

        if portal.prepared.description.get().is_some_and(|it| oids(&it.1) != oids(rows.columns())) {
            return Err(ErrorCode::NotSupported.because(drivers::CHANGED_COLUMNS).into());
        }
        portal.state = State::Running(rows);
        Ok(None)
    }

    fn execute(&mut self, portal: &mut Portal, max: u64) -> Outcome {
        match (self.start(portal)?, &mut portal.state) {
            (Some(tag), _) if tag.is_empty() => self.wire.send(&EmptyQueryResponse::new()),
            (Some(tag), _) => self.complete(tag),
            (None, State::Running(rows)) => {
                if send_rows(self.style(), self.wire, rows, &portal.formats, max)? == max {
                    return self.wire.send(&PortalSuspended::new());
                }
                let tag = rows.completion();
                portal.state = State::Done;
                self.complete(tag)
            }
            _ if matches!(
                portal.prepared.parsed()?.map(|it| it.command),
                Some(Command::Query(_))
            ) =>
            {
                self.complete("SELECT 0".into())
            }
            _ => Err(ErrorCode::NoCursor.because("The portal has already been run").into()),
        }
    }
}

fn parameter_oid(prepared: &Prepared, at: usize) -> u32 {
    let declared = prepared.oids.get(at).copied().filter(|it| declared_type(*it).is_some());
    declared
        .unwrap_or_else(|| prepared.parameter_type(at).map_or(PgType::VARCHAR, PgType::sent_oid))
}

fn completion(tag: &str, rows: Option<usize>) -> String {
    match rows {
        Some(rows) if tag == "INSERT" => format!("INSERT 0 {rows}"),
        Some(rows) => format!("{tag} {rows}"),
        None => tag.into(),
    }
}
