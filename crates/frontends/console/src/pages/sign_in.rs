//! Signing in and out, and switching role.

use lakebinder_catalog::{Listing, PageRequest, SessionRequest};
use lakebinder_model::{
    BrowserSession, Caller, Error, ErrorKind, Identity, IdentityKind, Principal, Result,
};

use crate::ROOT;
use crate::form::{ANY, Blame, Submitted, mistake};
use crate::link::Link;
use crate::session::{self, are_equal};
use crate::visit::{Reply, Visit};

/// Of the names that a field suggests.
const MAX_SUGGESTED: usize = 500;

pub(crate) fn page(visit: &Visit) -> Result<Reply> {
    page!("sign_in.html", visit)
}

/// A role that has ended gives way to whoever assumed it.
pub(crate) fn again(visit: &Visit) -> Reply {
    let before = visit
        .session
        .clone()
        .filter(|it| it.role.is_some())
        .map(|it| BrowserSession { role: None, ..it });
    let is_set = visit.set_session(before.as_ref()).is_ok();
    let next = match before {
        Some(_) if is_set => Link::to("/role").with("ended", "1"),
        _ => Link::to("/sign-in").with("next", visit.here()),
    };
    Reply::Elsewhere(next.to_string())
}

fn enter(visit: &Visit, principal: Result<Principal>) -> Result<()> {
    const ACTION: &[&str; 1] = &["signin:ConsoleLogin"];
    let principal = principal.inspect_err(|error| visit.note_refusal(ACTION[0], error))?;
    visit.call_directly(&visit.caller_as(&principal), ACTION, |catalog, caller| {
        catalog.iam().check_signed_in(caller)
    })?;
    visit.set_session(Some(&session::begin(principal)?))
}

pub(crate) fn by_key(visit: &Visit) -> Submitted {
    let (id, secret) = (visit.required("key")?, visit.required("secret")?);
    let wrong = || {
        Error::new(
            ErrorKind::Unauthenticated,
            "That is not the secret of an access key of this server.",
        )
    };
    let principal = match visit.keyring().holder(&id, visit.optional("session").as_deref()) {
        Ok(None) => Ok(visit.keyring().root()),
        Ok(Some((principal, own))) => {
            are_equal(&own, &secret).then_some(principal).ok_or_else(wrong)
        }
        Err(error) if error.kind() == ErrorKind::Unauthenticated => Err(wrong()),
        Err(error) => Err(error),
    };
    enter(visit, principal).blame(&[("secret", ANY)])?;
    // Only a page of the console, rebuilt, so that a link cannot send anyone elsewhere.
    let next = visit.get("next").strip_prefix(ROOT).unwrap_or_default();
    let (path, query) = next.split_once('?').unwrap_or((next, ""));
    let is_plain = path
        .strip_prefix('/')
        .is_some_and(|it| it.bytes().all(|it| it.is_ascii_lowercase() || it == b'-'));
    let start = Link::to(if is_plain { path } else { "" });
    Ok(form_urlencoded::parse(query.as_bytes())
        .fold(start, |link, (name, value)| link.with(&name, value)))
}

pub(crate) fn by_ticket(visit: &Visit) -> Result<Reply> {
    let ticket = visit
        .console
        .ticket
        .lock()
        .unwrap_or_else(|it| it.into_inner())
        .take_if(|it| are_equal(it, visit.get("ticket")));
    let used = || Error::new(ErrorKind::Unauthenticated, "The link has been used.");
    let next = match enter(visit, ticket.map(|_| visit.keyring().root()).ok_or_else(used)) {
        Err(_) if visit.session.is_none() => Link::to("/sign-in").with("used", "1"),
        _ => Link::to(""),
    };
    Ok(Reply::Elsewhere(next.to_string()))
}

pub(crate) fn sign_out(visit: &Visit) -> Submitted {
    visit.keyring().sign_out(own_session(visit)?)?;
    visit.set_session(None)?;
    Ok(Link::to("/sign-in"))
}

pub(crate) fn identities(
    visit: &Visit,
    caller: Caller,
    kind: IdentityKind,
    page: &PageRequest,
) -> Result<Listing<Identity>> {
    let action = if kind == IdentityKind::Role { &["iam:ListRoles"] } else { &["iam:ListUsers"] };
    visit.call_directly(&caller, action, |catalog, caller| {
        catalog.iam().list_identities(caller, kind, "/", page)
    })
}

/// For a field to suggest, and so empty if the caller may not list them.
pub(crate) fn names(visit: &Visit, caller: Caller, kind: IdentityKind) -> Vec<String> {
    let found = identities(visit, caller, kind, &PageRequest { token: None, limit: MAX_SUGGESTED });
    found.into_iter().flat_map(|it| it.items).map(|it| it.who.name).collect()
}

fn own_session(visit: &Visit) -> Result<&BrowserSession> {
    visit.session.as_ref().ok_or_else(|| Error::new(ErrorKind::Unauthenticated, "Sign in first."))
}

pub(crate) fn roles(visit: &Visit) -> Result<Reply> {
    let session = own_session(visit)?;
    page!(
        "role.html",
        visit,
        roles: Vec<String> = names(visit, visit.caller_as(&session.principal), IdentityKind::Role),
        own: String = session.principal.arn(),
        role: Option<String> = session.role.as_ref().map(Principal::identity_arn),
    )
}

/// Always from whoever signed in, and not from the present role.
pub(crate) fn switch(visit: &Visit) -> Submitted {
    let (session, role) = (own_session(visit)?, visit.required("role")?);
    let (own, name) = (&session.principal, role.trim_start_matches("role/"));
    let role_arn = if role.starts_with("arn:") {
        role.clone()
    } else {
        format!("arn:aws:iam::{}:role/{name}", own.account())
    };
    if role_arn.len() > 2048 {
        return Err(mistake("role", "A role's ARN has at most 2,048 characters."));
    }
    let name = own.holder().map_or("root", |it| &it.identity.name).to_owned();
    let request = SessionRequest {
        role_arn,
        name,
        external_id: visit.optional("external"),
        ..SessionRequest::default()
    };
    let mut caller = visit.caller_as(own);
    caller.request.parameters = Some(serde_json::json!({"RoleArn": request.role_arn}).to_string());
    let issued = visit.call_directly(&caller, &["sts:AssumeRole"], |catalog, caller| {
        catalog.iam().assume_role(caller, &request)
    });
    let role =
        Principal::Session(issued.map_err(|it| mistake("role", it.message()))?.session.into());
    visit.set_session(Some(&BrowserSession { role: Some(role), ..session.clone() }))?;
    Ok(Link::to(""))
}

pub(crate) fn switch_back(visit: &Visit) -> Submitted {
    visit.set_session(Some(&BrowserSession { role: None, ..own_session(visit)?.clone() }))?;
    Ok(Link::to(""))
}
