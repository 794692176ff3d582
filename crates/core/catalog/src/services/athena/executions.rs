//! Queries as their callers see them.

use lakebinder_model::{
    Action, Caller, Encryption, Error, ErrorKind, ErrorObject, Location, Query, QueryFailure,
    QueryOutcome, QueryRequest, QueryState, Result, Subject, Timestamp, WorkGroup,
    WorkGroupSettings, excerpt,
};
use lakebinder_store::Lock;

use super::QueriesApi;
use super::runs::{RESULT_RETENTION_MILLIS, end, lease_end};
use crate::transaction::Scope;
use crate::{FileAction, Listing, PageRequest, Permit};

pub struct NewQuery<'a> {
    pub request: &'a QueryRequest,
    pub token: Option<&'a str>,
    pub kind: &'a str,
    pub subkind: &'a str,
    /// The name of its result file, with `{}` for its id.
    pub file: &'a str,
    pub state: QueryState,
}

/// What a query that has just been made runs under.
pub struct Admission {
    pub settings: WorkGroupSettings,
    /// For the folder of its results, if it has one.
    pub output: Option<Permit>,
}

impl QueriesApi<'_> {
    /// Returns no admission if the token was already used for this same query.
    pub fn start_query(
        &self,
        caller: &Caller,
        new: &NewQuery<'_>,
    ) -> Result<(Query, Option<Admission>)> {
        let (request, owner) = (new.request, self.owner_of(caller));
        let id = self.id_for(caller.account(), &format!("query by {owner}"), new.token)?;
        let id = self.query_ids.signed(&id, &owner);
        self.write(caller, None, |scope, tx| {
            let settings = scope.work_group(&request.work_group)?.settings;
            if settings.is_disabled {
                return Err(Error::invalid(format!(
                    "WorkGroup {} is disabled.",
                    request.work_group
                ))
                .about(ErrorObject::WorkGroup));
            }
            let folder = output_location(&settings, request)?;
            let output =
                folder.map(|folder| scope.permit(folder, FileAction::Write, None)).transpose()?;
            let folder = folder.map(Location::parse).transpose()?;
            scope.check_output_is_in_s3(folder.as_ref())?;
            self.refuse_if_strict(
                folder.is_none() && !settings.keeps_results && !caller.request.is_from_own_tool(),
                "No output location provided. AWS needs an OutputLocation in the query or its workgroup",
            )?;
            let encryption = encryption(&settings, request)?;
            scope.encryption_at(folder.as_ref())?.of_new_file(encryption)?;
            if settings.kept_results_key.is_some() {
                scope.encryption_at(None)?.check()?;
            }
            let query = Query {
                id: id.clone(),
                account: scope.account,
                owner: owner.clone(),
                request: request.clone(),
                kind: new.kind.to_owned(),
                subkind: new.subkind.to_owned(),
                output: folder.map(|folder| format!("{folder}{}", new.file.replace("{}", &id))),
                state: new.state,
                submitted_at: Timestamp::now(),
                ended_at: None,
                outcome: QueryOutcome::default(),
                encryption: encryption.cloned(),
            };
            if tx.insert_query(&query, lease_end())? {
                return Ok((
                    (query, Some(Admission { settings, output })),
                    scope.change_of(Action::Create, Subject::Query, &id),
                ));
            }
            let earlier =
                tx.query(&id, Lock::None)?.filter(|(earlier, _)| earlier.request == *request);
            Ok(((earlier.ok_or_else(token_reused)?.0, None), None))
        })
    }

    /// A message can quote data, so only whoever ran the query gets it. As on AWS, nobody gets the parameters.
    pub fn get_query(&self, caller: &Caller, id: &str) -> Result<Query> {
        let mut query = self.look_up(caller, None, |scope| scope.query(id, Lock::None))?;
        query.request.parameters = None;
        if query.owner != self.owner_of(caller) {
            let hidden = |it| QueryFailure {
                message: "Only the principal who ran the query can read the rest.".into(),
                ..it
            };
            let QueryOutcome { failure, queued_millis, planning_millis, .. } = query.outcome;
            query.outcome = QueryOutcome {
                failure: failure.map(hidden),
                queued_millis,
                planning_millis,
                ..QueryOutcome::default()
            };
        }
        Ok(query)
    }

    /// Newest first.
    pub fn list_queries(
        &self,
        caller: &Caller,
        work_group: &str,
        page: &PageRequest,
    ) -> Result<Listing<String>> {
        self.read(caller, None, |scope| {
            let since = scope.work_group(work_group)?.created_at;
            let pager =
                self.pager(format_args!("queries in {work_group} of {}", scope.account), page)?;
            let before = pager.after_text(|text| {
                text.split_once(' ')
                    .and_then(|(time, id)| Some((Timestamp(time.parse().ok()?), id)))
            })?;
            let found = scope.tx.query_ids(
                scope.account,
                work_group,
                since,
                before.unwrap_or((Timestamp(i64::MAX), "")),
                page.limit,
            )?;
            let Listing { items, next_token } =
                pager.listing(found, |(time, id)| format!("{} {id}", time.0));
            Ok(Listing { items: items.into_iter().map(|(_, id)| id).collect(), next_token })
        })
    }

    /// A query that has already ended is left unchanged.
    pub fn stop_query(&self, caller: &Caller, id: &str) -> Result<()> {
        self.write(caller, None, |scope, tx| {
            let query = scope.query(id, Lock::Exclusive)?;
            if query.state.has_ended() {
                return Ok(((), None));
            }
            end(tx, query, QueryState::Cancelled, QueryOutcome::default())?;
            Ok(((), scope.change_of(Action::Update, Subject::Query, id)))
        })
    }

    /// A query whose results the caller may read, and the byte of them at which a page starts.
    pub fn query_with_results(
        &self,
        caller: &Caller,
        id: &str,
        page: &PageRequest,
    ) -> Result<(Query, u64)> {
        let query = self.look_up(caller, None, |scope| scope.query(id, Lock::None))?;
        let (state, ended_at) = (query.state.word(), query.ended_at.unwrap_or(query.submitted_at));
        if query.owner != self.owner_of(caller) {
            let user = caller.principal.arn();
            return Err(Error::denied(format!(
                "User: {user} did not run query {id}, and so cannot read its results."
            )));
        } else if !query.state.has_ended() {
            return Err(Error::invalid(format!(
                "Query has not yet finished. Current state: {state}"
            )));
        } else if query.state != QueryState::Succeeded {
            return Err(Error::invalid(format!(
                "Query did not finish successfully. Final query state: {state}"
            )));
        } else if query.outcome.is_kept
            && ended_at.0 + RESULT_RETENTION_MILLIS <= Timestamp::now().0
        {
            return Err(Error::invalid(format!(
                "The results of query {id} were kept for 24 hours, and are gone."
            )));
        }
        let start = self
            .pager(format_args!("results of {id}"), page)?
            .after_text(|text| text.parse().ok())?;
        Ok((query, start.unwrap_or(0)))
    }

    /// One of the pieces of a result that is kept here.
    pub fn result_piece(&self, caller: &Caller, id: &str, number: i64) -> Result<Vec<u8>> {
        let is_own = |query: &Query| query.owner == self.owner_of(caller);
        let piece = self.read(caller, None, |scope| {
            Some(scope.query(id, Lock::None)?)
                .filter(is_own)
                .map_or(Ok(None), |_| scope.tx.result_piece(id, number))
        })?;
        piece.ok_or_else(|| Error::invalid(format!("The results of query {id} are gone.")))
    }

    fn owner_of(&self, caller: &Caller) -> String {
        self.query_ids.owner_of(&caller.principal)
    }
}

fn output_location<'a>(
    group: &'a WorkGroupSettings,
    request: &'a QueryRequest,
) -> Result<Option<&'a str>> {
    let (own, groups) = (
        request.output_location.as_deref().filter(|it| !it.is_empty()),
        group.output_location.as_deref(),
    );
    match own {
        Some(_) if group.keeps_results => Err(Error::invalid(
            "A query in a workgroup with managed query results cannot have an OutputLocation.",
        )),
        _ if group.is_enforced => Ok(groups.or(own)),
        _ => Ok(own.or(groups)),
    }
}

fn encryption<'a>(
    group: &'a WorkGroupSettings,
    request: &'a QueryRequest,
) -> Result<Option<&'a Encryption>> {
    let (own, groups) = (request.encryption.as_ref(), group.encryption.as_ref());
    let is_weaker = own.zip(groups).is_some_and(|(own, groups)| own.kind < groups.kind);
    if group.is_enforced {
        Ok(groups.or(own))
    } else if is_weaker && group.is_encryption_minimum == Some(true) {
        Err(Error::invalid("The query's encryption is weaker than the minimum of its workgroup."))
    } else {
        Ok(own.or(groups))
    }
}

pub(super) fn token_reused() -> Error {
    Error::new(
        ErrorKind::StaleVersion,
        "Idempotent parameters do not match: the ClientRequestToken was used for another request.",
    )
}

impl Scope<'_> {
    fn query(&self, id: &str, lock: Lock) -> Result<Query> {
        let found = self
            .tx
            .query(id, lock)?
            .map(|(query, _)| query)
            .filter(|query| query.account == self.account);
        self.require_in_athena(
            "workgroup",
            found.as_ref().map_or(WorkGroup::PRIMARY, |it| &it.request.work_group),
        )?;
        found.ok_or_else(|| {
            Error::not_found(format!("QueryExecution {} was not found.", excerpt(id)))
        })
    }
}
