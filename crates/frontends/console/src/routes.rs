//! The console's pages and their forms.

use http::StatusCode;
use lakebinder_model::{Error, ErrorKind, Result};

use crate::form::Submitted;
use crate::link::Link;
use crate::pages::*;
use crate::session::are_equal;
use crate::visit::{Reply, Visit};

type Page = fn(&Visit) -> Result<Reply>;

static PAGES: &[(&str, Page)] = &[
    ("/sign-in", sign_in::page),
    ("/enter", sign_in::by_ticket),
    ("/role", sign_in::roles),
    ("", databases::list),
    ("/database", databases::one),
    ("/search", search::page),
    ("/table", table::page),
    ("/crawlers", crawlers::list),
    ("/new-crawler", crawlers::new),
    ("/crawler", crawlers::one),
    ("/registry", registry::list),
    ("/schema", registry::one),
    ("/permissions", grants::page),
    ("/tags", tags::page),
    ("/filters", filters::page),
    ("/shares", shares::page),
    ("/sql", sql::page),
    ("/sql.csv", csv::download),
    ("/audit", audit::page),
];

struct Form {
    name: &'static str,
    submit: fn(&Visit) -> Submitted,
    /// What the next page says.
    done: &'static str,
    /// Whether it has a place of its own for an error.
    has_fields: bool,
}

const fn form(name: &'static str, submit: fn(&Visit) -> Submitted, done: &'static str) -> Form {
    Form { name, submit, done, has_fields: true }
}

const fn button(name: &'static str, submit: fn(&Visit) -> Submitted, done: &'static str) -> Form {
    Form { has_fields: false, ..form(name, submit, done) }
}

static FORMS: &[Form] = &[
    form("sign-in", sign_in::by_key, ""),
    button("sign-out", sign_in::sign_out, ""),
    form("switch", sign_in::switch, ""),
    button("switch-back", sign_in::switch_back, ""),
    form("create-database", databases::create, "The database was created."),
    form("describe-database", databases::describe, "The description was saved."),
    form("describe-table", table::describe, "The description was saved."),
    form("describe-column", table::describe_column, "The comment was saved."),
    form("crawl", crawlers::create, ""),
    button("start-crawler", crawlers::start, ""),
    button("stop-crawler", crawlers::stop, "The crawl was told to stop."),
    form("grant", grants::grant, "The permissions were granted."),
    button("revoke", grants::revoke, "The permissions were revoked."),
    form("save-tag", tags::save, "The LF-Tag was saved."),
    form("assign-tag", tags::assign, "The change was made."),
    button("delete-tag", tags::delete, "The LF-Tag was deleted."),
    form("create-filter", filters::create, "The filter was created."),
    button("delete-filter", filters::delete, "The filter was deleted."),
    button("answer", shares::answer, "The invitation was answered."),
    form("run", sql::run, ""),
    button("cancel", sql::cancel, ""),
];

impl Visit {
    /// Of the form that led here.
    pub fn done(&self) -> Option<&'static str> {
        FORMS.iter().find(|it| it.name == self.get("done") && self.form.is_none()).map(|it| it.done)
    }
}

pub(crate) fn answer(visit: &Visit) -> Reply {
    let is_signed_out = |error: &Error| {
        matches!(error.kind(), ErrorKind::Unauthenticated | ErrorKind::SessionExpired)
    };
    match route(visit) {
        Ok(Reply::Page(_, html)) if visit.mistake.get().is_some() => {
            Reply::Page(StatusCode::UNPROCESSABLE_ENTITY, html)
        }
        Ok(reply) => reply,
        Err(error) if is_signed_out(&error) => sign_in::again(visit),
        Err(error) => failure(visit, &error),
    }
}

fn route(visit: &Visit) -> Result<Reply> {
    let found = PAGES.iter().find(|(path, _)| *path == visit.path);
    let is_open = matches!(visit.path.as_str(), "/sign-in" | "/enter");
    // A role that has ended must not keep anyone from signing out.
    let signs_out = visit.session.is_some() && visit.sent("form") == "sign-out";
    if !is_open && !signs_out {
        visit.keyring().catalog.iam().check_signed_in(&visit.caller()?)?;
    }
    let (_, page) = found.ok_or_else(|| Error::not_found("The console has no such page."))?;
    if visit.form.is_none() {
        return page(visit);
    }
    let form = FORMS
        .iter()
        .find(|it| it.name == visit.sent("form"))
        .ok_or_else(|| Error::invalid("The console has no such form."))?;
    let has_token =
        visit.session.as_ref().is_some_and(|it| are_equal(&it.form_token, visit.sent("token")));
    if visit.is_from_another_site || !(has_token || form.name == "sign-in") {
        return Err(Error::denied(
            "The form did not come from a page of this session. Go back, reload the page, and send it again.",
        ));
    }
    match (form.submit)(visit) {
        Ok(next) if form.done.is_empty() => return Ok(Reply::Elsewhere(next.to_string())),
        Ok(next) => return Ok(Reply::Elsewhere(Link::with(next, "done", form.name).to_string())),
        Err(mistake) if form.has_fields => drop(visit.mistake.set(mistake)),
        Err(mistake) => visit.notices.borrow_mut().push(mistake.error.message().to_owned()),
    }
    page(visit)
}
